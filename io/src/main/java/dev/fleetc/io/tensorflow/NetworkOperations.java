package dev.fleetc.io.tensorflow;

import static dev.fleetc.compiler.ir.DType.F32;
import static dev.fleetc.compiler.ir.ScalarFn.ADD;
import static dev.fleetc.compiler.ir.ScalarFn.AND;
import static dev.fleetc.compiler.ir.ScalarFn.AT_LEAST;
import static dev.fleetc.compiler.ir.ScalarFn.AT_MOST;
import static dev.fleetc.compiler.ir.ScalarFn.DIV;
import static dev.fleetc.compiler.ir.ScalarFn.EQ;
import static dev.fleetc.compiler.ir.ScalarFn.EXP;
import static dev.fleetc.compiler.ir.ScalarFn.LE;
import static dev.fleetc.compiler.ir.ScalarFn.LOGISTIC;
import static dev.fleetc.compiler.ir.ScalarFn.LT;
import static dev.fleetc.compiler.ir.ScalarFn.MAX;
import static dev.fleetc.compiler.ir.ScalarFn.MIN;
import static dev.fleetc.compiler.ir.ScalarFn.MUL;
import static dev.fleetc.compiler.ir.ScalarFn.ROUND;
import static dev.fleetc.compiler.ir.ScalarFn.SELECT;
import static dev.fleetc.compiler.ir.ScalarFn.SUB;

import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.CompositeKind;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.io.blocks.Activations;
import dev.fleetc.io.blocks.Einsum;
import dev.fleetc.io.blocks.Normalizations;
import dev.fleetc.io.blocks.Products;
import dev.fleetc.io.blocks.Resizing;
import dev.fleetc.io.blocks.Shapes;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BinaryOperator;

/** The layers of networks, apart from those with a window. */
final class NetworkOperations {
  private static final double SELU_ALPHA = 1.6732632423543772;
  private static final double SELU_SCALE = 1.0507009873554805;

  private NetworkOperations() {}

  static void addTo(Operations t) {
    t.family("Activations");
    t.unary("Relu", Activations::relu);
    t.unary("Relu6", (b, x) -> Activations.clamp(b, x, 0, 6));
    t.add(
        "LeakyRelu",
        (b, n) ->
            Activations.leakyRelu(
                b, n.input(0), b.scalar(n.input(0).dtype(), n.real("alpha", 0.2f))));
    t.unary("Elu", (b, x) -> Activations.elu(b, x, 1, 1));
    t.unary("Selu", (b, x) -> b.map(MUL, Activations.elu(b, x, SELU_ALPHA, 1), SELU_SCALE));
    t.unary("Sigmoid", (b, x) -> b.map(LOGISTIC, x));
    t.unary("Softplus", Activations::softplus);
    t.unary("Softsign", Activations::softsign);
    t.unary("Softmax", NetworkOperations::softmax);
    t.unary("LogSoftmax", (b, x) -> Activations.logSoftmax(b, x, List.of(x.rank() - 1)));

    t.family("Products");
    t.add("MatMul SparseMatMul", (b, n) -> product(b, n, "transpose_a", "transpose_b"));
    t.add("BatchMatMul BatchMatMulV2 BatchMatMulV3", (b, n) -> product(b, n, "adj_x", "adj_y"));
    t.add(
        "Einsum XlaEinsum",
        (b, n) -> Einsum.apply(b, n.text("equation", ""), n.inputs(0, n.count())));

    t.family("Normalization and quantization");
    t.add("BiasAdd BiasAddV1", (b, n) -> b.map(ADD, n.input(0), perChannel(b, n, 1)));
    t.add("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", NetworkOperations::batchNorm);
    t.results("y");
    t.add(
        "LRN",
        (b, n) ->
            Normalizations.localResponse(
                b,
                n.input(0),
                3,
                2 * n.integer("depth_radius", 5) + 1,
                n.real("bias", 1),
                n.real("alpha", 1),
                n.real("beta", 0.5f)));
    t.add(
        "FakeQuantWithMinMaxArgs",
        (b, n) ->
            fakeQuantize(b, n, b.scalar(F32, n.real("min", -6)), b.scalar(F32, n.real("max", 6))));
    t.add(
        "FakeQuantWithMinMaxVars",
        (b, n) -> {
          Node unset = b.map(AND, b.map(EQ, n.input(1), 0), b.map(EQ, n.input(2), 0));
          return b.map(SELECT, unset, b.scalar(F32, 0), fakeQuantize(b, n, n.input(1), n.input(2)));
        });
    t.add(
        "FakeQuantWithMinMaxVarsPerChannel", (b, n) -> fakeQuantize(b, n, n.input(1), n.input(2)));
    t.add(
        "QuantizeAndDequantizeV2 QuantizeAndDequantizeV4",
        NetworkOperations::quantizeAndDequantize);
  }

  private static Node softmax(Builder b, Node x) {
    List<Integer> last = List.of(Shapes.axis(-1, x.rank()));
    return x.dtype() == F32
        ? b.composite(CompositeKind.SOFTMAX, last, x)
        : b.map(EXP, Activations.logSoftmax(b, x, last));
  }

  /** Only the third version of the batched product may widen its operands. */
  private static Node product(Builder b, Invocation n, String left, String right) {
    List<Node> operands = new ArrayList<>();
    for (String flag : List.of(left, right)) {
      Node x = n.input(operands.size());
      Node wide = b.convert(x, n.type("Tout", x.dtype()));
      operands.add(n.flag(flag) ? Shapes.moveAxis(b, wide, x.rank() - 1, x.rank() - 2) : wide);
    }
    return Products.matmul(b, operands.get(0), operands.get(1));
  }

  private static int channelAxis(Invocation n) {
    return WindowOperations.hasChannelsFirst(n) ? 1 : n.input(0).rank() - 1;
  }

  private static Node perChannel(Builder b, Invocation n, int operand) {
    return Shapes.along(b, n.input(operand), channelAxis(n), n.input(0).rank());
  }

  /** Layer and instance normalization use the training form, with the batch's own statistics. */
  private static Node batchNorm(Builder b, Invocation n) {
    n.ignore("exponential_avg_factor");
    Node x = n.input(0);
    double epsilon = n.real("epsilon", 1e-4f);
    if (!n.flag("is_training", true)) {
      return Normalizations.batch(
          b,
          x,
          perChannel(b, n, 1),
          perChannel(b, n, 2),
          perChannel(b, n, 3),
          perChannel(b, n, 4),
          epsilon);
    }
    List<Integer> axes = Builder.axes(x.rank()).stream().filter(a -> a != channelAxis(n)).toList();
    return b.map(
        ADD,
        b.map(MUL, Normalizations.standardize(b, x, axes, epsilon), perChannel(b, n, 1)),
        perChannel(b, n, 2));
  }

  /** The range moves by less than a step, so that zero is one of the levels. */
  private static Node fakeQuantize(Builder b, Invocation n, Node min, Node max) {
    double least = n.flag("narrow_range") ? 1 : 0;
    double most = Math.pow(2, n.integer("num_bits", 8)) - 1;
    Node width = b.map(SUB, max, min);
    Node scale = b.map(DIV, width, most - least);
    Node inverse = b.map(DIV, b.scalar(F32, most - least), width);
    Node zero =
        halfUp(
            b,
            Activations.clamp(
                b, b.map(SUB, b.scalar(F32, least), b.map(DIV, min, scale)), least, most));
    Node low = b.map(MUL, b.map(SUB, b.scalar(F32, least), zero), scale);
    Node high = b.map(MUL, b.map(SUB, b.scalar(F32, most), zero), scale);
    Node shifted = b.map(SUB, b.map(AT_LEAST, b.map(AT_MOST, n.input(0), high), low), low);
    return b.map(
        MUL, halfUp(b, b.map(SUB, b.map(MUL, shifted, inverse), b.map(SUB, zero, least))), scale);
  }

  /** Symmetric: the end of the range that needs the coarser steps decides the scale. */
  private static Node quantizeAndDequantize(Builder b, Invocation n) {
    Node x = n.input(0);
    int axis = n.integer("axis", -1);
    boolean signed = n.flag("signed_input", true);
    double levels = Math.pow(2, n.integer("num_bits", 8) - (signed ? 1 : 0));
    Node least =
        b.scalar(x.dtype(), n.flag("narrow_range") && signed ? 1 - levels : signed ? -levels : 0);
    Node most = b.scalar(x.dtype(), levels - 1);
    List<Integer> others = Builder.axes(x.rank()).stream().filter(a -> a != axis).toList();
    boolean given = n.flag("range_given");
    Node min =
        given ? Shapes.along(b, n.input(1), Math.max(0, axis), x.rank()) : b.reduce(MIN, x, others);
    Node max =
        given ? Shapes.along(b, n.input(2), Math.max(0, axis), x.rank()) : b.reduce(MAX, x, others);
    BinaryOperator<Node> scaleFor =
        (level, end) ->
            b.map(
                SELECT,
                b.map(LE, b.map(MUL, level, end), 0),
                b.scalar(x.dtype(), Float.MAX_VALUE),
                b.map(DIV, level, end));
    Node byMin = b.map(LT, scaleFor.apply(least, min), scaleFor.apply(most, max));
    Node scale = b.map(MIN, scaleFor.apply(least, min), scaleFor.apply(most, max));
    Node step = b.map(SELECT, byMin, b.map(DIV, min, least), b.map(DIV, max, most));
    Node level = b.map(AT_LEAST, b.map(AT_MOST, b.map(MUL, x, scale), most), least);
    boolean even = n.choice("round_mode", "HALF_TO_EVEN", "HALF_UP").equals("HALF_TO_EVEN");
    return b.map(MUL, even ? b.map(ROUND, level) : halfUp(b, level), step);
  }

  private static Node halfUp(Builder b, Node x) {
    return Resizing.Rounding.ROUND_PREFER_CEIL.apply(b, x);
  }
}
