package dev.fleetc.compiler.codegen.conv;

import com.google.common.collect.Iterables;
import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.codegen.element.Element;
import dev.fleetc.compiler.codegen.element.ElementEmitter;
import dev.fleetc.compiler.codegen.element.Lowering;
import dev.fleetc.compiler.codegen.element.Scope;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Shape;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.codegen.matmul.Epilogue;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Window;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.target.ByteTriples;
import dev.fleetc.compiler.target.Target;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.LongFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * The code of a depthwise convolution over {@link LineStacks}: over groups of lines, chunks of
 * pixels, slices, vectors of channels, and tiles. The stacks hold the padding, so no tile checks.
 */
final class StackedLoops {
  /** Up to this many, a window's stacks are written out, and their filter stays in registers. */
  private static final int UNROLLED_STACKS = 2;

  /**
   * One vector of channels.
   *
   * @param lane where it lies in a column of the stacks
   * @param initial the first value of its sums
   */
  private record Channels(Scope scope, Dim first, Dim lane, Value initial) {}

  /** The sums of a line of a tile, and the number of its packed filter's row for some stack. */
  private record Line(List<Code.Variable> totals, Dim filterRow) {}

  private final Frame frame;
  private final Code code;
  private final StackedLayout layout;
  private final Contraction shape;
  private final List<Element.Axis> axes;
  private final Epilogue epilogue;
  private final Value zeroPoint;
  private final LineStacks stacks;
  private final Shape sums;

  /** What a lane is to the instructions: four bytes as one number, or two numbers. */
  private final Shape operands;

  StackedLoops(Frame frame, Function function, Target target, StackedLayout layout) {
    this.frame = frame;
    this.code = frame.code();
    this.layout = layout;
    shape = layout.shape();
    Lowering lowering = new Lowering();
    axes = shape.node().dims().stream().map(lowering::axis).toList();
    epilogue =
        Epilogue.afterBias(lowering, function, axes.stream().map(Element.Axis::index).toList());
    zeroPoint =
        new ElementEmitter(frame)
            .value(lowering.at(shape.node().operand(2), List.of()), new Scope());
    stacks = new LineStacks(frame, layout, target.byteOrder(), zeroPoint);
    sums = Scalar.I32.lanes(layout.unit().lanes());
    operands = layout.depth() == 2 ? Scalar.I16.lanes(2 * sums.lanes()) : sums;
  }

  /** Computes a range of the lines of all images. */
  void emit(Frame.Range lines) {
    ImageLines.forEach(
        frame,
        lines,
        StackedLayout.height(shape.node()),
        (batch, range) ->
            frame.loop(
                range,
                layout.groupLines(),
                y ->
                    group(
                        batch,
                        new Frame.Range(
                            y, frame.fix(y.plus(layout.groupLines()).min(range.to()))))));
  }

  private void group(Dim batch, Frame.Range lines) {
    Dim width = shape.node().dim(-2);
    frame.loop(
        Frame.Range.upTo(width),
        layout.chunkPixels(),
        x -> {
          Frame.Range chunk =
              new Frame.Range(x, frame.fix(x.plus(layout.chunkPixels()).min(width)));
          stacks.forEachSlice(
              batch,
              lines,
              chunk,
              slice -> {
                int lanes = sums.lanes();
                Frame.Range vectors =
                    new Frame.Range(
                        frame.fix(slice.from().floorDiv(lanes)),
                        frame.fix(slice.to().ceilDiv(lanes)));
                frame.vectorLoop(
                    Dim.of(layout.channels()),
                    lanes,
                    vectors,
                    (channel, present) -> {
                      Scope scope =
                          new Scope()
                              .at(axes.get(0), batch)
                              .along(Iterables.getLast(axes), channel, present);
                      Dim lane = channel.minus(slice.from());
                      tiles(
                          new Channels(scope, channel, lane, initial(scope, channel)),
                          lines,
                          chunk);
                    });
              });
        });
  }

  /** The stacks keep the zero point, so the sums start at minus it times the filter's sum. */
  private Value initial(Scope scope, Dim channel) {
    Value offset =
        code.op(
            "sub",
            code.cast("zext", zeroPoint, Scalar.I32),
            Value.integer(Scalar.I32, layout.multiplyAdd().inputOffset()));
    Value negatedSum = weights(sums, channel, Dim.of(layout.steps() - 1L));
    return epilogue.plusBias(frame, code.op("mul", negatedSum, offset), scope);
  }

  /** Covers a chunk of a group's lines with tiles, for one vector of channels. */
  private void tiles(Channels channels, Frame.Range lines, Frame.Range chunk) {
    Dim count = frame.fix(lines.to().minus(lines.from())).min(Dim.of(layout.groupLines()));
    for (Pieces across : Pieces.covering(frame, chunk, layout.tilePixels(), shape.node().dim(-2))) {
      for (Pieces down :
          Pieces.covering(frame, Frame.Range.upTo(count), layout.tileLines(), count)) {
        Consumer<Dim> tilesOfLine =
            line ->
                frame.loop(
                    across.range(),
                    across.size(),
                    x -> {
                      List<Value> tile =
                          tile(channels, line, down.size(), x.minus(chunk.from()), across.size());
                      store(channels, lines.from().plus(line), x, across.size(), tile);
                    });
        across.ifAny(frame, () -> frame.loop(down.range(), down.size(), tilesOfLine));
      }
    }
  }

  private void store(Channels channels, Dim y, Dim x, int pixels, List<Value> tile) {
    List<Scope> scopes =
        IntStream.range(0, tile.size())
            .mapToObj(i -> pixel(channels.scope(), y.plus(i / pixels), x.plus(i % pixels)))
            .toList();
    epilogue.store(frame, tile, scopes);
  }

  private Scope pixel(Scope image, Dim y, Dim x) {
    Scope line = shape.windows().size() == 1 ? image : image.at(axes.get(1), y);
    return line.at(axes.get(axes.size() - 2), x);
  }

  /** The sums of a tile, line after line. Its line counts in its group, and x in its chunk. */
  private List<Value> tile(Channels channels, Dim line, int height, Dim x, int pixels) {
    Dim firstStack = frame.fix(line.times(layout.down().stride()).floorDiv(layout.stackStep()));
    Dim lane =
        x.times((long) layout.across().stride() * layout.sliceChannels()).plus(channels.lane());
    int count = layout.windowStacks();
    List<Code.Variable> upper =
        Stream.generate(() -> code.variable(channels.initial())).limit(pixels).toList();
    if (layout.sharesEnds()) {
      LongFunction<Value> first = columns(firstStack, lane);
      LongFunction<Value> last = columns(firstStack.plus(count - 1L), lane);
      add(
          channels,
          column -> stacks.blend(last.apply(column), first.apply(column)),
          List.of(new Line(upper, Dim.of(count - 1L))));
    }
    List<List<Code.Variable>> totals = new ArrayList<>(List.of(upper));
    if (height == 2) {
      totals.add(upper.stream().map(total -> code.variable(code.get(total))).toList());
    }
    if (layout.sharesEnds()) {
      // The upper line has yet to read all stacks but the last, and the lower all but the first.
      for (int y : Builder.axes(height)) {
        frame.unroll(
            Dim.of(count - 1L),
            UNROLLED_STACKS,
            i ->
                add(
                    channels,
                    columns(firstStack.plus(i).plus(y), lane),
                    List.of(new Line(totals.get(y), i.plus(y * (count + 1L))))));
      }
    } else {
      Dim filter =
          layout.filters() == layout.tileLines()
              ? Dim.ZERO
              : frame.fix(line.mod(Dim.of(layout.filters())));
      frame.unroll(
          Dim.of(count),
          UNROLLED_STACKS,
          i ->
              add(
                  channels,
                  columns(firstStack.plus(i), lane),
                  IntStream.range(0, height)
                      .mapToObj(y -> new Line(totals.get(y), filter.plus(y).times(count).plus(i)))
                      .toList()));
    }
    return totals.stream().flatMap(List::stream).map(code::get).toList();
  }

  /** Loads a stack's columns by their numbers, from this lane on. */
  private LongFunction<Value> columns(Dim stack, Dim lane) {
    Value start = stacks.address(stack, lane);
    return column ->
        code.load(operands, code.address(start, Scalar.I32, column * layout.sliceChannels()));
  }

  /** Adds the products of one stack, whose columns are each loaded once. */
  private void add(Channels channels, LongFunction<Value> stack, List<Line> lines) {
    Window across = layout.across();
    Map<Long, Value> columns = new HashMap<>();
    int pixels = lines.get(0).totals().size();
    // A long window goes tap by tap, so that few columns and weights are in registers at once.
    boolean byTaps = across.size() > layout.unit().registers() / 2;
    for (int i = 0; i < pixels * across.size(); i++) {
      int p = byTaps ? i % pixels : i / across.size();
      int tap = byTaps ? i / pixels : i % across.size();
      Value inputs =
          columns.computeIfAbsent(
              (long) p * across.stride() + (long) tap * across.dilation(), stack::apply);
      for (Line line : lines) {
        Dim step = line.filterRow().times(across.size()).plus(tap).times(layout.tapVectors());
        Code.Variable total = line.totals().get(p);
        code.set(total, accumulate(code.get(total), inputs, channels.first(), step));
      }
      if (byTaps && p == pixels - 1) {
        fence(lines.get(0));
      }
    }
    if (layout.sharesEnds()) {
      fence(lines.get(0));
    }
  }

  /** Else LLVM would interleave all of a tile's passes, and spill. */
  private void fence(Line line) {
    code.fence(layout.unit().registerClass(), line.totals().stream().map(code::get).toList());
  }

  private Value accumulate(Value total, Value inputs, Dim channel, Dim step) {
    Value filter = weights(operands, channel, step);
    return layout.hasTriples()
        ? ByteTriples.accumulate(
            code,
            layout.multiplyAdd(),
            total,
            inputs,
            filter,
            weights(operands, channel, step.plus(1)))
        : layout.multiplyAdd().accumulateShifted(code, total, inputs, filter);
  }

  private Value weights(Shape vector, Dim channel, Dim step) {
    Dim offset = channel.times(layout.steps()).plus(step.times(sums.lanes()));
    return code.read(vector, frame.address(frame.tensor(shape.weights()), Scalar.I32, offset));
  }
}
