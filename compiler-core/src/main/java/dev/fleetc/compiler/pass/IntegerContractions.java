package dev.fleetc.compiler.pass;

import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.CompactWeights;
import dev.fleetc.compiler.ir.DType;
import dev.fleetc.compiler.ir.Dim;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.Rewriter;
import dev.fleetc.compiler.ir.ScalarFn;
import dev.fleetc.compiler.ir.Tensor;
import dev.fleetc.compiler.ir.Type;
import dev.fleetc.compiler.ir.WeightMatrix;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;

/**
 * Gives the contractions of a model that comes quantized the kernels of our own variants. With
 * dequantized bytes on both sides the sums are integers, and go straight to float. With only the
 * weights quantized, those stay compact.
 */
final class IntegerContractions {
  /** So many products of 255 and 255 stay within i32. */
  private static final int MAX_DEPTH = Integer.MAX_VALUE / (255 * 255);

  private static final int MAX_BLOCK = 256;
  private static final int LEAST_BLOCK = 8;

  private final Builder b;
  private final Node node;
  private final QuantizedConstant weights;
  private final WeightMatrix matrix;

  private IntegerContractions(Builder b, Node node, QuantizedConstant weights) {
    this.b = b;
    this.node = node;
    this.weights = weights;
    this.matrix = WeightMatrix.of(node);
  }

  static Graph run(Graph graph) {
    return Rewriter.rewrite(
        graph,
        (b, old, node) ->
            node.isContraction() && node.dtype() == DType.F32
                ? QuantizedConstant.of(node.operand(1))
                    .flatMap(weights -> new IntegerContractions(b, node, weights).rewrite())
                    .orElse(node)
                : node);
  }

  private Optional<Node> rewrite() {
    boolean perChannel = weights.isPerChannel(matrix);
    if (perChannel && weights.values().dtype().bits() == 8 && readsBytes()) {
      return Optional.of(inIntegers());
    }
    if (!CompactWeights.suits(node)) {
      return Optional.empty();
    }
    return (perChannel ? weights.centred().map(this::withBytes) : Optional.<Node>empty())
        .or(this::withNibbles);
  }

  private boolean readsBytes() {
    Node x = node.operand(0);
    return x.is(ScalarFn.DEQUANTIZE)
        && x.operand(0).dtype() == DType.U8
        && Match.isUniform(x.operand(1))
        && Match.isUniform(x.operand(2))
        && matrix.depth() <= MAX_DEPTH;
  }

  private Node inIntegers() {
    Node scale = Match.single(b, node.operand(0).operand(1));
    Node sums = weights.centred().map(this::sums).orElseGet(this::sumsWithZeroPoints);
    Node units = b.map(ScalarFn.MUL, perChannel(DType.F32, weights.scales()::getDouble), scale);
    return b.map(ScalarFn.MUL, b.convert(sums, DType.F32), units);
  }

  /** The sum of x (w - z) is that of x w, less z times that of x. */
  private Node sumsWithZeroPoints() {
    Tensor values = weights.values();
    int middle = values.dtype() == DType.U8 ? 128 : 0;
    Type type = values.type().withDType(DType.I8);
    Node products = sums(Tensor.ofLongs(type, i -> values.bits(i) - middle));
    int groups = node.op() instanceof Op.Convolution convolution ? convolution.groups() : 1;
    Type ones = type.withDim(matrix.channelsInnermost() ? type.rank() - 1 : 0, Dim.of(groups));
    Node inputs = sums(Tensor.ofLongs(ones, i -> 1));
    if (groups > 1 && groups < matrix.channels()) {
      Type channels = Type.of(DType.I64, matrix.channels());
      Node group = b.constant(Tensor.ofLongs(channels, c -> (long) c * groups / matrix.channels()));
      inputs = b.take(inputs, group, node.rank() - 1);
    }
    Node zeroPoints = perChannel(DType.I32, i -> weights.zeroPoints().getDouble(i) - middle);
    return b.map(ScalarFn.SUB, products, b.map(ScalarFn.MUL, inputs, zeroPoints));
  }

  private Node sums(Tensor filter) {
    Node x = node.operand(0);
    Dim channels = filter.type().dim(matrix.channelsInnermost() ? -1 : 0);
    return b.add(
        node.op(),
        List.of(x.operand(0), b.constant(filter), Match.single(b, x.operand(2))),
        node.type().withDType(DType.I32).withDim(node.rank() - 1, channels));
  }

  private Node withBytes(Tensor centred) {
    return b.map(
        ScalarFn.MUL,
        with(CompactWeights.bytes(b, centred)),
        perChannel(DType.F32, weights.scales()::getDouble));
  }

  private Optional<Node> withNibbles() {
    long least = weights.least();
    if (weights.greatest() - least > 15) {
      return Optional.empty();
    }
    Tensor values = weights.values();
    return IntStream.iterate(MAX_BLOCK, size -> size >= LEAST_BLOCK, size -> size / 2)
        .filter(size -> CompactWeights.takesBlocks(node, size))
        .filter(size -> weights.isUniformInBlocks(matrix, size))
        .mapToObj(
            size ->
                with(
                    CompactWeights.nibbles(
                        b,
                        node,
                        Tensor.ofLongs(
                            values.type().withDType(DType.U8), i -> values.bits(i) - least),
                        size,
                        weights.scales()::getDouble,
                        i -> (double) (weights.zeroPoints().bits(i) - least))))
        .findFirst();
  }

  private Node with(Node filter) {
    return b.add(node.op(), List.of(node.operand(0), filter), node.type());
  }

  /** The function is given the flat index of each channel's first weight. */
  private Node perChannel(DType dtype, IntToDoubleFunction value) {
    return b.constant(
        Tensor.ofDoubles(
            new Type(dtype, Collections.nCopies(node.rank(), Dim.ONE))
                .withDim(node.rank() - 1, Dim.of(matrix.channels())),
            c -> value.applyAsDouble(matrix.index(c, 0))));
  }
}
