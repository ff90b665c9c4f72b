package dev.fleetc.compiler.ir;

import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Copies a graph node by node, and lets a rule replace any of them. */
public final class Rewriter {
  /** Decides what one node becomes. */
  @FunctionalInterface
  public interface Rule {
    /**
     * Returns a value of the old node's type. {@code copy} is the old node on its new operands,
     * already in the builder: return it to change nothing.
     */
    Node apply(Builder b, Node old, Node copy);
  }

  private Rewriter() {}

  /** What the rule replaced stays in the result as dead code. */
  public static Graph rewrite(Graph graph, Rule rule) {
    return rewrite(graph, new Builder(), rule);
  }

  /** Rewrites into the given builder, which may have a rule of its own. */
  public static Graph rewrite(Graph graph, Builder b, Rule rule) {
    graph.constraints().forEach(b::require);
    Map<Node, Node> copies = new HashMap<>();
    for (Node old : graph.nodes()) {
      b.source(old.source());
      List<Node> operands = old.operands().stream().map(copies::get).toList();
      copies.put(old, rule.apply(b, old, b.add(old.op(), operands, old.type())));
    }
    return b.build(graph.results().stream().map(copies::get).toList());
  }
}
