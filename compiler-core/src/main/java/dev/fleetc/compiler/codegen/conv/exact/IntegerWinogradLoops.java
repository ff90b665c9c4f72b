package dev.fleetc.compiler.codegen.conv.exact;

import com.google.common.collect.Lists;
import com.google.common.collect.Streams;
import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.codegen.element.Element;
import dev.fleetc.compiler.codegen.element.ElementEmitter;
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
import java.util.stream.IntStream;

/**
 * The code of an {@link IntegerWinogradKernel}. It transforms a block of patches, and then for each
 * panel of columns and slab of the depth multiplies at each point and transforms the sums back.
 */
final class IntegerWinogradLoops {
  /**
   * Where the parts of a task's scratch memory start. A pixel of padding is at 0.
   *
   * @param rows the most patches in a block
   * @param run from one patch's inputs to the next one's
   * @param totals the results of the earlier slabs
   */
  record Scratch(
      int rows,
      long run,
      long inputs,
      long inputsOfPoint,
      long sums,
      long sumsOfPoint,
      long totals,
      long weights,
      long end) {
    static Scratch of(IntegerWinogradPlan plan, Tiling tiling) {
      long tiles = tiling.allRows().ceilDiv(tiling.rows()).bounds().max();
      int rows = (int) Math.min(tiles, plan.blockTiles()) * tiling.rows();
      long run = Prefetcher.oddLines(2L * plan.depth());
      long inputs = Prefetcher.oddLines(plan.channels());
      long inputsOfPoint = Prefetcher.oddLines(rows * run);
      long sums = inputs + plan.points() * inputsOfPoint;
      long sumsOfPoint = Prefetcher.oddLines(4L * rows * tiling.panelColumns());
      long totals = sums + plan.points() * sumsOfPoint;
      long weights =
          totals + (plan.slabs() > 1 ? plan.all(IntegerFilter::outputs) * sumsOfPoint : 0);
      long end = weights + plan.points() * new PointWeights(plan, tiling).pointBytes();
      return new Scratch(rows, run, inputs, inputsOfPoint, sums, sumsOfPoint, totals, weights, end);
    }
  }

  private final Frame frame;
  private final Code code;
  private final IntegerWinogradPlan plan;
  private final Tiling tiling;
  private final Contraction shape;
  private final Scratch scratch;
  private final Lowering lowering = new Lowering();
  private final Element.Axis groupAxis;
  private final List<Element.Axis> rowAxes;
  private final Element.Axis columnAxis;
  private final Epilogue epilogue;
  private final Value zeroPoint;
  private final Shape sums;

  /** For each patch of the block, the image and position of its first result. */
  private final Value corners;

  IntegerWinogradLoops(Frame frame, Function function, IntegerWinogradPlan plan, Tiling tiling) {
    this.frame = frame;
    this.code = frame.code();
    this.plan = plan;
    this.tiling = tiling;
    shape = plan.shape();
    scratch = Scratch.of(plan, tiling);
    groupAxis = lowering.axis(Dim.of(plan.groups()));
    rowAxes = shape.rowSizes().stream().map(lowering::axis).toList();
    columnAxis = lowering.axis(shape.columns());
    List<Dim> row = Lists.transform(rowAxes, Element.Axis::index);
    epilogue =
        new Epilogue(
            lowering,
            function,
            shape.resultIndex(List.of(groupAxis.index()), row, columnAxis.index()));
    zeroPoint =
        new ElementEmitter(frame)
            .value(lowering.at(shape.node().operand(2), List.of()), new Scope());
    sums = Scalar.I32.lanes(tiling.lanes());
    corners = code.array(Scalar.I64.lanes(1), rowAxes.size() * scratch.rows());
  }

  void emit() {
    int bytes = frame.vectors().bytes();
    frame.loop(
        Frame.Range.upTo(Dim.of(plan.channels())),
        bytes,
        at -> code.store(code.splat(zeroPoint, bytes), scratch(at)));
    new RowBlocks(frame, tiling, scratch.rows())
        .forEach(
            groupAxis.extent(),
            (group, block, panels) -> {
              frame.loop(block, 1, patch -> place(group, patch, patch.minus(block.from())));
              Frame.Range rows = Frame.Range.upTo(frame.fix(block.to().minus(block.from())));
              Panel.forEach(
                  frame,
                  tiling,
                  group,
                  rows,
                  panels,
                  panel -> frame.loop(Dim.of(plan.slabs()), slab -> slab(panel, slab)));
            });
  }

  /** Makes a patch a row of the block. */
  private void place(Dim group, Dim patch, Dim row) {
    List<Dim> corner = new ArrayList<>();
    for (Dim number : Indices.unflatten(patch, plan.patches())) {
      int axis = corner.size();
      Dim fixed = frame.fix(number);
      corner.add(axis == 0 ? fixed : frame.fix(plan.axes().get(axis - 1).firstOutput(fixed)));
      code.store(frame.value(corner.get(axis)), corner(row, axis));
    }
    frame.loop(
        Dim.of(plan.all(IntegerFilter::segments)),
        segment -> {
          List<Dim> segments =
              Indices.unflatten(segment, plan.each(IntegerFilter::segments)).stream()
                  .map(frame::fix)
                  .toList();
          List<Value> pixels =
              IntStream.range(0, plan.points())
                  .mapToObj(point -> pixel(group, corner, segments, point))
                  .toList();
          transformInputs(pixels, row, segment.times(plan.channels()));
        });
  }

  /** The address of one of a segment's input pixels, or of the padding. */
  private Value pixel(Dim group, List<Dim> corner, List<Dim> segments, int number) {
    int[] within = plan.split(number, IntegerFilter::points);
    List<Dim> taps =
        IntStream.range(0, within.length)
            .mapToObj(i -> segments.get(i).times(plan.axes().get(i).taps()).plus(within[i]))
            .toList();
    List<Dim> index = shape.inputIndex(List.of(group), corner, taps, Dim.ZERO);
    Element.Load load = (Element.Load) lowering.at(shape.input(), index).form();
    List<Integer> spatial = Builder.axes(corner.size()).subList(1, corner.size());
    return code.select(
        frame.holds(Lowering.inside(index, shape.input(), spatial), Lanes.ONE),
        frame.address(frame.tensor(load.parameter()), Scalar.I8, load.offset()),
        frame.scratch());
  }

  private void transformInputs(List<Value> pixels, Dim row, Dim first) {
    // The zero point cancels at every point but one.
    long unit =
        Indices.flatten(
                plan.each(axis -> axis.interpolation().unitPoint()),
                plan.each(IntegerFilter::points))
            .value();
    Value offset =
        Interpolation.times(
            code,
            code.cast("zext", zeroPoint, Scalar.I16),
            plan.all(axis -> axis.interpolation().gain));
    frame.vectorLoop(
        Dim.of(plan.channels()),
        2 * sums.lanes(),
        (channel, lanes) -> {
          Memory memory = new Memory(frame);
          Dim along = Dim.of(Lanes.LANE);
          List<Value> inputs =
              pixels.stream()
                  .map(pixel -> memory.readBack(pixel, Scalar.I8, channel.plus(along), lanes))
                  .map(x -> code.cast("zext", x, Scalar.I16))
                  .toList();
          List<Value> points =
              plan.transform(
                  inputs,
                  IntegerFilter::points,
                  (axis, line) -> axis.interpolation().transformInputs(code, line));
          for (int i = 0; i < points.size(); i++) {
            Value point = i == unit ? code.op("sub", points.get(i), offset) : points.get(i);
            memory.write(point, input(Dim.of(i), row, first.plus(channel)), along, lanes);
          }
        });
  }

  private void slab(Panel panel, Dim slab) {
    PointWeights.Addresses weights =
        new PointWeights(plan, tiling)
            .prepare(frame, panel, slab, scratch(Dim.of(scratch.weights())));
    frame.loop(Dim.of(plan.points()), point -> multiply(panel, slab, point, weights.at(point)));
    frame.vectorLoop(
        panel.columns(),
        sums.lanes(),
        (column, lanes) -> {
          Scope scope =
              new Scope()
                  .at(groupAxis, panel.batch())
                  .along(columnAxis, panel.firstColumn().plus(column), lanes);
          frame.loop(panel.block(), 1, row -> transformSums(scope, slab, row, column));
        });
  }

  private void multiply(Panel panel, Dim slab, Dim point, Value weights) {
    panel.forEachTile(
        frame,
        tiling.heights(),
        (row, height) -> {
          RegisterTile tile =
              new RegisterTile(frame, tiling, height, panel.vectors(), (r, v) -> Value.zero(sums));
          List<Value> rows =
              IntStream.range(0, height)
                  .mapToObj(r -> input(point, row.plus(r), slab.times(tiling.run())))
                  .toList();
          tile.accumulate(rows, tiling.run(), Dim.ONE, weights, steps -> {});
          tile.store(
              (r, v) -> sum(scratch.sums(), point, row.plus(r), Dim.of((long) v * sums.lanes())));
        });
  }

  private void transformSums(Scope scope, Dim slab, Dim row, Dim column) {
    List<Value> points =
        IntStream.range(0, plan.points())
            .mapToObj(i -> code.load(sums, sum(scratch.sums(), Dim.of(i), row, column)))
            .toList();
    List<Code.Variable> results =
        plan
            .transform(
                points,
                IntegerFilter::points,
                (axis, line) -> axis.interpolation().transformSums(code, line, axis.outputs()))
            .stream()
            .map(x -> code.variable(plan.unscaled(code, x)))
            .toList();
    List<Value> totals =
        IntStream.range(0, results.size())
            .mapToObj(i -> sum(scratch.totals(), Dim.of(i), row, column))
            .toList();
    frame.when(
        List.of(slab.plus(-1)),
        () ->
            Streams.forEachPair(
                results.stream(),
                totals.stream(),
                (result, total) ->
                    code.set(result, code.op("add", code.get(result), code.load(sums, total)))));
    List<Value> values = results.stream().map(code::get).toList();
    frame.branch(
        List.of(slab.plus(1L - plan.slabs())),
        () -> finish(scope, row, values),
        () -> Streams.forEachPair(values.stream(), totals.stream(), code::store));
  }

  private void finish(Scope scope, Dim row, List<Value> results) {
    List<Dim> corner =
        Builder.axes(rowAxes.size()).stream()
            .map(i -> frame.bind(code.load(Scalar.I64.lanes(1), corner(row, i))))
            .toList();
    List<Scope> scopes = List.of(scope.at(rowAxes.get(0), corner.get(0)));
    List<Dim> inside = new ArrayList<>();
    for (int i = 1; i < rowAxes.size(); i++) {
      Element.Axis axis = rowAxes.get(i);
      IntegerFilter filter = plan.axes().get(i - 1);
      Dim first = corner.get(i);
      if (filter.spacing() > 1) {
        inside.add(axis.extent().minus(first).plus(-1));
      }
      List<Dim> positions = positions(filter, first, axis.extent());
      scopes =
          scopes.stream()
              .flatMap(outer -> positions.stream().map(at -> outer.at(axis, at)))
              .toList();
    }
    List<Scope> backwards = Lists.reverse(scopes);
    // A result past an edge lands on the last one inside, which is therefore stored after it.
    frame.when(inside, () -> epilogue.store(frame, Lists.reverse(results), backwards));
  }

  /** Where a patch's results go along an axis of this size. */
  private List<Dim> positions(IntegerFilter filter, Dim first, Dim size) {
    int spacing = filter.spacing();
    boolean whole = size.mod(Dim.of((long) filter.outputs() * spacing)).is(0);
    Dim last = size.plus(-1).minus(first).floorDiv(spacing);
    return IntStream.range(0, filter.outputs())
        .mapToObj(i -> whole || i == 0 ? Dim.of(i) : frame.fix(last.min(Dim.of(i))))
        .map(i -> first.plus(i.times(spacing)))
        .toList();
  }

  private Value corner(Dim row, int axis) {
    return frame.address(corners, Scalar.I64, row.times(rowAxes.size()).plus(axis));
  }

  private Value input(Dim point, Dim row, Dim k) {
    Dim inPoint = row.times(scratch.run()).plus(k.times(2));
    return scratch(point.times(scratch.inputsOfPoint()).plus(inPoint).plus(scratch.inputs()));
  }

  /** An address among the sums or the totals, by a patch's point or output. */
  private Value sum(long start, Dim number, Dim row, Dim column) {
    Dim inPoint = row.times(tiling.panelColumns()).plus(column).times(Integer.BYTES);
    return scratch(number.times(scratch.sumsOfPoint()).plus(inPoint).plus(start));
  }

  private Value scratch(Dim offset) {
    return frame.address(frame.scratch(), Scalar.I8, offset);
  }
}
