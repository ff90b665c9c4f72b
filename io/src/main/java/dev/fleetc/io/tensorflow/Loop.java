package dev.fleetc.io.tensorflow;

import static dev.fleetc.compiler.ErrorCode.INVALID_MODEL;
import static dev.fleetc.compiler.ErrorCode.UNSUPPORTED;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Iterables;
import com.google.common.collect.Streams;
import dev.fleetc.compiler.ModelException;
import dev.fleetc.compiler.ir.Node;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.BiFunction;

/**
 * Builds a loop that carries only what changes. It first supposes that nothing does, and builds the
 * body again until its results bear the supposition out. So constants, sizes and handles that
 * TensorFlow passes round the loop stay known inside it.
 */
final class Loop {
  /** The condition or the body, on the values of the loop's variables. */
  interface Part extends BiFunction<Scope, List<Value>, List<Value>> {}

  private final Scope outer;
  private final String place;
  private final int variables;

  /** The slots are the loop's variables, and then the resources that it was found to write. */
  private final List<Value> initial;

  private final List<String> resources = new ArrayList<>();
  private final Set<Integer> carried = new TreeSet<>();

  Loop(Scope outer, String place, List<Value> initial) {
    this.outer = outer;
    this.place = place;
    this.initial = new ArrayList<>(initial);
    variables = initial.size();
  }

  /** The variables' final values. What the body wrote moves to the outer scope. */
  List<Value> build(Part condition, Part body) {
    while (true) {
      Scope inner = new Scope(outer);
      List<Value> before = enter(inner);
      List<Value> after =
          new ArrayList<>(body.apply(inner, List.copyOf(before.subList(0, variables))));
      if (after.size() != variables) {
        throw ModelException.of(
            INVALID_MODEL, "the body gives %d values for %d", after.size(), variables);
      }
      for (String resource : inner.written().keySet()) {
        if (!resources.contains(resource)) {
          resources.add(resource);
          initial.add(outer.read(resource));
          before.add(outer.read(resource));
        }
      }
      resources.forEach(resource -> after.add(inner.read(resource)));
      // A failure is believed only once it cannot come from supposing too much.
      if (!carryMore(before, after) && fit(inner, before, after)) {
        return finish(condition, inner, after);
      }
    }
  }

  private List<Value> enter(Scope inner) {
    List<Value> values = new ArrayList<>(initial);
    carried.forEach(
        slot -> values.set(slot, Leaves.map(values.get(slot), x -> inner.b().parameter(x.type()))));
    Streams.forEachPair(resources.stream(), values.stream().skip(variables), inner.written()::put);
    return values;
  }

  private boolean carryMore(List<Value> before, List<Value> after) {
    boolean more = false;
    for (int slot = 0; slot < after.size(); slot++) {
      Value start = initial.get(slot);
      Value end = after.get(slot);
      if (!end.equals(before.get(slot)) && (carried.add(slot) || Leaves.learnsFrom(start, end))) {
        initial.set(slot, Failure.attempt(place, () -> Leaves.prepare(outer, start, end)));
        more = true;
      }
    }
    return more;
  }

  /** Gives the results their parameters' types, and says whether no further slot failed. */
  private boolean fit(Scope inner, List<Value> before, List<Value> after) {
    boolean settled = true;
    for (int slot : carried) {
      Value fitted =
          Failure.attempt(
              place, () -> Leaves.fit(inner, after.get(slot), Failure.refuse(before.get(slot))));
      if (fitted instanceof Failure failure) {
        settled &= initial.get(slot) instanceof Failure;
        initial.set(slot, failure.and(List.of(after.get(slot))));
      }
      after.set(slot, fitted);
    }
    return settled;
  }

  private List<Value> finish(Part condition, Scope body, List<Value> after) {
    Scope test = new Scope(outer);
    List<Value> values = enter(test);
    Map<String, Value> untouched = Map.copyOf(test.written());
    Node goesOn =
        test.predicate(
            Iterables.getOnlyElement(condition.apply(test, values.subList(0, variables))));
    if (!test.written().equals(untouched)) {
      throw ModelException.of(UNSUPPORTED, "a loop's condition cannot write or assert");
    }
    List<Node> arguments = leaves(initial);
    if (arguments.isEmpty()
        && Failure.among(initial).isEmpty()
        && test.known().constant(goesOn).filter(value -> value.bits(0) == 0).isEmpty()) {
      throw ModelException.of(INVALID_MODEL, "the loop changes nothing, so it cannot end");
    }
    List<Value> last = new ArrayList<>(initial);
    if (!arguments.isEmpty()) {
      Closure closure = new Closure().add(test, List.of(goesOn)).add(body, leaves(after));
      Closure.passConstraints(test);
      Closure.passConstraints(body);
      List<Node> operands = ImmutableList.copyOf(Iterables.concat(arguments, closure.captured()));
      Iterator<Node> results =
          outer.b().loop(closure.graph(0), closure.graph(1), operands).iterator();
      carried.forEach(slot -> last.set(slot, Leaves.map(last.get(slot), unused -> results.next())));
    }
    for (int slot : carried) {
      if (slot >= variables) {
        outer.written().put(resources.get(slot - variables), last.get(slot));
      }
    }
    return last.subList(0, variables);
  }

  private List<Node> leaves(List<Value> values) {
    return carried.stream().flatMap(slot -> Leaves.of(values.get(slot)).stream()).toList();
  }
}
