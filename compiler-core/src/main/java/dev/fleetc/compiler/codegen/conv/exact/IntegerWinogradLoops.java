package dev.fleetc.compiler.codegen.conv.exact;

import com.google.common.collect.Lists;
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
import dev.fleetc.compiler.codegen.matmul.Prefetcher;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.size.Dim;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * The code of an {@link IntegerWinogradKernel}. It transforms a block of patches, and then for each
 * panel of columns multiplies at each point and transforms the sums back.
 */
final class IntegerWinogradLoops {
  private static final int UNROLLED_STEPS = 4;

  /**
   * Where the parts of a task's scratch memory start. A pixel of padding is at 0.
   *
   * @param pointBytes from one point's inputs to the next one's
   */
  record Scratch(long inputs, long pointBytes, long sums, long end) {
    static Scratch of(IntegerWinogradKernel plan) {
      long inputs = lines(plan.channels()) * Prefetcher.CACHE_LINE;
      // An odd number of lines spreads the points over the cache's sets.
      long point = (lines(2L * plan.blockPatches() * plan.channels()) | 1) * Prefetcher.CACHE_LINE;
      long sums = inputs + plan.filter().points() * point;
      return new Scratch(
          inputs,
          point,
          sums,
          sums + 4L * plan.filter().points() * plan.blockPatches() * plan.panelColumns());
    }

    private static long lines(long bytes) {
      return (bytes + Prefetcher.CACHE_LINE - 1) / Prefetcher.CACHE_LINE;
    }
  }

  private final Frame frame;
  private final Code code;
  private final IntegerWinogradKernel plan;
  private final IntegerFilter filter;
  private final Contraction shape;
  private final Scratch scratch;
  private final Lowering lowering = new Lowering();
  private final List<Element.Axis> axes;
  private final Epilogue epilogue;
  private final Value zeroPoint;
  private final Shape sums;

  /** For each patch of the block, the image, line and pixel of its first result. */
  private final Value corners;

  IntegerWinogradLoops(Frame frame, IntegerWinogradKernel plan) {
    this.frame = frame;
    this.code = frame.code();
    this.plan = plan;
    filter = plan.filter();
    shape = plan.shape();
    scratch = Scratch.of(plan);
    axes = shape.node().dims().stream().map(lowering::axis).toList();
    epilogue =
        new Epilogue(lowering, plan.function(), axes.stream().map(Element.Axis::index).toList());
    zeroPoint =
        new ElementEmitter(frame)
            .value(lowering.at(shape.node().operand(2), List.of()), new Scope());
    sums = Scalar.I32.lanes(frame.vectors().lanes());
    corners = code.array(Scalar.I64.lanes(1), 3 * plan.blockPatches());
  }

  void emit() {
    int bytes = frame.vectors().bytes();
    frame.loop(
        Frame.Range.upTo(Dim.of(plan.channels())),
        bytes,
        at -> code.store(code.splat(zeroPoint, bytes), scratch(at)));
    Dim all = Dim.product(plan.patches());
    Frame.Range tiles = frame.share(all.ceilDiv(plan.tileRows()));
    Dim end = frame.fix(tiles.to().times(plan.tileRows()).min(all));
    frame.loop(
        new Frame.Range(tiles.from().times(plan.tileRows()), end),
        plan.blockPatches(),
        first -> {
          Dim count = frame.fix(end.minus(first).min(Dim.of(plan.blockPatches())));
          frame.loop(count, patch -> transformInputs(patch, frame.fix(first.plus(patch))));
          frame.loop(Dim.of(plan.panels()), panel -> panel(panel, count));
        });
  }

  /**
   * Transforms one patch into its place in the block.
   *
   * @param number its position among all patches
   */
  private void transformInputs(Dim patch, Dim number) {
    List<Dim> place = Indices.unflatten(number, plan.patches()).stream().map(frame::fix).toList();
    List<Dim> corner =
        List.of(
            place.get(0), place.get(1).times(filter.outputs), place.get(2).times(filter.outputs));
    Builder.axes(3).forEach(i -> code.store(frame.value(corner.get(i)), corner(patch, i)));
    List<Value> pixels =
        IntStream.range(0, filter.points()).mapToObj(i -> pixel(corner, i)).toList();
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
          List<Value> points = new ArrayList<>(alongBothAxes(inputs, x -> filter.forward(code, x)));
          // The zero point cancels at every point but one.
          Value gain = Value.integer(Scalar.I16, (long) filter.gain * filter.gain);
          Value offset = code.op("mul", code.cast("zext", zeroPoint, Scalar.I16), gain);
          points.set(filter.side() + 1, code.op("sub", points.get(filter.side() + 1), offset));
          for (int i = 0; i < filter.points(); i++) {
            memory.write(points.get(i), input(Dim.of(i), patch, channel), along, lanes);
          }
        });
  }

  /** The address of one of a patch's input pixels, or of the padding. */
  private Value pixel(List<Dim> corner, int point) {
    List<Dim> taps = Dim.list(point / filter.side(), point % filter.side());
    List<Dim> index = shape.inputIndex(List.of(Dim.ZERO), corner, taps, Dim.ZERO);
    Element.Load load = (Element.Load) lowering.at(shape.input(), index).form();
    return code.select(
        frame.holds(Lowering.inside(index, shape.input(), List.of(1, 2)), Lanes.ONE),
        frame.address(frame.tensor(load.parameter()), Scalar.I8, load.offset()),
        frame.scratch());
  }

  private void panel(Dim panel, Dim patches) {
    // A last tile may reach past the patches. Nothing reads its further sums.
    frame.loop(
        Dim.of(filter.points()),
        point ->
            frame.loop(
                Frame.Range.upTo(patches), plan.tileRows(), patch -> tile(panel, point, patch)));
    Dim firstVector = panel.times(plan.tileVectors());
    Dim endVector = firstVector.plus(plan.tileVectors());
    frame.vectorLoop(
        shape.columns(),
        sums.lanes(),
        new Frame.Range(firstVector, endVector.min(shape.columns().ceilDiv(sums.lanes()))),
        (column, lanes) -> {
          Scope scope = new Scope().along(axes.get(3), column, lanes);
          Dim inPanel = column.minus(panel.times(plan.panelColumns()));
          frame.loop(patches, patch -> transformSums(scope, patch, inPanel));
        });
  }

  private void tile(Dim panel, Dim point, Dim patch) {
    int vectors = plan.tileVectors();
    List<Code.Variable> totals =
        Stream.generate(() -> code.variable(Value.zero(sums)))
            .limit((long) plan.tileRows() * vectors)
            .toList();
    int steps = plan.channels() / 2;
    int unrolled = steps % UNROLLED_STEPS == 0 ? UNROLLED_STEPS : 1;
    Dim firstStep = panel.times(filter.points()).plus(point).times(steps);
    Value weights =
        frame.address(
            frame.tensor(shape.weights()), Scalar.I32, firstStep.times(plan.panelColumns()));
    Value inputs = input(point, patch, Dim.ZERO);
    frame.loop(
        Frame.Range.upTo(Dim.of(steps)),
        unrolled,
        k -> IntStream.range(0, unrolled).forEach(i -> step(totals, inputs, weights, k.plus(i))));
    for (int i = 0; i < totals.size(); i++) {
      Dim column = Dim.of((long) (i % vectors) * sums.lanes());
      code.store(code.get(totals.get(i)), sum(point, patch.plus(i / vectors), column));
    }
  }

  /** Adds the products of a pair of channels. */
  private void step(List<Code.Variable> totals, Value inputs, Value weights, Dim pair) {
    Shape pairs = Scalar.I16.lanes(2 * sums.lanes());
    List<Value> columns =
        IntStream.range(0, plan.tileVectors())
            .mapToObj(v -> pair.times(plan.tileVectors()).plus(v).times(sums.lanes()))
            .map(offset -> code.load(pairs, frame.address(weights, Scalar.I32, offset)))
            .toList();
    Dim offset = pair;
    for (List<Code.Variable> row : Lists.partition(totals, columns.size())) {
      Value both = code.load(Scalar.I32.lanes(1), frame.address(inputs, Scalar.I32, offset));
      Value x = code.reinterpret(code.splat(both, sums.lanes()), Scalar.I16);
      for (int v = 0; v < row.size(); v++) {
        Code.Variable total = row.get(v);
        code.set(total, plan.multiplyAdd().accumulate(code, code.get(total), x, columns.get(v)));
      }
      code.fence(frame.vectors().registerClass(), row.stream().map(code::get).toList());
      offset = offset.plus(plan.channels() / 2);
    }
  }

  private void transformSums(Scope scope, Dim patch, Dim column) {
    List<Value> points =
        IntStream.range(0, filter.points())
            .mapToObj(i -> code.load(sums, sum(Dim.of(i), patch, column)))
            .toList();
    List<Value> results =
        alongBothAxes(points, x -> filter.backward(code, x)).stream()
            .map(x -> filter.unscaled(code, x))
            .toList();
    List<Dim> corner =
        Builder.axes(3).stream()
            .map(i -> frame.bind(code.load(Scalar.I64.lanes(1), corner(patch, i))))
            .toList();
    List<Scope> scopes = new ArrayList<>();
    for (int i = 0; i < results.size(); i++) {
      scopes.add(
          scope
              .at(axes.get(0), corner.get(0))
              .at(axes.get(1), within(corner.get(1), i / filter.outputs, axes.get(1).extent()))
              .at(axes.get(2), within(corner.get(2), i % filter.outputs, axes.get(2).extent())));
    }
    // A result past an edge lands on the last one inside, which is therefore stored after it.
    epilogue.store(frame, Lists.reverse(results), Lists.reverse(scopes));
  }

  private Dim within(Dim first, int further, Dim size) {
    return further == 0 || size.mod(Dim.of(filter.outputs)).is(0)
        ? first.plus(further)
        : frame.fix(first.plus(further).min(size.plus(-1)));
  }

  /** Transforms each line of a square, and then each column. Both squares lie line by line. */
  private List<Value> alongBothAxes(List<Value> square, UnaryOperator<List<Value>> line) {
    List<List<Value>> lines = Lists.partition(square, filter.side()).stream().map(line).toList();
    List<List<Value>> columns = transposed(lines).stream().map(line).toList();
    return transposed(columns).stream().flatMap(List::stream).toList();
  }

  private static List<List<Value>> transposed(List<List<Value>> lines) {
    return IntStream.range(0, lines.get(0).size())
        .mapToObj(x -> lines.stream().map(line -> line.get(x)).toList())
        .toList();
  }

  private Value corner(Dim patch, int axis) {
    return frame.address(corners, Scalar.I64, patch.times(3).plus(axis));
  }

  private Value input(Dim point, Dim patch, Dim channel) {
    Dim inPoint = patch.times(plan.channels()).plus(channel).times(2);
    return scratch(point.times(scratch.pointBytes()).plus(inPoint).plus(scratch.inputs()));
  }

  private Value sum(Dim point, Dim patch, Dim column) {
    Dim slot = point.times(plan.blockPatches()).plus(patch).times(plan.panelColumns()).plus(column);
    return scratch(slot.times(4).plus(scratch.sums()));
  }

  private Value scratch(Dim offset) {
    return frame.address(frame.scratch(), Scalar.I8, offset);
  }
}
