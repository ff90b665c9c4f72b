package dev.fleetc.compiler.ir;

import java.util.HashMap;
import java.util.Map;

/** Writes the IR as text. */
public final class Printer {
  private Printer() {}

  public static String print(Graph graph) {
    Map<Node, String> names = new HashMap<>();
    StringBuilder text = new StringBuilder();
    for (Node node : graph.nodes()) {
      names.put(node, "%" + names.size());
      text.append(names.get(node) + " = " + node.op())
          .append(node.operands().stream().map(names::get).toList())
          .append(" : " + node.type() + "\n");
    }
    return text + "return " + graph.results().stream().map(names::get).toList() + "\n";
  }

  static String quote(String text) {
    return '"' + text.replace("\\", "\\\\").replace("\"", "\\\"") + '"';
  }
}
