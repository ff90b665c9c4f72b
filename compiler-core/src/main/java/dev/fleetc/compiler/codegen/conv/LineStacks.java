package dev.fleetc.compiler.codegen.conv;

import com.google.common.collect.Lists;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Memory;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Lanes;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Window;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.target.ByteTriples;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.IntStream;

/** Copies lines of an image, with their padding, into the stacks of a {@link StackedLayout}. */
final class LineStacks {
  /** Processors interleave within blocks of this many bytes. */
  private static final int BLOCK = 16;

  private final Frame frame;
  private final Code code;
  private final StackedLayout layout;
  private final ByteOrder byteOrder;
  private final Value zeroPoint;
  private final Node image;
  private final int bytes;

  LineStacks(Frame frame, StackedLayout layout, ByteOrder byteOrder, Value zeroPoint) {
    this.frame = frame;
    this.code = frame.code();
    this.layout = layout;
    this.byteOrder = byteOrder;
    this.zeroPoint = zeroPoint;
    image = layout.shape().input();
    bytes = layout.unit().bytes();
    frame.loop(
        Frame.Range.upTo(Dim.of(layout.lineBytes())),
        bytes,
        at ->
            code.store(
                code.splat(zeroPoint, bytes), frame.address(frame.scratch(), Scalar.I8, at)));
  }

  /** The address of a lane of a stack. */
  Value address(Dim stack, Dim lane) {
    long first = layout.stacksStart() / Integer.BYTES + bytes;
    Dim offset = stack.times(layout.stackLanes()).plus(lane).plus(first);
    return frame.address(frame.scratch(), Scalar.I32, offset);
  }

  /** Of stacks of two lines, the first line of one and the second of another. */
  Value blend(Value first, Value second) {
    int own = byteOrder.equals(ByteOrder.BIG_ENDIAN) ? 1 : 0;
    return code.shuffle(first, second, first.lanes(), i -> i % 2 == own ? i : first.lanes() + i);
  }

  /**
   * Stacks all that the given lines and pixels of one image of the result read, a slice at a time.
   *
   * @param body is given each slice's channels while the stacks hold them
   */
  void forEachSlice(Dim batch, Frame.Range lines, Frame.Range pixels, Consumer<Frame.Range> body) {
    Dim origin = layout.across().position(pixels.from(), Dim.ZERO);
    Dim columns = frame.fix(layout.columns(pixels.to().minus(pixels.from())));
    if (layout.isFolded()) {
      List<Value> sources = foldedSources(batch, lines.from(), origin, columns);
      forEachSlice(Dim.ONE, stack -> sources, Frame.Range.upTo(columns), body);
      return;
    }
    int slice = layout.sliceChannels();
    Dim left = frame.fix(Dim.ZERO.minus(origin).max(Dim.ZERO).min(columns));
    Dim right = frame.fix(image.dim(2).minus(origin).min(columns).max(left));
    Dim firstColumn = frame.fix(origin.max(Dim.ZERO));
    Dim height = lines.to().minus(lines.from());
    Dim stacks = frame.fix(layout.stacks(height)).min(Dim.of(layout.groupStacks()));
    // Padding is written in whole vectors, so it comes first.
    frame.loop(
        stacks,
        stack -> {
          pad(stack, new Frame.Range(Dim.ZERO, left.times(slice)));
          pad(stack, new Frame.Range(right.times(slice), columns.times(slice)));
        });
    forEachSlice(
        stacks,
        stack -> sources(batch, lines, stack, firstColumn),
        new Frame.Range(left, right),
        body);
  }

  /** Fills these columns of so many stacks, from the lines that the function gives for each. */
  private void forEachSlice(
      Dim stacks,
      Function<Dim, List<Value>> lines,
      Frame.Range columns,
      Consumer<Frame.Range> body) {
    int channels = layout.channels();
    int slice = layout.sliceChannels();
    Dim count = columns.to().minus(columns.from());
    frame.loop(
        Frame.Range.upTo(Dim.of(channels)),
        slice,
        first -> {
          Frame.Range range =
              new Frame.Range(first, frame.fix(first.plus(slice).min(Dim.of(channels))));
          frame.loop(
              stacks,
              stack -> {
                List<Value> sources = lines.apply(stack);
                Value target = address(stack, columns.from().times(slice));
                if (slice == channels) {
                  copyAll(sources, target, count.times(channels));
                } else {
                  copySlice(sources, target, count, range);
                }
              });
          body.accept(range);
        });
  }

  /** Where each line of a stack starts: in the image, or at the line of padding. */
  private List<Value> sources(Dim batch, Frame.Range lines, Dim stack, Dim firstColumn) {
    Dim needed = layout.inputLines(lines.to().minus(lines.from()));
    long most = layout.inputLines(Dim.of(layout.groupLines())).value();
    List<Value> sources = new ArrayList<>();
    for (int i = 0; i < Math.min(most, layout.depth()); i++) {
      Dim tap = stack.times(layout.stackStep()).plus(i);
      Dim y = layout.down().position(lines.from(), tap);
      Dim pixel = batch.times(image.dim(1)).plus(y).times(image.dim(2)).plus(firstColumn);
      List<Dim> inside = List.of(y, image.dim(1).minus(y).plus(-1), needed.minus(tap).plus(-1));
      sources.add(sourceOrPadding(inside, pixel));
    }
    return sources;
  }

  /**
   * Copies the columns of a folded window with their padding, and gives each line's start there.
   */
  private List<Value> foldedSources(Dim batch, Dim line, Dim origin, Dim columns) {
    List<Window> windows = layout.shape().windows();
    Dim y = windows.size() == 1 ? Dim.ZERO : windows.get(0).position(line, Dim.ZERO);
    Dim height = StackedLayout.height(image);
    Dim width = image.dim(-2);
    int channels = layout.channels();
    Value copy = code.address(frame.scratch(), Scalar.I8, layout.lineBytes());
    Memory memory = new Memory(frame);
    frame.loop(
        columns.plus(layout.foldedColumns()),
        column -> {
          Dim x = origin.plus(column);
          Dim pixel = batch.times(height).plus(y).times(width).plus(x);
          List<Dim> inside = List.of(y, height.minus(y).plus(-1), x, width.minus(x).plus(-1));
          Value source = sourceOrPadding(inside, pixel);
          frame.vectorLoop(
              Dim.of(channels),
              bytes,
              (channel, lanes) -> {
                Dim along = channel.plus(Dim.of(Lanes.LANE));
                Value read = memory.readBack(source, Scalar.I8, along, lanes);
                memory.write(read, copy, column.times(channels).plus(along), lanes);
              });
        });
    return IntStream.range(0, layout.depth())
        .mapToObj(
            i -> code.address(copy, Scalar.I8, (long) i * layout.line().dilation() * channels))
        .toList();
  }

  private Value sourceOrPadding(List<Dim> inside, Dim pixel) {
    Value start = frame.address(frame.tensor(image), Scalar.I8, pixel.times(layout.channels()));
    return code.select(frame.holds(inside, Lanes.ONE), start, frame.scratch());
  }

  private void pad(Dim stack, Frame.Range lanes) {
    int width = layout.unit().lanes();
    Value ones = Value.integer(Scalar.I32, layout.depth() == 2 ? 0x00010001 : 0x01010101);
    Value lane = code.op("mul", code.cast("zext", shifted(zeroPoint), Scalar.I32), ones);
    frame.loop(lanes, width, at -> code.store(code.splat(lane, width), address(stack, at)));
  }

  /** The last vector overlaps its neighbour. Less than one vector goes byte by byte. */
  private void copyAll(List<Value> sources, Value stack, Dim count) {
    Dim last = count.plus(-bytes);
    frame.branch(
        List.of(last),
        () -> {
          frame.loop(Frame.Range.upTo(last), bytes, i -> copyVector(sources, i, stack, i));
          copyVector(sources, last, stack, last);
        },
        () ->
            frame.loop(
                count,
                i -> {
                  List<Value> lane = laneBytes(load(sources, i, 1));
                  for (int k = 0; k < lane.size(); k++) {
                    code.store(lane.get(k), frame.address(stack, Scalar.I8, i.times(4).plus(k)));
                  }
                }));
  }

  /**
   * The last vector ends at the last channel. If that makes it start before its slice, it spills
   * into lanes of the column before, which so narrow a slice does not use.
   */
  private void copySlice(List<Value> sources, Value stack, Dim columns, Frame.Range slice) {
    frame.loop(
        slice,
        bytes,
        next -> {
          Dim channel = frame.fix(next.min(Dim.of((long) layout.channels() - bytes)));
          frame.loop(
              columns,
              x ->
                  copyVector(
                      sources,
                      x.times(layout.channels()).plus(channel),
                      stack,
                      x.times(layout.sliceChannels()).plus(channel).minus(slice.from())));
        });
  }

  private void copyVector(List<Value> sources, Dim from, Value stack, Dim lane) {
    List<Value> parts = laneBytes(load(sources, from, bytes).stream().map(this::dealt).toList());
    Value first = frame.address(stack, Scalar.I32, lane);
    for (int v = 0; v < 4; v++) {
      Value even = interleave(parts.get(0), parts.get(2), v / 2);
      Value odd = interleave(parts.get(1), parts.get(3), v / 2);
      code.store(interleave(even, odd, v % 2), code.address(first, Scalar.I8, (long) v * bytes));
    }
  }

  private List<Value> load(List<Value> sources, Dim at, int count) {
    return sources.stream()
        .map(line -> shifted(code.load(Scalar.I8.lanes(count), frame.address(line, Scalar.I8, at))))
        .toList();
  }

  /** Takes the instructions' offset off once here, and not in each tile that reads the bytes. */
  private Value shifted(Value inputs) {
    return code.op("sub", inputs, Value.integer(Scalar.I8, layout.multiplyAdd().inputOffset()));
  }

  /** A lane's four bytes in their order in memory. The first line is the least significant. */
  private List<Value> laneBytes(List<Value> lines) {
    if (layout.hasTriples()) {
      return ByteTriples.INPUTS.stream().map(lines::get).toList();
    }
    Value zero = Value.zero(lines.get(0).shape());
    List<Value> lane = new ArrayList<>(Collections.nCopies(4, zero));
    for (int i = 0; i < lines.size(); i++) {
      lane.set(i * 4 / layout.depth(), lines.get(i));
    }
    return byteOrder.equals(ByteOrder.BIG_ENDIAN) ? Lists.reverse(lane) : lane;
  }

  /** Deals groups of four bytes out to the blocks, so that interleaving leaves them in order. */
  private Value dealt(Value line) {
    int blocks = bytes / BLOCK;
    Value groups = code.reinterpret(line, Scalar.I32);
    return code.reinterpret(
        code.shuffle(groups, groups.lanes(), i -> i % 4 * blocks + i / 4), Scalar.I8);
  }

  /** The bytes of one half of each block of two vectors, in turns. */
  private Value interleave(Value a, Value b, int half) {
    return code.shuffle(
        a, b, bytes, i -> i % 2 * bytes + i / BLOCK * BLOCK + half * BLOCK / 2 + i % BLOCK / 2);
  }
}
