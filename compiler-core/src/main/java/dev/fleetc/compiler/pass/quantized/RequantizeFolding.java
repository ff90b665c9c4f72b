package dev.fleetc.compiler.pass.quantized;

import com.google.common.collect.ListMultimap;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.Rewriter;
import dev.fleetc.compiler.ir.ScalarFn;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.pass.simplify.ConstantFolding;
import dev.fleetc.compiler.pass.simplify.Match;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;

/**
 * Takes a layer's integer sums to the next grid with one multiplication: the sums' scales join the
 * quantize's multipliers. A clamp between the two gets its bound in the sums' units.
 */
public final class RequantizeFolding {
  /** A greater multiplier also saturates every sum but 0, and one under its inverse leaves none. */
  private static final double EXTREME = 0x1p40;

  private final Builder b = new Builder();

  /** The values that something else needs as floats. */
  private final Set<Node> shared = new HashSet<>();

  private RequantizeFolding() {}

  public static Graph run(Graph graph) {
    RequantizeFolding pass = new RequantizeFolding();
    ListMultimap<Node, Node> users = graph.users();
    Set<Node> results = Set.copyOf(graph.results());
    return Rewriter.rewrite(
        graph,
        pass.b,
        (b, old, node) -> {
          if (users.get(old).size() > 1 || results.contains(old)) {
            pass.shared.add(node);
          }
          return node.is(ScalarFn.QUANTIZE) ? pass.fold(node) : node;
        });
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
    Optional<Tensor> scales =
        Match.constant(each.op() instanceof Op.Reshape ? each.operand(0) : each);
    return scales.isPresent()
        && IntStream.range(0, scales.get().count())
            .mapToDouble(scales.get()::getDouble)
            .allMatch(scale -> scale > 0 && Double.isFinite(scale));
  }
}
