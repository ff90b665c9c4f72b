package dev.fleetc.compiler.pass.quantized;

import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.ScalarFn;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.pass.simplify.ConstantFolding;
import dev.fleetc.compiler.pass.simplify.Match;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Set;

/**
 * Takes a layer's integer sums to the next grid with one multiplication: the sums' scales join the
 * quantize's multipliers. A clamp between the two gets its bound in the sums' units.
 */
public final class RequantizeFolding {
  /** A greater multiplier also saturates every sum but 0, and one under its inverse leaves none. */
  private static final double EXTREME = 0x1p40;

  private final Builder b;
  private final Set<Node> shared;

  private RequantizeFolding(Builder b, Set<Node> shared) {
    this.b = b;
    this.shared = shared;
  }

  public static Graph run(Graph graph) {
    return QuantizeRewriter.rewrite(
        graph, (b, shared, quantize) -> new RequantizeFolding(b, shared).fold(quantize));
  }

  private Node fold(Node quantize) {
    Deque<Node> clamps = new ArrayDeque<>();
    Node real = quantize.operand(0);
    for (; isClamp(real) && !shared.contains(real); real = real.operand(0)) {
      clamps.push(real);
    }
    if (shared.contains(real)
        || !real.is(ScalarFn.MUL)
        || !real.operand(0).is(ScalarFn.CONVERT)
        || real.operand(0).operand(0).dtype() != DType.I32
        || !areScales(real.operand(1))
        || !areScales(quantize.operand(1))) {
      return quantize;
    }
    Node zeroPoint = quantize.operand(2);
    // The last clamp always stays, since the function is named for it.
    if (clamps.size() > 1 && saturates(clamps.peek(), zeroPoint)) {
      clamps.pop();
    }
    Node multipliers = Match.unbroadcast(quantize.operand(1));
    Node product = b.map(ScalarFn.MUL, Match.unbroadcast(real.operand(1)), multipliers);
    Node folded =
        constant(b.map(ScalarFn.AT_MOST, b.map(ScalarFn.AT_LEAST, product, 1 / EXTREME), EXTREME));
    Node sums = real.operand(0);
    for (Node clamp : clamps) {
      Node bound = Match.single(b, clamp.operand(1));
      Node steps = b.map(ScalarFn.MUL, bound, multipliers);
      sums =
          b.map(
              ((Op.Elementwise) clamp.op()).function(),
              sums,
              Match.scalar(bound) == 0 ? bound : constant(b.map(ScalarFn.DIV, steps, folded)));
    }
    return b.map(ScalarFn.QUANTIZE, sums, folded, zeroPoint);
  }

  private Node constant(Node known) {
    return b.constant(ConstantFolding.value(known));
  }

  private static boolean isClamp(Node node) {
    return (node.is(ScalarFn.AT_LEAST) || node.is(ScalarFn.AT_MOST))
        && !Double.isNaN(Match.scalar(node.operand(1)));
  }

  /** Whether the clamp is a ReLU and the grid starts at zero, so that quantizing does the same. */
  private static boolean saturates(Node clamp, Node zeroPoint) {
    return clamp.is(ScalarFn.AT_LEAST)
        && Match.scalar(clamp.operand(1)) == 0
        && Match.scalar(zeroPoint) == zeroPoint.dtype().min();
  }

  private static boolean areScales(Node node) {
    Node each = Match.unbroadcast(node);
    return Match.constant(each.op() instanceof Op.Reshape ? each.operand(0) : each)
        .filter(QuantizeRewriter::isPositive)
        .isPresent();
  }
}
