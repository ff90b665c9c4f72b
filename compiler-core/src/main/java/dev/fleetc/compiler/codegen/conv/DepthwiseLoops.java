package dev.fleetc.compiler.codegen.conv;

import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
import com.google.common.primitives.Ints;
import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.codegen.element.Element;
import dev.fleetc.compiler.codegen.element.ElementEmitter;
import dev.fleetc.compiler.codegen.element.Lowering;
import dev.fleetc.compiler.codegen.element.Scope;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Indices;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Lanes;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Shape;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.codegen.matmul.Epilogue;
import dev.fleetc.compiler.codegen.matmul.Prefetcher;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Window;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.target.MultiplyAdd;
import dev.fleetc.compiler.target.Target;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * A depthwise convolution's code: over lines, tiles, vectors of channels, and the window's lines.
 */
final class DepthwiseLoops {
  private static final int MOST_PIXELS = 8;

  /** A longer line of the window is a loop over segments, whose weights stay in registers. */
  private static final int MOST_TAPS = 8;

  /** For inputs on their way to the sums. */
  private static final int SPARE_REGISTERS = 5;

  /**
   * The sums of one vector of channels, by line and pixel, from a position in the result on.
   *
   * @param checked whether a window may reach into the padding at a side
   */
  private record Tile(
      List<Dim> position,
      Dim channel,
      Lanes lanes,
      List<List<Code.Variable>> totals,
      boolean checked) {}

  private record Use(int pixel, int tap) {}

  private final Frame frame;
  private final Code code;
  private final Target target;
  private final Contraction shape;
  private final DepthwiseKernel.Layout layout;
  private final MultiplyAdd multiplyAdd;
  private final Lowering lowering = new Lowering();
  private final List<Element.Axis> resultAxes;
  private final List<Element.Axis> inputAxes;
  private final Element input;
  private final Epilogue epilogue;
  private final Window window;
  private final Shape sums;

  DepthwiseLoops(
      Frame frame,
      Function function,
      Target target,
      Contraction shape,
      DepthwiseKernel.Layout layout) {
    this.frame = frame;
    this.code = frame.code();
    this.target = target;
    this.shape = shape;
    this.layout = layout;
    multiplyAdd = layout.multiplyAdd();
    resultAxes = shape.node().dims().stream().map(lowering::axis).toList();
    inputAxes = shape.input().dims().stream().map(lowering::axis).toList();
    input = lowering.at(shape.input(), indices(inputAxes));
    epilogue = new Epilogue(lowering, function, indices(resultAxes));
    window = Iterables.getLast(shape.windows());
    sums = multiplyAdd.sum().lanes(target.vectors().lanes());
  }

  /** Computes a range of the lines of all images. */
  void emit(Frame.Range lines) {
    if (!shape.hasConstantWeights()) {
      packFilter();
    }
    List<Dim> lineSizes = shape.rowSizes().subList(0, shape.windows().size());
    if (!pairsLines()) {
      frame.loop(
          lines,
          1,
          i -> lines(Indices.unflatten(i, lineSizes).stream().map(frame::fix).toList(), 1));
      return;
    }
    Window down = shape.windows().get(0);
    ImageLines.forEach(
        frame,
        lines,
        lineSizes.get(1),
        (batch, range) -> {
          Dim first = frame.fix(down.padBefore().max(range.from()).min(range.to()));
          Dim inside = down.outputs(shape.input().dim(1), Dim.ZERO).min(range.to()).minus(first);
          Dim paired = frame.fix(frame.fix(inside.max(Dim.ZERO)).floorDiv(2).times(2));
          frame.loop(
              new Frame.Range(first, first.plus(paired)), 2, y -> lines(List.of(batch, y), 2));
          frame.loop(
              new Frame.Range(range.from(), frame.fix(range.to().minus(paired))),
              1,
              i -> lines(List.of(batch, LineTiles.skipping(frame, i, first, paired)), 1));
        });
  }

  /** Copies a computed filter into scratch memory, in the order that the linker gives others. */
  private void packFilter() {
    Element.Axis channel = lowering.axis(Dim.of(layout.channels()));
    Element.Axis tap = lowering.axis(Dim.of(layout.taps()));
    List<Dim> taps = Indices.unflatten(tap.index(), shape.windowSizes());
    Element weight =
        lowering.at(
            shape.weights(), shape.weightIndex(List.of(channel.index()), taps, Dim.ZERO, Dim.ZERO));
    frame.vectorLoop(
        channel.extent(),
        sums.lanes(),
        (first, lanes) ->
            frame.loop(
                tap.extent(),
                step -> {
                  Scope scope = new Scope().at(tap, step).along(channel, first, lanes);
                  code.store(vector(weight, scope), packed(frame.scratch(), first, step));
                }));
  }

  /**
   * Whether tiles take two lines where their windows lie inside the image. With narrow vectors and
   * a small window, one line would spend as long on its loads as on its products.
   */
  private boolean pairsLines() {
    Target.Vectors unit = target.vectors();
    return !shape.isQuantized()
        && unit.multipliesByLane()
        && shape.windows().size() == 2
        && shape.windows().get(0).size() > 1
        && shape.windows().stream().allMatch(w -> w.stride() == 1 && w.dilation() == 1)
        && layout.taps() + 2 * MOST_PIXELS < unit.registers() - SPARE_REGISTERS;
  }

  /** Emits one or two lines of the result. */
  private void lines(List<Dim> line, int height) {
    int free = target.vectors().registers() - window.size() - SPARE_REGISTERS;
    int most =
        window.size() > MOST_TAPS ? MOST_PIXELS : Ints.constrainToRange(free, 4, MOST_PIXELS);
    new LineTiles(frame, shape, most)
        .forEach((x, pixels, checked) -> tile(line, height, x, pixels, checked));
  }

  private void tile(List<Dim> line, int height, Dim x, int pixels, boolean checked) {
    frame.vectorLoop(
        Dim.of(layout.channels()),
        sums.lanes(),
        (channel, lanes) -> {
          // A sum of -0 and a product is that product, so a tall tile starts without zeroing.
          Value zero = height == 1 ? Value.zero(sums) : code.op("fneg", Value.zero(sums));
          for (int y = 0; y < height; y++) {
            prefetch(below(line, height - 1 + y), x, channel, pixels);
          }
          List<Code.Variable> totals =
              Stream.generate(() -> code.variable(zero)).limit((long) height * pixels).toList();
          Tile tile =
              new Tile(
                  Indices.join(line, List.of(x)),
                  channel,
                  lanes,
                  Lists.partition(totals, pixels),
                  checked);
          if (height == 1) {
            frame.loop(Dim.of(layout.lines()), y -> inputLine(tile, y));
          } else {
            for (int y = 0; y <= layout.lines(); y++) {
              inputLine(tile, Dim.of(y));
            }
          }
          // Else LLVM would keep a pointer for each pixel of a tall tile's first line.
          Dim stored =
              height == 1
                  ? channel
                  : frame.bind(code.opaque(frame.value(channel)), layout.channels());
          epilogue.store(
              frame,
              totals.stream().map(code::get).toList(),
              IntStream.range(0, totals.size())
                  .mapToObj(
                      i ->
                          Indices.join(
                              below(line, i / pixels), List.of(x.plus(i % pixels), stored)))
                  .map(index -> place(resultAxes, index, lanes))
                  .toList());
        });
  }

  private static List<Dim> below(List<Dim> line, int lines) {
    return Indices.join(
        line.subList(0, line.size() - 1), List.of(Iterables.getLast(line).plus(lines)));
  }

  /** Of an image too large for the cache, fetches this tile's share of what the next line adds. */
  private void prefetch(List<Dim> line, Dim x, Dim channel, int pixels) {
    Node image = shape.input();
    if (line.size() != 2
        || image.type().bytes().bounds().max() < target.vectors().l2Bytes()
        || !(input.form() instanceof Element.Load load)) {
      return;
    }
    Window down = shape.windows().get(0);
    int columns = pixels * window.stride();
    for (int i = 0; i < Math.min(down.stride(), down.size()); i++) {
      Dim y = down.position(line.get(1).plus(1), Dim.of(down.size() - 1L - i));
      Scope scope =
          place(inputAxes, List.of(line.get(0), y, x.times(window.stride()), Dim.ZERO), Lanes.ONE);
      Value start =
          new Prefetcher.Stream(frame.tensor(load.parameter()), image.dtype(), load.offset())
              .address(frame, scope);
      int bytes = image.dtype().bytes();
      for (long at = 0;
          at < (long) Math.min(columns, 2 * pixels) * sums.lanes() * bytes;
          at += Prefetcher.CACHE_LINE) {
        code.prefetch(
            frame.address(start, Scalar.I8, channel.times((long) columns * bytes).plus(at)), 2);
      }
    }
  }

  /** Adds a line of the input to the sums that read it. It counts from the first one's window. */
  private void inputLine(Tile tile, Dim line) {
    int most =
        window.size() > MOST_TAPS
            ? Math.min(MOST_TAPS, target.vectors().registers() / 4)
            : MOST_TAPS;
    int rest = window.size() % most;
    Dim whole = Dim.of(window.size() - rest);
    frame.loop(Frame.Range.upTo(whole), most, first -> segment(tile, line, first, most));
    if (rest > 0) {
      segment(tile, line, whole, rest);
    }
  }

  private void segment(Tile tile, Dim line, Dim firstTap, int taps) {
    int rank = tile.position().size();
    boolean single = tile.totals().size() == 1;
    List<Dim> tap =
        single ? Indices.unflatten(line, shape.windowSizes().subList(0, rank - 2)) : List.of(line);
    List<Dim> first =
        shape.inputIndex(
            List.of(tile.channel()),
            tile.position(),
            Indices.join(tap, List.of(firstTap)),
            Dim.ZERO);
    List<Integer> outerAxes = single ? Builder.axes(rank - 1).subList(1, rank - 1) : List.of();
    List<Integer> last = tile.checked() ? List.of(rank - 1) : List.of();
    frame.when(
        Lowering.inside(first, shape.input(), outerAxes),
        () ->
            readers(tile.totals().get(0).size(), taps)
                .forEach(
                    (column, uses) -> {
                      List<Dim> index = further(first, column);
                      frame.when(
                          Lowering.inside(index, shape.input(), last),
                          () ->
                              add(tile, line, firstTap, centred(load(index, tile.lanes())), uses));
                    }));
  }

  /** The uses of each column of a segment's inputs, so that it is loaded once. */
  private Map<Long, List<Use>> readers(int pixels, int taps) {
    Map<Long, List<Use>> readers = new TreeMap<>();
    for (int i = 0; i < pixels * taps; i++) {
      Use use = new Use(i / taps, i % taps);
      long column = (long) use.pixel() * window.stride() + (long) use.tap() * window.dilation();
      readers.computeIfAbsent(column, c -> new ArrayList<>()).add(use);
    }
    return readers;
  }

  private void add(Tile tile, Dim line, Dim firstTap, Value x, List<Use> uses) {
    for (int y = 0; y < tile.totals().size(); y++) {
      Dim tap = line.plus(-y);
      if (tap.isConstant() && (tap.value() < 0 || tap.value() >= layout.lines())) {
        continue;
      }
      for (Use use : uses) {
        Code.Variable total = tile.totals().get(y).get(use.pixel());
        Value w = weights(tile.channel(), tap.times(window.size()).plus(firstTap).plus(use.tap()));
        code.set(total, multiplyAdd.accumulateLanes(code, code.get(total), x, w));
      }
    }
  }

  private List<Dim> further(List<Dim> index, long columns) {
    List<Dim> moved = new ArrayList<>(index);
    moved.set(index.size() - 2, index.get(index.size() - 2).plus(columns));
    return moved;
  }

  private Value weights(Dim channel, Dim step) {
    return shape.hasConstantWeights()
        ? code.read(sums, packed(frame.tensor(shape.weights()), channel, step))
        : code.load(sums, packed(frame.scratch(), channel, step));
  }

  private Value packed(Value filter, Dim channel, Dim step) {
    Dim offset = channel.times(layout.taps()).plus(step.times(sums.lanes()));
    return frame.address(filter, sums.scalar(), offset);
  }

  private Value load(List<Dim> index, Lanes lanes) {
    return code.cast("zext", vector(input, place(inputAxes, index, lanes)), sums.scalar());
  }

  private Value vector(Element element, Scope scope) {
    Value loaded = new ElementEmitter(frame).value(element, scope);
    return Lanes.all(sums.lanes()).fit(code, code.splat(loaded, scope.lanes().count()));
  }

  private Value centred(Value x) {
    return shape.isQuantized() ? code.op("sub", x, zeroPoint()) : x;
  }

  private Value zeroPoint() {
    Value point =
        new ElementEmitter(frame)
            .value(lowering.at(shape.node().operand(2), List.of()), new Scope());
    return code.cast("zext", point, Scalar.I32);
  }

  private Scope place(List<Element.Axis> axes, List<Dim> index, Lanes lanes) {
    Scope scope = new Scope();
    for (int i = 0; i < axes.size() - 1; i++) {
      scope = scope.at(axes.get(i), index.get(i));
    }
    return scope.along(Iterables.getLast(axes), Iterables.getLast(index), lanes);
  }

  private List<Dim> indices(List<Element.Axis> axes) {
    return axes.stream().map(Element.Axis::index).toList();
  }
}
