package dev.fleetc.compiler.codegen.attention;

import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Lanes;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.codegen.math.Real;
import dev.fleetc.compiler.codegen.math.Transcendentals;
import dev.fleetc.compiler.ir.size.Dim;
import java.util.List;
import java.util.stream.Stream;

/**
 * The softmax of a block of rows, taken one block of keys at a time. Powers are relative to the
 * greatest score so far, and what was summed before decays when that grows.
 */
final class RunningSoftmax {
  /** A score this far under its row's greatest has a power of exactly zero. */
  private static final double VANISHES = 110;

  private static final Value LEAST = Value.real(Scalar.F32, -Float.MAX_VALUE);
  private static final Value ZERO = Value.real(Scalar.F32, 0);
  private static final Value TRUE = Value.integer(Scalar.I1, 1);

  private final Group group;
  private final Frame frame;
  private final Code code;
  private final Heads heads;
  private final Scratch scratch;
  private final int lanes;
  private final Dim firstRow;
  private final Dim rows;

  RunningSoftmax(Group group, Dim firstRow, Dim rows) {
    this.group = group;
    this.frame = group.frame();
    this.code = frame.code();
    this.heads = group.heads();
    this.scratch = group.scratch();
    this.lanes = group.lanes();
    this.firstRow = firstRow;
    this.rows = rows;
  }

  /** Maxima start finite, so that a block of scores of minus infinity gives zeros and not NaN. */
  void start() {
    frame.loop(
        Frame.Range.upTo(rows),
        lanes,
        row -> {
          group.store(code.splat(LEAST, lanes), scratch.maximum(row));
          group.store(code.splat(LEAST, lanes), scratch.blockMaximum(row));
        });
    frame.loop(
        rows,
        row -> {
          group.store(group.zeros(), scratch.total(row));
          group.columns(heads.width(), c -> group.store(group.zeros(), scratch.mixture(row, c)));
        });
  }

  /**
   * How many of a block's keys remain without those at its end whose weights are zero in every row,
   * whatever their products within the bounds. An operand that is not finite bounds nothing.
   */
  Dim keysThatCount(Dim first, Dim keys, Value queryBound, Value keyBound, Value valuesAreFinite) {
    // Twice the exact bound leaves room for rounding.
    Value bound =
        code.op(
            "fmul",
            code.op("fmul", queryBound, keyBound),
            Value.real(Scalar.F32, 2.0 * heads.depth()));
    Code.Variable count = code.variable(frame.value(keys));
    Code.Variable trimming = code.variable(valuesAreFinite);
    Dim vectors = frame.fix(keys.ceilDiv(lanes));
    frame.loop(
        vectors,
        back ->
            code.when(
                code.get(trimming),
                () -> {
                  Dim key = frame.fix(vectors.minus(back).plus(-1).times(lanes));
                  Lanes present = frame.firstLanes(keys.minus(key), lanes);
                  // Under a causal mask the last row sees the most, so it ends the search soonest.
                  Dim last = rows.plus(-1);
                  code.set(trimming, all(vanish(last, first.plus(key), present, bound)));
                  code.when(
                      code.get(trimming),
                      () -> {
                        Code.Variable gone = code.variable(code.splat(TRUE, lanes));
                        frame.loop(
                            last,
                            row -> {
                              Value here = vanish(row, first.plus(key), present, bound);
                              code.set(gone, code.op("and", code.get(gone), here));
                            });
                        Value none = all(code.get(gone));
                        code.set(trimming, none);
                        code.set(count, code.select(none, frame.value(key), code.get(count)));
                      });
                }));
    return frame.bind(code.get(count), keys.bounds().max());
  }

  private Value vanish(Dim row, Dim key, Lanes present, Value bound) {
    Value limit =
        code.op("fsub", group.scalar(scratch.maximum(row)), Value.real(Scalar.F32, VANISHES));
    return Stream.of(bound, code.op("fneg", bound))
        .map(end -> group.scores(firstRow.plus(row), key, present, code.splat(end, lanes)))
        .map(score -> code.compare("olt", score, limit))
        .reduce((a, b) -> code.op("and", a, b))
        .orElseThrow();
  }

  private Value all(Value flags) {
    return code.reduce("and", flags);
  }

  /** Turns a block of products into powers. Each step is a loop of its own, so rows overlap. */
  void advance(Dim first, Dim keys) {
    frame.loop(
        rows,
        row -> {
          Code.Variable most = code.variable(code.splat(LEAST, lanes));
          frame.vectorLoop(
              keys,
              lanes,
              (key, present) -> {
                Value products = group.vector(scratch.score(row, key));
                Value scores = group.scores(firstRow.plus(row), first.plus(key), present, products);
                group.store(scores, scratch.score(row, key));
                code.set(most, greater(code.get(most), scores));
              });
          group.store(
              Lanes.combine(code, code.get(most), this::greater), scratch.blockMaximum(row));
        });
    frame.loop(
        Frame.Range.upTo(rows),
        lanes,
        row -> {
          Value before = group.vector(scratch.maximum(row));
          Value now = greater(before, group.vector(scratch.blockMaximum(row)));
          group.store(now, scratch.maximum(row));
          group.store(power(before, now), scratch.decay(row));
        });
    frame.loop(
        rows,
        row -> {
          Value most = group.scalar(scratch.maximum(row));
          Code.Variable total =
              code.variable(
                  code.op(
                      "fmul", group.vector(scratch.total(row)), group.scalar(scratch.decay(row))));
          int wide = lanes * frame.vectors().interleavedVectors();
          Dim grouped = wide == lanes ? Dim.ZERO : frame.fix(keys.floorDiv(wide).times(wide));
          raise(row, Frame.Range.upTo(grouped), wide, most, total);
          raise(row, new Frame.Range(grouped, keys), lanes, most, total);
          group.store(code.get(total), scratch.total(row));
        });
  }

  /** Turns a row's scores into powers, so many at once, and adds them to the total in order. */
  private void raise(Dim row, Frame.Range keys, int width, Value most, Code.Variable total) {
    frame.loop(
        keys,
        width,
        key -> {
          Value scores = code.load(Scalar.F32.lanes(width), group.address(scratch.score(row, key)));
          Value powers = power(scores, most);
          group.store(powers, scratch.score(row, key));
          for (int first = 0; first < width; first += lanes) {
            int skipped = first;
            Value part = width == lanes ? powers : code.shuffle(powers, lanes, i -> skipped + i);
            code.set(total, code.op("fadd", code.get(total), part));
          }
        });
  }

  /** Divides and stores. A total of zero or NaN means that all of the row's weights are NaN. */
  void finish(PackedProducts products, Value valuesAreFinite) {
    frame.loop(
        rows,
        row -> {
          Value total =
              Lanes.combine(
                  code, group.vector(scratch.total(row)), (a, b) -> code.op("fadd", a, b));
          Value one = Value.real(Scalar.F32, 1);
          Value hasKeys = frame.holds(List.of(heads.keys().plus(-1)), Lanes.ONE);
          Code.Variable scale =
              code.variable(code.select(hasKeys, code.op("fdiv", one, total), one));
          group
              .fallback()
              .ifPresent(
                  weight ->
                      code.when(
                          code.compare("ule", total, ZERO),
                          () -> {
                            mixEvenly(row, weight, products, valuesAreFinite);
                            code.set(scale, one);
                          }));
          group.columns(
              heads.width(),
              c ->
                  group.storeResult(
                      firstRow.plus(row),
                      c,
                      code.op("fmul", group.vector(scratch.mixture(row, c)), code.get(scale))));
        });
  }

  /** Gives every key one weight. Even zero spreads a value that is not finite. */
  private void mixEvenly(Dim row, Value weight, PackedProducts products, Value valuesAreFinite) {
    Value vanishes = code.op("and", valuesAreFinite, code.compare("oeq", weight, ZERO));
    group.columns(heads.width(), c -> group.store(group.zeros(), scratch.mixture(row, c)));
    frame.loop(
        frame.bind(code.select(vanishes, Value.index(0), frame.value(heads.keys()))),
        key ->
            group.columns(
                heads.width(),
                c -> {
                  Dim sum = scratch.mixture(row, c);
                  group.store(
                      code.math("fmuladd", weight, products.value(key, c), group.vector(sum)), sum);
                }));
  }

  /** A NaN may be missed here, since its own power spoils the total. */
  private Value greater(Value a, Value b) {
    return code.select(code.compare("olt", a, b), b, a);
  }

  private Value power(Value score, Value maximum) {
    return Transcendentals.exp(new Real(code, code.op("fsub", score, maximum))).value();
  }
}
