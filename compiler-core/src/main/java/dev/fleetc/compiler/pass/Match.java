package dev.fleetc.compiler.pass;

import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.Tensor;
import java.util.Optional;

/** The questions that rules ask about nodes. */
final class Match {
  private Match() {}

  static Optional<Tensor> constant(Node node) {
    return node.op() instanceof Op.Constant constant
        ? Optional.of(constant.value())
        : Optional.empty();
  }

  /** Whether the node is a constant, possibly behind views. */
  static boolean isKnown(Node node) {
    return node.viewed().op() instanceof Op.Constant;
  }

  /** The value of a one-element constant behind views, or NaN for any other node. */
  static double scalar(Node node) {
    return constant(node.viewed())
        .filter(t -> t.count() == 1)
        .map(t -> t.getDouble(0))
        .orElse(Double.NaN);
  }

  static Node unbroadcast(Node node) {
    return node.op() instanceof Op.Broadcast ? node.operand(0) : node;
  }
}
