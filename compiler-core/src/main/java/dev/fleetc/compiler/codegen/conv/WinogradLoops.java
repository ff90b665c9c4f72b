package dev.fleetc.compiler.codegen.conv;

import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.codegen.element.Element;
import dev.fleetc.compiler.codegen.element.Lowering;
import dev.fleetc.compiler.codegen.element.Scope;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Indices;
import dev.fleetc.compiler.codegen.kernel.Memory;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Lanes;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Shape;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.codegen.math.Real;
import dev.fleetc.compiler.codegen.matmul.Epilogue;
import dev.fleetc.compiler.codegen.matmul.Panel;
import dev.fleetc.compiler.codegen.matmul.Prefetcher;
import dev.fleetc.compiler.codegen.matmul.RegisterTile;
import dev.fleetc.compiler.codegen.matmul.RowBlocks;
import dev.fleetc.compiler.codegen.matmul.Tiling;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.size.Dim;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.IntConsumer;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/**
 * For a block of patches: transforms its inputs, and then for each panel multiplies at every point
 * and transforms the sums. What lies between stays in the task's scratch memory.
 */
final class WinogradLoops {
  /**
   * The layout of a task's scratch memory, in floats. A run of zeros for the padding is at 0. The
   * transformed inputs follow and then the sums, both by point and patch.
   *
   * @param rows the most patches in a block
   * @param run the distance from one patch's inputs to the next one's
   */
  record Scratch(int rows, long run, long inputsOfPoint, long sumsOfPoint, long sums, long end) {
    static Scratch of(WinogradPlan plan, Tiling tiling) {
      long run = oddLines(plan.channels());
      long rowBytes = (run + tiling.panelColumns()) * plan.points() * Float.BYTES;
      long fitting = tiling.unit().l2Bytes() / 2 / rowBytes / tiling.rows();
      // Each block reads all the weights again.
      long tiles = Math.max(Math.min(fitting, 8), tiling.streamsWeights(plan.points()) ? 5 : 2);
      int rows =
          (int) Math.min(tiles, tiling.allRows().ceilDiv(tiling.rows()).bounds().max())
              * tiling.rows();
      long inputs = oddLines(rows * run);
      long sums = oddLines((long) rows * tiling.panelColumns());
      long start = run + plan.points() * inputs;
      return new Scratch(
          rows,
          run,
          /* inputsOfPoint= */ inputs,
          /* sumsOfPoint= */ sums,
          /* sums= */ start,
          /* end= */ start + plan.points() * sums);
    }

    static long oddLines(long floats) {
      return Prefetcher.oddLines(floats * Float.BYTES) / Float.BYTES;
    }
  }

  private final Frame frame;
  private final Code code;
  private final WinogradPlan plan;
  private final Contraction shape;
  private final Tiling tiling;
  private final PlainSums plain;
  private final Scratch scratch;
  private final Shape vector;
  private final Lowering lowering = new Lowering();
  private final Element.Axis groupAxis;
  private final List<Element.Axis> rowAxes;
  private final Element.Axis columnAxis;
  private final Epilogue epilogue;

  WinogradLoops(Frame frame, Function function, WinogradPlan plan, Tiling tiling, PlainSums plain) {
    this.plain = plain;
    this.frame = frame;
    this.code = frame.code();
    this.plan = plan;
    this.shape = plan.shape();
    this.tiling = tiling;
    scratch = Scratch.of(plan, tiling);
    vector = Scalar.F32.lanes(tiling.lanes());
    groupAxis = lowering.axis(Dim.of(plan.groups()));
    rowAxes = shape.rowSizes().stream().map(lowering::axis).toList();
    columnAxis = lowering.axis(shape.columns());
    epilogue =
        new Epilogue(
            lowering,
            function,
            shape.resultIndex(
                List.of(groupAxis.index()),
                Lists.transform(rowAxes, Element.Axis::index),
                columnAxis.index()));
  }

  void emit() {
    frame.loop(
        Frame.Range.upTo(shape.run()),
        vector.lanes(),
        i -> code.store(Value.zero(vector), scratch(i)));
    new RowBlocks(frame, tiling, scratch.rows())
        .forEach(
            groupAxis.extent(),
            (group, block, panels) -> {
              frame.loop(
                  block,
                  1,
                  patch -> transformInputs(group, place(patch), patch.minus(block.from())));
              Panel.forEach(
                  frame,
                  tiling,
                  group,
                  block,
                  panels,
                  panel -> {
                    frame.loop(Dim.of(plan.points()), point -> multiply(panel, point));
                    frame.loop(
                        block, 1, patch -> finish(panel, place(patch), patch.minus(block.from())));
                  });
            });
  }

  private void transformInputs(Dim group, List<Dim> place, Dim row) {
    Value table = code.array(Scalar.POINTER.lanes(1), plan.points());
    List<List<Dim>> indices = inputIndices(group, place);
    List<Integer> spatial = Builder.axes(place.size()).subList(1, place.size());
    Consumer<Boolean> fill =
        checked -> {
          for (int i = 0; i < indices.size(); i++) {
            Element.Load load = (Element.Load) lowering.at(shape.input(), indices.get(i)).form();
            Value input = frame.address(frame.tensor(load.parameter()), Scalar.F32, load.offset());
            List<Dim> inside = Lowering.inside(indices.get(i), shape.input(), spatial);
            code.store(
                checked
                    ? code.select(frame.holds(inside, Lanes.ONE), input, frame.scratch())
                    : input,
                code.address(table, Scalar.POINTER, i));
          }
        };
    // A patch whose first and last inputs are inside is inside.
    frame.branch(
        Indices.join(
            Lowering.inside(indices.get(0), shape.input(), spatial),
            Lowering.inside(Iterables.getLast(indices), shape.input(), spatial)),
        () -> fill.accept(false),
        () -> fill.accept(true));
    Memory memory = new Memory(frame);
    frame.vectorLoop(
        shape.run(),
        vector.lanes(),
        (channel, lanes) -> {
          IntFunction<Value> input =
              i -> {
                Value start =
                    code.load(Scalar.POINTER.lanes(1), code.address(table, Scalar.POINTER, i));
                return Lanes.all(vector.lanes())
                    .fit(code, memory.readBack(start, Scalar.F32, channel, lanes));
              };
          List<Real> values = transform(0, 0, input, MinimalFilter::transformInputs);
          for (int point = 0; point < values.size(); point++) {
            code.store(
                values.get(point).value(), scratch(inputs(Dim.of(point), row).plus(channel)));
          }
        });
  }

  /** The index in the input of the group's first channel of each pixel that a patch reads. */
  private List<List<Dim>> inputIndices(Dim group, List<Dim> place) {
    List<List<Dim>> choices = new ArrayList<>(List.of(List.of(place.get(0))));
    for (MinimalFilter axis : plan.axes()) {
      Dim patch = place.get(choices.size());
      choices.add(
          IntStream.range(0, axis.points()).mapToObj(i -> axis.position(patch, i)).toList());
    }
    choices.add(List.of(group.times(shape.run())));
    return Lists.cartesianProduct(choices);
  }

  private void multiply(Panel panel, Dim point) {
    Dim before = panel.batch().times(plan.points());
    Value weights =
        frame.address(
            frame.tensor(plan.filter()),
            Scalar.I8,
            tiling.panelStart(before.plus(point), panel.firstColumn()));
    Dim next = point.plus(1).floorDiv(plan.points());
    Dim ahead =
        tiling
            .panelStart(
                before.plus(point).plus(1).minus(next.times(plan.points())), panel.firstColumn())
            .plus(
                next.times(tiling.packedSteps())
                    .times((long) panel.vectors() * tiling.unit().bytes()));
    IntConsumer prefetcher =
        tiling.streamsWeights(plan.points())
            ? Prefetcher.weights(
                frame, tiling, panel, frame.address(frame.tensor(plan.filter()), Scalar.I8, ahead))
            : steps -> {};
    panel.forEachTile(
        frame,
        tiling.heights(),
        (first, height) -> {
          Dim row = first.minus(panel.block().from());
          RegisterTile tile =
              new RegisterTile(
                  frame, tiling, height, panel.vectors(), (r, v) -> Value.zero(vector));
          List<Value> rows =
              IntStream.range(0, height)
                  .mapToObj(r -> scratch(inputs(point, row.plus(r))))
                  .toList();
          tile.accumulate(rows, shape.run(), Dim.ONE, weights, prefetcher);
          tile.store((r, v) -> scratch(sums(point, row.plus(r), Dim.of(v))));
        });
  }

  private void finish(Panel panel, List<Dim> place, Dim row) {
    int vectors = panel.vectors();
    Value outputs = code.array(vector, (int) Dim.product(plan.patch()).value() * vectors);
    BiFunction<Dim, Dim, Value> slot =
        (output, v) ->
            frame.address(outputs, Scalar.F32, output.times(vectors).plus(v).times(vector.lanes()));
    Code.Variable total = code.variable(Value.zero(vector));
    frame.loop(
        Dim.of(vectors),
        v -> {
          IntFunction<Value> sum = point -> code.load(vector, scratch(sums(Dim.of(point), row, v)));
          List<Real> values = transform(0, 0, sum, MinimalFilter::transformSums);
          for (int i = 0; i < values.size(); i++) {
            code.store(values.get(i).value(), slot.apply(Dim.of(i), v));
          }
          Value all = values.stream().reduce(Real::plus).orElseThrow().value();
          code.set(total, code.op("fadd", code.get(total), all));
        });
    code.when(PlainSums.isSpoiled(code, code.get(total)), () -> mend(panel, place, slot));
    forEachOutput(
        place,
        List.of(),
        image(panel, place),
        (output, scope) -> {
          for (int v = 0; v < vectors; v++) {
            epilogue.store(
                frame,
                code.load(vector, slot.apply(output, Dim.of(v))),
                panel.along(frame, scope, columnAxis, v));
          }
        });
  }

  private Scope image(Panel panel, List<Dim> place) {
    return new Scope().at(groupAxis, panel.batch()).at(rowAxes.get(0), place.get(0));
  }

  /** Replaces the vectors of a patch's outputs that are not finite by plain sums. */
  private void mend(Panel panel, List<Dim> place, BiFunction<Dim, Dim, Value> slot) {
    forEachOutput(
        place,
        List.of(),
        image(panel, place),
        (output, scope) ->
            frame.loop(
                Dim.of(panel.vectors()),
                v -> {
                  List<Dim> row =
                      rowAxes.stream().map(axis -> scope.resolve(axis.index())).toList();
                  Dim column = panel.firstColumn().plus(v.times(vector.lanes()));
                  Value address = slot.apply(output, v);
                  code.when(
                      PlainSums.isSpoiled(code, code.load(vector, address)),
                      () ->
                          code.store(
                              plain.at(frame, lowering, panel.batch(), row, column), address));
                }));
  }

  /**
   * Loops over a patch's outputs, and skips those past the result's edge. The body is given each
   * output's row-major number in the patch.
   */
  private void forEachOutput(
      List<Dim> place, List<Dim> within, Scope scope, BiConsumer<Dim, Scope> body) {
    int axis = 1 + within.size();
    if (axis == place.size()) {
      body.accept(Indices.flatten(within, plan.patch()), scope);
      return;
    }
    MinimalFilter filter = plan.axes().get(axis - 1);
    Dim size = Dim.of(filter.outputs());
    Dim first = filter.firstOutput(place.get(axis));
    int spacing = filter.spacing();
    Element.Axis result = rowAxes.get(axis);
    frame.loop(
        result.extent().mod(size.times(spacing)).is(0)
            ? size
            : size.min(result.extent().minus(first).ceilDiv(spacing)),
        i ->
            forEachOutput(
                place,
                Indices.join(within, List.of(i)),
                scope.at(result, first.plus(i.times(spacing))),
                body));
  }

  /**
   * Applies a separable transform along {@code axis} and all later axes.
   *
   * @param part the row-major position in the patch on the earlier axes
   */
  private List<Real> transform(
      int axis,
      int part,
      IntFunction<Value> load,
      BiFunction<MinimalFilter, List<Real>, List<Real>> along) {
    if (axis == plan.axes().size()) {
      return List.of(new Real(code, load.apply(part)));
    }
    MinimalFilter filter = plan.axes().get(axis);
    List<List<Real>> inner =
        IntStream.range(0, filter.points())
            .mapToObj(i -> transform(axis + 1, part * filter.points() + i, load, along))
            .toList();
    List<List<Real>> lines =
        transposed(inner).stream().map(line -> along.apply(filter, line)).toList();
    return transposed(lines).stream().flatMap(List::stream).toList();
  }

  private static List<List<Real>> transposed(List<List<Real>> rows) {
    return IntStream.range(0, rows.get(0).size())
        .mapToObj(i -> rows.stream().map(row -> row.get(i)).toList())
        .toList();
  }

  /** A patch's image, and its number along each axis. */
  private List<Dim> place(Dim patch) {
    return Indices.unflatten(patch, plan.patches()).stream().map(frame::fix).toList();
  }

  private Dim inputs(Dim point, Dim row) {
    return point.times(scratch.inputsOfPoint()).plus(row.plus(1).times(scratch.run()));
  }

  private Dim sums(Dim point, Dim row, Dim v) {
    return point
        .times(scratch.sumsOfPoint())
        .plus(row.times(tiling.vectors()).plus(v).times(vector.lanes()))
        .plus(scratch.sums());
  }

  private Value scratch(Dim offset) {
    return frame.address(frame.scratch(), Scalar.F32, offset);
  }
}
