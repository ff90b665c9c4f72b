package dev.fleetc.compiler.codegen.matmul;

import com.google.common.collect.Iterables;
import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.codegen.element.Element;
import dev.fleetc.compiler.codegen.element.ElementEmitter;
import dev.fleetc.compiler.codegen.element.LoopPlan;
import dev.fleetc.compiler.codegen.element.Lowering;
import dev.fleetc.compiler.codegen.element.Scope;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Indices;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Lanes;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Shape;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.target.MultiplyAdd;
import java.util.ArrayList;
import java.util.List;

/**
 * Packs a panel of weights that are only known at run time into a task's scratch memory, in the
 * order of {@link PanelPacking}. Nothing reads the sums of missing columns, so any bytes may stand
 * there.
 */
final class RuntimePacking {
  private final Frame frame;
  private final Code code;
  private final Tiling tiling;
  private final MultiplyAdd multiplyAdd;
  private final Panel panel;
  private final Value packed;
  private final Element.Axis depth;
  private final Element.Axis column;
  private final Element weight;
  private final Scope batch;

  RuntimePacking(Frame frame, Tiling tiling, Panel panel, Value packed) {
    this.frame = frame;
    this.code = frame.code();
    this.tiling = tiling;
    this.multiplyAdd = tiling.multiplyAdd();
    this.panel = panel;
    this.packed = packed;
    Contraction shape = tiling.shape();
    Lowering lowering = new Lowering();
    Element.Axis batches = lowering.axis(tiling.batches());
    depth = lowering.axis(shape.node().depth());
    column = lowering.axis(shape.columns());
    List<Dim> position =
        Indices.unflatten(depth.index(), Indices.join(shape.windowSizes(), List.of(shape.run())));
    weight =
        lowering.at(
            shape.weights(),
            shape.weightIndex(
                Indices.unflatten(batches.index(), shape.batchSizes()),
                position.subList(0, position.size() - 1),
                Iterables.getLast(position),
                column.index()));
    batch = new Scope().at(batches, panel.batch());
  }

  void emit() {
    if (!tiling.shape().isQuantized()) {
      floats();
      return;
    }
    boolean byRows = tiling.lanes() > 1 && LoopPlan.isDenseAlong(weight, column);
    frame.loop(Dim.of(tiling.taps()), byRows ? this::bytesByRows : this::bytesByColumns);
    negatedSums();
  }

  private void floats() {
    int lanes = tiling.lanes();
    if (tiling.splitK() > 1) {
      frame.vectorLoop(depth.extent(), lanes, this::onlyColumn);
      return;
    }
    boolean transposed =
        !LoopPlan.isDenseAlong(weight, column) && LoopPlan.isDenseAlong(weight, depth);
    Dim inSquares = transposed ? depth.extent().floorDiv(lanes).times(lanes) : Dim.ZERO;
    if (!inSquares.is(0)) {
      frame.loop(
          Dim.of(panel.vectors()),
          v -> frame.loop(Frame.Range.upTo(inSquares), lanes, k -> square(k, v)));
    }
    frame.loop(
        new Frame.Range(inSquares, depth.extent()),
        1,
        k ->
            Builder.axes(panel.vectors())
                .forEach(v -> code.store(row(k, v), address(k, Dim.of(v)))));
  }

  /** All the lanes share that column, so a step is a vector of its depth. */
  private void onlyColumn(Dim k, Lanes lanes) {
    Value part = load(batch.at(column, Dim.ZERO).along(depth, k, lanes));
    code.store(
        Lanes.all(tiling.lanes()).fit(code, zeroWhereMissing(part, lanes)),
        address(k.floorDiv(tiling.lanes()), Dim.ZERO));
  }

  /**
   * Packs a vector of columns that lie along the depth. The last column stands for missing ones.
   */
  private void square(Dim k, Dim vector) {
    int lanes = tiling.lanes();
    List<Value> columns = new ArrayList<>();
    for (int lane : Builder.axes(lanes)) {
      Dim wanted = panel.firstColumn().plus(vector.times(lanes)).plus(lane);
      Dim number = frame.fix(wanted.min(column.extent().plus(-1)));
      columns.add(load(batch.at(column, number).along(depth, k, Lanes.all(lanes))));
    }
    List<Value> rows = Lanes.transposed(code, columns);
    for (int i : Builder.axes(lanes)) {
      code.store(rows.get(i), address(k.plus(i), vector));
    }
  }

  /**
   * Packs bytes whose columns are contiguous, as attention's values are, by interleaving the rows
   * of each step.
   */
  private void bytesByRows(Dim tap) {
    Dim whole = tiling.run().floorDiv(multiplyAdd.depth());
    Dim rest = tiling.run().mod(Dim.of(multiplyAdd.depth()));
    frame.loop(whole, step -> interleave(tap, step, Dim.of(multiplyAdd.depth())));
    frame.when(List.of(rest.plus(-1)), () -> interleave(tap, whole, rest));
  }

  /** Packs one step, of whose rows the first {@code count} exist. */
  private void interleave(Dim tap, Dim step, Dim count) {
    int lanes = tiling.lanes();
    int[] sources = new int[multiplyAdd.depth() * lanes];
    for (int i = 0; i < sources.length; i++) {
      sources[multiplyAdd.position(i % lanes, i / lanes, lanes)] = i;
    }
    Dim first = tap.times(tiling.run()).plus(step.times(multiplyAdd.depth()));
    for (int v : Builder.axes(panel.vectors())) {
      List<Value> rows = new ArrayList<>();
      for (int k : Builder.axes(multiplyAdd.depth())) {
        Code.Variable row = code.variable(Value.zero(Scalar.I8.lanes(lanes)));
        frame.when(List.of(count.plus(-1L - k)), () -> code.set(row, row(first.plus(k), v)));
        rows.add(code.get(row));
      }
      Value upper = code.shuffle(rows.get(0), rows.get(1), 2 * lanes, i -> i);
      Value lower = code.shuffle(rows.get(2), rows.get(3), 2 * lanes, i -> i);
      code.store(
          code.shuffle(upper, lower, sources.length, i -> sources[i]),
          address(packedStep(tap, step), Dim.of(v)));
    }
  }

  /** Packs bytes column by column, which suits attention's transposed keys. */
  private void bytesByColumns(Dim tap) {
    int lanes = tiling.lanes();
    int parts = multiplyAdd.parts();
    frame.loop(
        panel.columns(),
        c ->
            frame.vectorLoop(
                tiling.run(),
                multiplyAdd.depth(),
                (k, present) -> {
                  Scope scope =
                      batch
                          .at(column, panel.firstColumn().plus(c))
                          .along(depth, tap.times(tiling.run()).plus(k), present);
                  Value bytes =
                      Lanes.all(multiplyAdd.depth())
                          .fit(code, zeroWhereMissing(load(scope), present));
                  Value vector =
                      address(packedStep(tap, k.floorDiv(multiplyAdd.depth())), c.floorDiv(lanes));
                  for (int part : Builder.axes(parts)) {
                    Dim offset =
                        c.mod(Dim.of(lanes))
                            .times(multiplyAdd.depth() / parts)
                            .plus(multiplyAdd.position(0, part, lanes));
                    code.store(
                        code.shuffle(bytes, multiplyAdd.depth() / parts, i -> i * parts + part),
                        frame.address(vector, Scalar.I8, offset));
                  }
                }));
  }

  /**
   * Stores minus the sum of each column, for the input's zero point. A sum is the column's product
   * with a row of ones.
   */
  private void negatedSums() {
    Shape step = Scalar.I8.lanes(multiplyAdd.depth());
    Value ones = code.array(step, 1);
    code.store(Value.integers(step, k -> 1L + multiplyAdd.inputOffset()), ones);
    Value zero = Value.zero(Scalar.I32.lanes(tiling.lanes()));
    RegisterTile tile = new RegisterTile(frame, tiling, 1, panel.vectors(), (r, v) -> zero);
    tile.accumulate(
        List.of(ones),
        tiling.packedSteps().plus(-1).times(multiplyAdd.depth()),
        Dim.ZERO,
        address(Dim.ONE, Dim.ZERO),
        steps -> {});
    for (int v = 0; v < panel.vectors(); v++) {
      code.store(code.op("sub", zero, tile.sum(0, v)), address(Dim.ZERO, Dim.of(v)));
    }
  }

  /** Loads one vector of columns of the weights at depth {@code k}. */
  private Value row(Dim k, int vector) {
    Scope scope = panel.along(frame, batch.at(depth, k), column, vector);
    return Lanes.all(tiling.lanes()).fit(code, load(scope));
  }

  private Value load(Scope scope) {
    return code.splat(new ElementEmitter(frame).value(weight, scope), scope.lanes().count());
  }

  private Value zeroWhereMissing(Value x, Lanes lanes) {
    return lanes.mask().map(m -> code.select(m, x, Value.zero(x.shape()))).orElse(x);
  }

  private Dim packedStep(Dim tap, Dim step) {
    return tap.times(tiling.steps()).plus(step).plus(1);
  }

  private Value address(Dim packedStep, Dim vector) {
    return frame.address(
        packed,
        Scalar.I8,
        packedStep.times(panel.vectors()).plus(vector).times(tiling.unit().bytes()));
  }
}
