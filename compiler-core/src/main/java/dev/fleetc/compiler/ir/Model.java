package dev.fleetc.compiler.ir;

import java.util.List;
import java.util.function.UnaryOperator;

/** A model's signatures, the default one first. */
public record Model(List<Signature> signatures) {
  public Model {
    signatures = List.copyOf(signatures);
  }

  public Signature main() {
    return signatures.get(0);
  }

  public Model mapGraphs(UnaryOperator<Graph> function) {
    return new Model(signatures.stream().map(s -> s.withGraph(function.apply(s.graph()))).toList());
  }
}
