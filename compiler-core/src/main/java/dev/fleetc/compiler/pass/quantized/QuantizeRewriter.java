package dev.fleetc.compiler.pass.quantized;

import com.google.common.collect.ListMultimap;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Rewriter;
import dev.fleetc.compiler.ir.ScalarFn;
import dev.fleetc.compiler.ir.tensor.Tensor;
import java.util.HashSet;
import java.util.Set;
import java.util.stream.IntStream;

/** Replaces each quantize of a graph, by a rule that may look at what makes its values. */
final class QuantizeRewriter {
  @FunctionalInterface
  interface Rule {
    /** {@code shared} holds the earlier values that something else needs as floats. */
    Node apply(Builder b, Set<Node> shared, Node quantize);
  }

  private QuantizeRewriter() {}

  static Graph rewrite(Graph graph, Rule rule) {
    ListMultimap<Node, Node> users = graph.users();
    Set<Node> results = Set.copyOf(graph.results());
    Set<Node> shared = new HashSet<>();
    return Rewriter.rewrite(
        graph,
        (b, old, node) -> {
          if (users.get(old).size() > 1 || results.contains(old)) {
            shared.add(node);
          }
          return node.is(ScalarFn.QUANTIZE) ? rule.apply(b, shared, node) : node;
        });
  }

  /** Only such factors keep the order of values, and so may cross a maximum or a clamp. */
  static boolean isPositive(Tensor values) {
    return values.count() > 0
        && IntStream.range(0, values.count())
            .allMatch(i -> values.getDouble(i) > 0 && Double.isFinite(values.getDouble(i)));
  }
}
