package dev.fleetc.io.tensorflow;

import static dev.fleetc.compiler.ErrorCode.INVALID_MODEL;
import static dev.fleetc.compiler.ir.ScalarFn.SELECT;

import com.google.common.collect.Sets;
import com.google.common.collect.Streams;
import dev.fleetc.compiler.ModelException;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Tensor;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;

/** Builds conditionals. */
final class Branches {
  /** The scope of one side of a conditional, and what it gives. */
  record Side(Scope scope, List<Value> values) {}

  private static final int MAX_SPECULATED_NODES = 32;

  private Branches() {}

  /** Where the predicate is known now, only its side is built. */
  static List<Value> choose(
      Scope scope,
      String place,
      Node predicate,
      Function<Scope, List<Value>> then,
      Function<Scope, List<Value>> otherwise) {
    Optional<Tensor> known = scope.known().constant(predicate);
    if (known.isPresent()) {
      return (known.get().bits(0) != 0 ? then : otherwise).apply(scope);
    }
    Scope first = new Scope(scope);
    Scope second = new Scope(scope);
    return join(
        place,
        predicate,
        new Side(first, then.apply(first)),
        new Side(second, otherwise.apply(second)));
  }

  /** The values of the side that is taken. What the sides wrote moves to their parent too. */
  static List<Value> join(String place, Node predicate, Side then, Side otherwise) {
    int count = then.values().size();
    if (otherwise.values().size() != count) {
      throw ModelException.of(INVALID_MODEL, "the branches give different numbers of results");
    }
    Scope outer = then.scope().parent();
    List<String> resources =
        List.copyOf(
            Sets.union(then.scope().written().keySet(), otherwise.scope().written().keySet()));
    List<Value> first = withResources(then, resources);
    List<Value> second = withResources(otherwise, resources);
    List<Integer> differing =
        Builder.axes(first.size()).stream()
            .filter(i -> !first.get(i).equals(second.get(i)))
            .toList();
    List<Node> firstNodes = new ArrayList<>();
    List<Node> secondNodes = new ArrayList<>();
    for (int i : differing) {
      Value x = first.get(i);
      Value y = second.get(i);
      first.set(
          i,
          Failure.attempt(
              place,
              () -> {
                Value model = Leaves.prepare(then.scope(), x, y);
                secondNodes.addAll(Leaves.of(Leaves.fit(otherwise.scope(), y, model)));
                firstNodes.addAll(Leaves.of(model));
                return model;
              },
              failure -> failure.and(List.of(y))));
    }
    Iterator<Node> joined =
        conditional(predicate, then.scope(), firstNodes, otherwise.scope(), secondNodes).iterator();
    differing.forEach(i -> first.set(i, Leaves.map(first.get(i), unused -> joined.next())));
    for (Side side : List.of(then, otherwise)) {
      Closure.passConstraints(side.scope());
      side.scope().written().clear();
    }
    Streams.forEachPair(resources.stream(), first.stream().skip(count), outer.written()::put);
    return first.subList(0, count);
  }

  private static List<Value> withResources(Side side, List<String> resources) {
    List<Value> values = new ArrayList<>(side.values());
    resources.forEach(resource -> values.add(side.scope().read(resource)));
    return values;
  }

  /** A choice among a few scalars is a select, so one that follows from sizes stays known. */
  private static List<Node> conditional(
      Node predicate, Scope then, List<Node> first, Scope otherwise, List<Node> second) {
    Builder b = then.parent().b();
    List<Graph> sides = List.of(Closure.needed(then, first), Closure.needed(otherwise, second));
    if (sides.stream().allMatch(Branches::isTrivial)) {
      return Streams.zip(
              Closure.copy(sides.get(0), b, new HashMap<>()).stream(),
              Closure.copy(sides.get(1), b, new HashMap<>()).stream(),
              (x, y) -> b.map(SELECT, predicate, x, y))
          .toList();
    }
    Closure closure = new Closure().add(then, first).add(otherwise, second);
    return b.conditional(predicate, closure.graph(0), closure.graph(1), closure.captured());
  }

  private static boolean isTrivial(Graph side) {
    return side.nodes().size() <= MAX_SPECULATED_NODES
        && side.nodes().stream()
            .allMatch(
                node ->
                    node.type().count().is(1)
                        && (node.operands().isEmpty() || node.isElementwise() || node.isView()));
  }
}
