package dev.fleetc.compiler.quantize.rewrite;

import com.google.common.primitives.Doubles;
import com.google.common.primitives.ImmutableDoubleArray;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.ScalarFn;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.ir.weights.BlockProduct;
import dev.fleetc.compiler.ir.weights.CompactWeights;
import dev.fleetc.compiler.ir.weights.IntegerLayers;
import dev.fleetc.compiler.ir.weights.WeightMatrix;
import dev.fleetc.compiler.pass.layout.PaddingPlacement;
import dev.fleetc.compiler.pass.simplify.Match;
import dev.fleetc.compiler.quantize.analysis.Layer;
import dev.fleetc.compiler.quantize.analysis.Layers;
import dev.fleetc.compiler.quantize.analysis.Method;
import dev.fleetc.compiler.quantize.weights.Plan;
import dev.fleetc.compiler.quantize.weights.QuantizationParameters;
import dev.fleetc.compiler.quantize.weights.QuantizedWeights;
import dev.fleetc.compiler.quantize.weights.WeightRounding;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.IntToDoubleFunction;

/**
 * Builds a layer under the method that a plan gives it, up to its bias. The nodes depend on the
 * method and never on the numbers, so a retrained model needs no new code. Integer sums go straight
 * to float.
 */
public final class LayerBuilder {
  private static final int MIDDLE = 128;

  /** One fewer than a grid has, so that moving it until zero is on it clips nothing. */
  private static final int DYNAMIC_STEPS = 254;

  private static final double LEAST_STEP = 1e-30;

  /** Each value is (byte - 128 + centre) * step, with a centre and a step for each row or image. */
  private record Ranged(Node bytes, Node centre, Node step) {}

  private final Builder b;
  private final Layers layers;
  private final Plan plan;
  private final Map<List<Object>, Ranged> ranged = new HashMap<>();

  public LayerBuilder(Builder b, Layers layers, Plan plan) {
    this.b = b;
    this.layers = layers;
    this.plan = plan;
  }

  /** {@code input} stands for the layer's; for {@link Method#STATIC} it is on its grid. */
  public Node build(Layer layer, Node input) {
    Method method = plan.method(layers.id(layer));
    b.source(layer.node().source());
    if (layer.isEmbedding()) {
      return lookUp(layer, method, input);
    }
    if (method == Method.FLOAT) {
      Node sums = contract(layer, input, b.constant(layer.weights().values()));
      return layer.weights().biases().isEmpty()
          ? sums
          : b.map(ScalarFn.ADD, sums, layer.perChannel(b, DType.F32, layer.weights()::bias));
    }
    QuantizedWeights weights = planned(layer).weights();
    if (method == Method.STATIC) {
      return onFixedGrid(layer, weights, input);
    }
    Node sums =
        method == Method.DYNAMIC
            ? onOwnGrid(layer, weights, input)
            : withCompactWeights(layer, weights, input);
    return planned(layer).biases().isPresent()
        ? b.map(ScalarFn.ADD, sums, layer.perChannel(b, DType.F32, c -> planned(layer).bias(c)))
        : sums;
  }

  /** The step of the grid that a call finds for values between these, which include zero. */
  public static Node dynamicStep(Builder b, Node least, Node most) {
    Node width = b.map(ScalarFn.SUB, most, least);
    return b.map(ScalarFn.AT_LEAST, b.map(ScalarFn.MUL, width, 1.0 / DYNAMIC_STEPS), LEAST_STEP);
  }

  private Node onFixedGrid(Layer layer, QuantizedWeights weights, Node bytes) {
    QuantizationParameters grid = plan.parameters(layers.inputId(layer.activation()));
    IntToDoubleFunction unit = c -> Math.min(weights.scale(c, 0) * grid.scale(), Float.MAX_VALUE);
    Node sums = inIntegers(layer, layer.node().op(), bytes, weights, grid.zero(b));
    Node biases =
        layer.perChannel(
            b,
            DType.I32,
            c ->
                Doubles.constrainToRange(
                    Math.rint(planned(layer).bias(c) / unit.applyAsDouble(c)),
                    -WeightRounding.MAX_SUM,
                    WeightRounding.MAX_SUM));
    return IntegerLayers.dequantize(
        b, b.map(ScalarFn.ADD, sums, biases), layer.perChannel(b, DType.F32, unit));
  }

  private Node onOwnGrid(Layer layer, QuantizedWeights weights, Node x) {
    Node node = layer.node();
    Op op = node.op();
    Ranged input =
        ranged.computeIfAbsent(
            List.of(x, op, node.dims().subList(0, node.rank() - 1)), unused -> range(layer, x));
    Node sums =
        inIntegers(
            layer,
            op.mapDims(padding -> Dim.ZERO),
            input.bytes,
            weights,
            b.scalar(DType.U8, MIDDLE));
    List<Dim> perColumn = new ArrayList<>(Collections.nCopies(node.rank(), Dim.ONE));
    perColumn.set(node.rank() - 1, node.dim(-1));
    for (int axis = 0; op instanceof Op.Dot && axis < node.operand(1).rank() - 2; axis++) {
      perColumn.set(axis, node.operand(1).dim(axis));
    }
    Node totals =
        b.constant(Tensor.ofDoubles(new Type(DType.F32, perColumn), weights.integerSums()::get));
    Node whole =
        b.map(ScalarFn.ADD, b.convert(sums, DType.F32), b.map(ScalarFn.MUL, input.centre, totals));
    return b.map(ScalarFn.MUL, b.map(ScalarFn.MUL, whole, scales(layer, weights)), input.step);
  }

  /** Each row of a product, and each image of a convolution, gets a grid of its own. */
  private Ranged range(Layer layer, Node x) {
    List<Integer> axes =
        layer.node().op() instanceof Op.Dot
            ? List.of(x.rank() - 1)
            : Builder.axes(x.rank()).subList(1, x.rank());
    Node most = b.map(ScalarFn.AT_LEAST, b.reduce(ScalarFn.MAX, balanced(layer, x), axes), 0);
    Node least =
        Match.isNonNegative(x)
            ? b.scalar(DType.F32, 0)
            : b.map(ScalarFn.AT_MOST, b.reduce(ScalarFn.MIN, balanced(layer, x), axes), 0);
    Node step = dynamicStep(b, least, most);
    Node inverse = b.map(ScalarFn.DIV, b.scalar(DType.F32, 1), step);
    Node middle = b.map(ScalarFn.MUL, b.map(ScalarFn.ADD, most, least), 0.5);
    Node centre = b.map(ScalarFn.ROUND, b.map(ScalarFn.MUL, middle, inverse));
    Node steps = b.map(ScalarFn.MUL, balanced(layer, padded(layer.node(), x)), inverse);
    Node bytes =
        b.map(
            ScalarFn.QUANTIZE,
            b.map(ScalarFn.SUB, steps, centre),
            b.scalar(DType.F32, 1),
            b.scalar(DType.U8, MIDDLE));
    return new Ranged(bytes, centre, step);
  }

  /**
   * The input over its factors. Each reader gets its own, which is computed in passing and never
   * stored.
   */
  private Node balanced(Layer layer, Node x) {
    Optional<ImmutableDoubleArray> scaled =
        plan.inputs().get(layers.inputId(layer.activation())).factors();
    if (scaled.isEmpty()) {
      return x;
    }
    ImmutableDoubleArray factors = scaled.get();
    Type type = new Type(DType.F32, List.of(x.dim(-1)));
    return b.map(
        ScalarFn.MUL,
        x,
        b.constant(Tensor.ofDoubles(type, c -> 1 / factors.get(c % factors.length()))));
  }

  /** The byte for zero differs between images, so the kernel cannot supply the padding. */
  private Node padded(Node node, Node x) {
    return node.op() instanceof Op.Convolution ? PaddingPlacement.padded(b, node, x) : x;
  }

  private Node inIntegers(
      Layer layer, Op op, Node bytes, QuantizedWeights weights, Node zeroPoint) {
    return IntegerLayers.sums(
        b, op, layer.node().dims(), bytes, b.constant(weights.values()), zeroPoint);
  }

  private Node withCompactWeights(Layer layer, QuantizedWeights weights, Node x) {
    if (weights.block() == 0) {
      Node sums = contract(layer, x, CompactWeights.bytes(b, weights.values()));
      return b.map(ScalarFn.MUL, sums, scales(layer, weights));
    }
    WeightMatrix matrix = layer.matrix();
    Node real =
        CompactWeights.nibbles(
            b,
            layer.node(),
            weights.values(),
            weights.block(),
            i -> weights.scale(matrix.column(i), matrix.position(i)),
            i -> weights.zeroPoint(matrix.column(i), matrix.position(i)));
    boolean rounds = planned(layer).method() == Method.DYNAMIC4;
    return contract(layer, rounds ? BlockProduct.round(b, x, weights.block()) : x, real);
  }

  private Plan.QuantizedLayer planned(Layer layer) {
    return plan.layers().get(layers.id(layer));
  }

  private Node scales(Layer layer, QuantizedWeights weights) {
    return layer.perChannel(b, DType.F32, c -> weights.scale(c, 0));
  }

  private Node contract(Layer layer, Node x, Node filter) {
    return b.add(layer.node().op(), List.of(x, filter), layer.node().type());
  }

  /** Only the rows that are read become floats. */
  private Node lookUp(Layer layer, Method method, Node input) {
    Node node = layer.node();
    List<Dim> places = node.dims().subList(0, node.rank() - 1);
    Node rows =
        b.reshape(b.broadcast(input, node.type().withDim(places.size(), Dim.ONE).dims()), places);

    Function<Tensor, Node> read = table -> b.take(b.constant(table), rows, 0);
    if (method == Method.FLOAT) {
      return read.apply(layer.weights().values());
    }
    QuantizedWeights weights = planned(layer).weights();
    int count = layer.matrix().channels();
    if (weights.block() == 0) {
      return b.map(
          ScalarFn.MUL,
          b.convert(read.apply(weights.values()), DType.F32),
          read.apply(Tensor.ofDoubles(Type.of(DType.F32, count, 1), row -> weights.scale(row, 0))));
    }
    // A byte holds a weight of each half of its block.
    int size = weights.block();
    int half = size / 2;
    int blocks = layer.matrix().depth() / size;
    Tensor values = weights.values();
    Node pairs =
        read.apply(
            Tensor.ofLongs(
                Type.of(DType.U8, count, blocks, half),
                i ->
                    values.bits(i / half * size + i % half)
                        | values.bits(i / half * size + i % half + half) << 4));
    Type perBlock = Type.of(DType.F32, count, blocks, 1);
    Node nibbles =
        b.concat(
            List.of(b.map(ScalarFn.LOW_NIBBLE, pairs), b.map(ScalarFn.SHIFT_RIGHT, pairs, 4)),
            pairs.rank() - 1);
    Node real =
        b.map(
            ScalarFn.DEQUANTIZE,
            nibbles,
            read.apply(
                Tensor.ofDoubles(perBlock, i -> weights.scale(i / blocks, i % blocks * size))),
            read.apply(
                Tensor.ofLongs(
                    perBlock.withDType(DType.U8),
                    i -> weights.zeroPoint(i / blocks, i % blocks * size))));
    return b.reshape(real, node.dims());
  }
}
