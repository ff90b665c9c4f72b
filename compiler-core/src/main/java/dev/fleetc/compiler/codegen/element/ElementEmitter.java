package dev.fleetc.compiler.codegen.element;

import com.google.common.collect.Sets;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Memory;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Lanes;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Shape;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.codegen.math.Arithmetic;
import dev.fleetc.compiler.ir.size.Atom;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.DType;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Generates the code of {@link Element}s. What is the same in all lanes stays scalar. */
public final class ElementEmitter {
  private final Frame frame;
  private final Code code;
  private final Memory memory;
  private final Arithmetic arithmetic;

  public ElementEmitter(Frame frame) {
    this.frame = frame;
    this.code = frame.code();
    this.memory = new Memory(frame);
    this.arithmetic = new Arithmetic(code);
  }

  public Value value(Element element, Scope scope) {
    Value value = scope.known(element).orElseGet(() -> compute(element, scope));
    scope.remember(element, value);
    return value;
  }

  /** The value in the type that memory holds, which differs for a bool. */
  Value storable(Element element, Scope scope) {
    return arithmetic.toMemory(value(element, scope), element.dtype());
  }

  /** Computes the element into the kernel's result. */
  public void store(Element element, Dim offset, Scope scope) {
    memory.write(storable(element, scope), frame.output(), scope.resolve(offset), scope.lanes());
  }

  /**
   * Loop-invariant code motion: computes now the parts of the element that depend on none of the
   * inner loops.
   */
  void hoist(Element element, List<Element.Axis> innerLoops, Scope scope) {
    hoist(element, symbols(innerLoops), scope, new HashSet<>());
  }

  private void hoist(Element element, Set<Atom.Symbol> inner, Scope scope, Set<Element> seen) {
    Element.Form form = element.form();
    if (!seen.add(element)) {
      return;
    }
    boolean row = form instanceof Element.Row;
    if (!row && Collections.disjoint(element.symbols(), inner)) {
      value(element, scope);
    } else if (row || form instanceof Element.Apply || form instanceof Element.Fold) {
      Set<Atom.Symbol> deeper = Sets.union(inner, symbols(form.axes()));
      element.operands().forEach(operand -> hoist(operand, deeper, scope, seen));
    }
  }

  private Value compute(Element element, Scope scope) {
    Element.Form form = element.form();
    DType dtype = element.dtype();
    if (form instanceof Element.Load load) {
      Value base = frame.tensor(load.parameter());
      Dim offset = scope.resolve(load.offset());
      return arithmetic.fromMemory(
          memory.read(base, Arithmetic.stored(dtype), offset, scope.lanes()), dtype);
    } else if (form instanceof Element.Literal literal) {
      return Arithmetic.literal(literal.scalar());
    } else if (form instanceof Element.Position position) {
      return frame.value(scope.resolve(position.index()), scope.lanes());
    } else if (form instanceof Element.Apply apply) {
      List<Value> operands = element.operands().stream().map(x -> value(x, scope)).toList();
      return arithmetic.apply(apply.function(), element.operand(0).dtype(), dtype, operands);
    } else if (form instanceof Element.Guard guard) {
      return guard(element, guard.indices().stream().map(scope::resolve).toList(), scope);
    } else if (form instanceof Element.Lookup lookup) {
      return lookup(element, lookup, scope);
    } else if (form instanceof Element.Fold fold) {
      return new FoldEmitter(frame, element, fold).emit(scope, width(element, scope));
    }
    throw new IllegalStateException("no value was given for " + form);
  }

  private Value guard(Element element, List<Dim> conditions, Scope scope) {
    Lanes lanes = scope.lanes();
    Element then = element.operand(0);
    Value otherwise = value(element.operand(1), scope);
    Code.Variable result = code.variable(code.splat(otherwise, width(element, scope)));
    List<Dim> varying = conditions.stream().filter(frame::varies).toList();
    Runnable inAllLanes = () -> code.set(result, value(then, scope.with(lanes)));
    Runnable inSomeLanes =
        () -> {
          Value holds = frame.holds(varying, lanes);
          code.set(
              result,
              code.select(holds, value(then, scope.with(lanes.where(code, holds))), otherwise));
        };
    frame.when(
        conditions.stream().filter(condition -> !frame.varies(condition)).toList(),
        () -> {
          if (varying.isEmpty()) {
            inAllLanes.run();
          } else if (lanes.mask().isEmpty()
              && varying.stream().allMatch(c -> memory.stride(c).isPresent())) {
            // A linear condition that holds in the first lane and the last holds in all.
            List<Dim> ends =
                varying.stream()
                    .flatMap(
                        c -> Stream.of(Memory.atLane(c, 0), Memory.atLane(c, lanes.count() - 1)))
                    .toList();
            frame.branch(ends, inAllLanes, inSomeLanes);
          } else {
            inSomeLanes.run();
          }
        });
    return code.get(result);
  }

  private Value lookup(Element element, Element.Lookup lookup, Scope scope) {
    Element.Axis axis = lookup.axis();
    Value index = value(element.operand(0), scope);
    Value valid = code.compare("ult", index, frame.value(axis.extent()));
    Value invalid = code.op("xor", valid, Value.integer(Scalar.I1, 1));
    Scope inner = scope.at(axis, frame.bind(index));
    Lanes lanes = scope.lanes();
    if (index.lanes() > 1) {
      Value outside = lanes.where(code, invalid).mask().orElseThrow();
      code.when(
          code.reduce("or", outside),
          () ->
              frame.failLookup(
                  lookup.gather(),
                  // An index outside the table is, as an unsigned number, above all that lie
                  // inside.
                  code.reduce("umax", code.select(outside, index, Value.index(0))),
                  axis.extent()));
      return value(element.operand(1), inner.with(lanes.where(code, valid)));
    }
    Shape shape = Arithmetic.held(element.dtype()).lanes(width(element, scope));
    Code.Variable result = code.variable(Value.zero(shape));
    code.branch(
        valid,
        () -> code.set(result, value(element.operand(1), inner)),
        () -> frame.failLookup(lookup.gather(), index, axis.extent()));
    return code.get(result);
  }

  /** How many lanes the element's value has: one, unless it differs between them. */
  private int width(Element element, Scope scope) {
    boolean varies =
        element.symbols().stream().anyMatch(s -> frame.varies(scope.resolve(Dim.of(s))));
    return varies ? scope.lanes().count() : 1;
  }

  private static Set<Atom.Symbol> symbols(List<Element.Axis> axes) {
    return axes.stream().map(Element.Axis::symbol).collect(Collectors.toSet());
  }
}
