package dev.fleetc.io.tflite;

import com.google.common.collect.Lists;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;

/** The operators that some tensors or an effect need, in order, and the tensors that they read. */
record Liveness(List<Subgraph.Operator> operators, Set<Integer> tensors) {
  private static final Pattern WITH_EFFECTS =
      Pattern.compile("IF|WHILE|STABLEHLO_(CASE|WHILE)|Flex(Assign|Resource[SA]).*");

  static Liveness of(Subgraph graph, Collection<Integer> given, Collection<Integer> wanted) {
    Set<Integer> fed = Set.copyOf(given);
    Set<Integer> needed = new HashSet<>(wanted);
    List<Subgraph.Operator> live = new ArrayList<>();
    for (Subgraph.Operator operator : Lists.reverse(graph.operators())) {
      if (hasEffects(graph, operator)
          || operator.outputs().stream().anyMatch(t -> needed.contains(t) && !fed.contains(t))) {
        live.add(operator);
        needed.addAll(operator.inputs());
      }
    }
    return new Liveness(Lists.reverse(live), needed);
  }

  /** A region can write a variable only through a handle that it is given, or that it opens. */
  static boolean hasEffects(Subgraph graph, Subgraph.Operator operator) {
    return operator.outputs().isEmpty()
        || (WITH_EFFECTS.matcher(operator.name()).matches() && graph.hasResources());
  }
}
