package dev.fleetc.compiler.codegen.element;

import com.google.common.collect.Iterables;
import com.google.common.math.IntMath;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Lanes;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.codegen.math.Arithmetic;
import dev.fleetc.compiler.ir.ScalarFn;
import dev.fleetc.compiler.ir.size.Dim;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Stream;

/**
 * Generates the code of a reduction. If its result is the same in all lanes, the lanes are free to
 * run along one of its own axes.
 */
final class FoldEmitter {
  private static final int UNROLLED_TAPS = 3;

  /** Vectors of partial results, to hide the latency of each step. */
  private static final int PARTIAL_VECTORS = 4;

  /** The rows from which on it pays to overlap them. */
  private static final int MANY_ROWS = 16;

  private final Frame frame;
  private final Code code;
  private final Element.Fold fold;
  private final Element body;
  private final ElementEmitter emitter;
  private final Value identity;

  FoldEmitter(Frame frame, Element element, Element.Fold fold) {
    this.frame = frame;
    this.code = frame.code();
    this.fold = fold;
    body = element.operand(0);
    emitter = new ElementEmitter(frame);
    identity = Arithmetic.literal(fold.function().identity(element.dtype()));
  }

  /** The result, which has so many lanes. */
  Value emit(Scope scope, int lanes) {
    List<Element.Axis> axes = lanes == 1 ? withDenseAxisLast() : fold.axes();
    if (lanes == 1 && LoopPlan.isDenseAlong(body, Iterables.getLast(axes))) {
      return alongLastAxis(axes, scope);
    }
    Code.Variable total = code.variable(code.splat(identity, lanes));
    emitter.hoist(body, axes, scope);
    nest(axes, scope, inner -> add(total, emitter.value(body, inner)));
    return code.get(total);
  }

  /** A fold of a transposed tensor would otherwise take one element at a time. */
  private List<Element.Axis> withDenseAxisLast() {
    List<Element.Axis> axes = new ArrayList<>(fold.axes());
    if (!LoopPlan.isDenseAlong(body, Iterables.getLast(axes))) {
      axes.sort(
          Comparator.comparing(
              axis ->
                  axis.extent().bounds().max() >= frame.vectors().lanes()
                      && LoopPlan.isDenseAlong(body, axis)));
    }
    return axes;
  }

  private Value alongLastAxis(List<Element.Axis> axes, Scope scope) {
    Element.Axis last = Iterables.getLast(axes);
    List<Element.Axis> outer = axes.subList(0, axes.size() - 1);
    boolean narrow =
        !outer.isEmpty()
            && Iterables.getLast(outer).extent().bounds().max() >= MANY_ROWS
            && last.extent().bounds().max() < (long) PARTIAL_VECTORS * frame.vectors().lanes();
    // An extreme has a long step, since it passes a NaN on.
    boolean slowStep = List.of(ScalarFn.MIN, ScalarFn.MAX).contains(fold.function());
    boolean joined =
        narrow
            && (slowStep || last.extent().bounds().max() < frame.vectors().lanes())
            && areOneRun(Iterables.getLast(outer), last);
    Dim run = joined ? last.extent().times(Iterables.getLast(outer).extent()) : last.extent();
    int width = width(run);
    boolean overlapped = narrow && slowStep && !joined;
    List<Code.Variable> totals =
        Stream.generate(() -> code.variable(code.splat(identity, width)))
            .limit(overlapped ? PARTIAL_VECTORS : 1)
            .toList();
    emitter.hoist(body, axes, scope);
    if (joined || overlapped) {
      Element.Axis rows = Iterables.getLast(outer);
      Dim count = joined ? Dim.ONE : rows.extent();
      nest(
          outer.subList(0, outer.size() - 1),
          scope,
          inner -> {
            Dim whole = count.floorDiv(totals.size()).times(totals.size());
            frame.loop(
                Frame.Range.upTo(whole),
                totals.size(),
                row -> {
                  for (int i = 0; i < totals.size(); i++) {
                    addRun(totals.get(i), inner.at(rows, row.plus(i)), last, run);
                  }
                });
            frame.loop(
                count.minus(whole),
                i -> addRun(totals.get(0), inner.at(rows, whole.plus(i)), last, run));
          });
    } else {
      nest(outer, scope, inner -> addRun(totals.get(0), inner, last, run));
    }
    Value total = totals.stream().map(code::get).reduce(this::combine).orElseThrow();
    return Lanes.combine(code, total, this::combine);
  }

  /** Whether a row's end is the next one's start, in all of the body's indices. */
  private boolean areOneRun(Element.Axis rows, Element.Axis last) {
    for (Element part : body.parts()) {
      for (Dim index : part.form().indices()) {
        if (index.slope(last.symbol()).isEmpty()
            || !index
                .slope(last.symbol())
                .map(last.extent()::times)
                .equals(index.slope(rows.symbol()))) {
          return false;
        }
      }
    }
    return true;
  }

  private void addRun(Code.Variable total, Scope scope, Element.Axis axis, Dim length) {
    int width = total.shape().lanes();
    frame.vectorLoop(
        length,
        width,
        (first, lanes) ->
            add(
                total,
                lanes.fill(
                    code, emitter.value(body, scope.along(axis, first, lanes)), identity, width)));
  }

  private void add(Code.Variable total, Value x) {
    code.set(total, combine(code.get(total), x));
  }

  private Value combine(Value a, Value b) {
    return new Arithmetic(code).apply(fold.function(), body.dtype(), body.dtype(), List.of(a, b));
  }

  private int width(Dim run) {
    int lanes = frame.vectors().lanes();
    if (!run.isConstant()) {
      return 2 * lanes;
    }
    int size = (int) Math.max(1, Math.min(run.value(), (long) PARTIAL_VECTORS * lanes));
    return IntMath.floorPowerOfTwo(size);
  }

  private void nest(List<Element.Axis> axes, Scope scope, Consumer<Scope> inner) {
    if (axes.isEmpty()) {
      inner.accept(scope);
      return;
    }
    frame.unroll(
        axes.get(0).extent(),
        axes.size() <= 2 ? UNROLLED_TAPS : 1,
        i -> nest(axes.subList(1, axes.size()), scope.at(axes.get(0), i), inner));
  }
}
