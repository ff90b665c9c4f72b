package dev.fleetc.compiler.quantize;

import dev.fleetc.compiler.interpret.Interpreter;
import dev.fleetc.compiler.ir.Dim;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Tensor;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * The multiply-adds of each contraction in the average call. Where ifs or whiles decide how often
 * one runs, the first samples are interpreted to count.
 */
final class Workload {
  private static final double INTERPRETED_MULTIPLY_ADDS = 2e8;
  private static final int INTERPRETED_CALLS = 16;

  private final Map<Node, Double> totals = new HashMap<>();
  private long calls;

  Workload(Graph graph, Samples samples) throws IOException {
    List<Node> outer = graph.nodes().stream().filter(Node::isContraction).toList();
    boolean steered = graph.allNodes().filter(Node::isContraction).count() > outer.size();
    Map<String, Tensor> state = new HashMap<>();
    samples.forEach(
        sample -> {
          Map<String, Dim> sizes = Interpreter.bind(graph, sample.inputs());
          if (!steered) {
            outer.forEach(node -> count(node, sizes));
            calls++;
          } else if (calls < INTERPRETED_CALLS && total() * calls < INTERPRETED_MULTIPLY_ADDS) {
            sample.runOn(
                inputs ->
                    Interpreter.run(
                        graph,
                        inputs,
                        state,
                        (node, value) -> {
                          count(node, sizes);
                          return value;
                        }));
            calls++;
          }
        });
  }

  double of(Node contraction) {
    return totals.containsKey(contraction) ? totals.get(contraction) / calls : 0;
  }

  /** The sums are of whole numbers, so their order does not matter. */
  double total() {
    return calls == 0 ? 0 : totals.values().stream().mapToDouble(Double::doubleValue).sum() / calls;
  }

  private void count(Node node, Map<String, Dim> sizes) {
    if (node.isContraction()) {
      totals.merge(node, (double) node.multiplyAdds().evaluate(sizes), Double::sum);
    }
  }
}
