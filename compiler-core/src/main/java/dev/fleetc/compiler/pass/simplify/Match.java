package dev.fleetc.compiler.pass.simplify;

import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.ScalarFn;
import dev.fleetc.compiler.ir.tensor.Tensor;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;

/** The questions that rules ask about nodes. */
public final class Match {
  private static final int NEARBY = 5;

  private Match() {}

  public static Optional<Tensor> constant(Node node) {
    return node.op() instanceof Op.Constant constant
        ? Optional.of(constant.value())
        : Optional.empty();
  }

  /** Whether the node is a constant, possibly behind views. */
  public static boolean isKnown(Node node) {
    return node.viewed().op() instanceof Op.Constant;
  }

  /** The value of a one-element constant behind views, or NaN for any other node. */
  public static double scalar(Node node) {
    return constant(node.viewed())
        .filter(t -> t.count() == 1)
        .map(t -> t.getDouble(0))
        .orElse(Double.NaN);
  }

  /** Whether the node repeats one value, known or not. */
  public static boolean isUniform(Node node) {
    return node.viewed().type().count().is(1);
  }

  /** The one value of a uniform node, as a scalar. */
  public static Node single(Builder b, Node uniform) {
    return b.reshape(uniform.viewed(), List.of());
  }

  /** Whether it is plain from the last few operations that no element is under zero. */
  public static boolean isNonNegative(Node node) {
    return isNonNegative(node, NEARBY);
  }

  private static boolean isNonNegative(Node node, int reach) {
    Node source = node.viewed();
    if (reach == 0 || source.op() instanceof Op.Constant) {
      return scalar(source) >= 0;
    }
    Predicate<Node> holds = operand -> isNonNegative(operand, reach - 1);
    if (source.is(ScalarFn.AT_LEAST) || source.is(ScalarFn.MAX)) {
      return source.operands().stream().anyMatch(holds);
    }
    boolean picks =
        source.is(ScalarFn.AT_MOST)
            || source.is(ScalarFn.MIN)
            || source.op() instanceof Op.Concat
            || source.op() instanceof Op.Pad
            || isMaxPool(source);
    return picks && source.operands().stream().allMatch(holds);
  }

  public static boolean isMaxPool(Node node) {
    return node.op() instanceof Op.WindowReduce pool && pool.function() == ScalarFn.MAX;
  }

  public static Node unbroadcast(Node node) {
    return node.op() instanceof Op.Broadcast ? node.operand(0) : node;
  }
}
