package dev.fleetc.compiler.pass.simplify;

import com.google.common.graph.Traverser;
import dev.fleetc.compiler.ModelException;
import dev.fleetc.compiler.interpret.Interpreter;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.Rewriter;
import dev.fleetc.compiler.ir.ScalarFn;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.weights.CompactWeights;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** Computes at build time what depends on constants alone, unless the result would be larger. */
public final class ConstantFolding {
  /** A result of up to this many elements is folded even where it outgrows its operands. */
  private static final long SMALL = 1 << 16;

  private static final long MAX_MULTIPLY_ADDS = 1 << 28;

  private ConstantFolding() {}

  public static Graph run(Graph graph) {
    return Rewriter.rewrite(graph, (b, old, copy) -> fold(b, copy));
  }

  /**
   * Once the contractions have taken their quantized weights: folds the small constants that are
   * still quantized, such as biases, and leaves compact weights as they are.
   */
  public static Graph expandSmall(Graph graph) {
    Set<Node> compact = new HashSet<>();
    for (Node node : graph.nodes()) {
      if (CompactWeights.of(node).isPresent()) {
        Traverser.forGraph(Node::operands).breadthFirst(node.operand(1)).forEach(compact::add);
      }
    }
    return Rewriter.rewrite(
        graph,
        (b, old, copy) -> {
          boolean small = copy.type().isStatic() && count(copy) <= SMALL;
          return compact.contains(old) ? copy : fold(b, copy, small);
        });
  }

  /**
   * Folds one node if it can. A dequantize is left alone, so that quantized constants stay
   * quantized.
   */
  static Node fold(Builder b, Node node) {
    return fold(b, node, false);
  }

  private static Node fold(Builder b, Node node, boolean dequantizes) {
    if ((node.is(ScalarFn.DEQUANTIZE) && !dequantizes) || !isFoldable(node)) {
      return node;
    }
    try {
      return b.constant(value(node));
    } catch (ModelException e) {
      throw e.at("node '" + node.source() + "'");
    }
  }

  private static boolean isFoldable(Node node) {
    if (node.op() instanceof Op.Sizes) {
      return isStatic(node);
    }
    if (node.operands().isEmpty()
        || node.isControl()
        || node.op() instanceof Op.Broadcast
        || !isStatic(node)
        || !node.operands().stream().allMatch(ConstantFolding::isComputable)) {
      return false;
    }
    List<Node> expanded =
        node.operands().stream().filter(o -> !(o.op() instanceof Op.Constant)).toList();
    if (!expanded.isEmpty() && (node.isView() || isAllBroadcasts(node))) {
      return false; // Simplification moves the broadcast out, and less is left to fold.
    }
    long stored = node.operands().stream().mapToLong(ConstantFolding::storedCount).sum();
    long limit = Math.max(SMALL, stored);
    return count(node) <= limit
        && expanded.stream().allMatch(operand -> count(operand) <= limit)
        && node.multiplyAdds().value() <= MAX_MULTIPLY_ADDS;
  }

  private static boolean isAllBroadcasts(Node node) {
    return node.isElementwise() && !ViewRules.narrowestDims(node).equals(node.dims());
  }

  /** Whether neither the type nor an attribute holds a symbol. */
  private static boolean isStatic(Node node) {
    return node.type().isStatic()
        && node.op().mapDims(dim -> dim.isConstant() ? dim : dim.plus(1)).equals(node.op());
  }

  private static boolean isComputable(Node node) {
    Op source = Match.unbroadcast(node).op();
    return node.type().isStatic() && (source instanceof Op.Constant || source instanceof Op.Iota);
  }

  private static long storedCount(Node node) {
    return Match.constant(Match.unbroadcast(node)).map(Tensor::count).orElse(0);
  }

  private static long count(Node node) {
    return node.type().count().value();
  }

  /** The value of a node that depends on constants alone. */
  public static Tensor value(Node node) {
    return Match.constant(node)
        .orElseGet(
            () ->
                Interpreter.evaluate(
                    node.op(),
                    node.operands().stream().map(ConstantFolding::value).toList(),
                    node.type()));
  }
}
