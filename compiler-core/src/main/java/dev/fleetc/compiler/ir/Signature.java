package dev.fleetc.compiler.ir;

import java.util.List;

/**
 * One entry point of a model, with a name for each of the graph's parameters and results. Each size
 * of an input is a constant or a bare symbol, and the graph uses no other symbols.
 */
public record Signature(String name, List<String> inputs, List<String> outputs, Graph graph) {
  public Signature {
    inputs = List.copyOf(inputs);
    outputs = List.copyOf(outputs);
  }

  public Signature withGraph(Graph other) {
    return new Signature(name, inputs, outputs, other);
  }
}
