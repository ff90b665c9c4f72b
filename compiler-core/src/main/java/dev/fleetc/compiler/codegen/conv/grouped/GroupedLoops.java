package dev.fleetc.compiler.codegen.conv.grouped;

import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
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
import dev.fleetc.compiler.codegen.math.Arithmetic;
import dev.fleetc.compiler.codegen.matmul.Epilogue;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.size.Dim;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * The loops of a {@link GroupedKernel}. A tile has a row for each pixel. Quantized sums lose those
 * of a row whose inputs are the zero point.
 */
final class GroupedLoops {
  private static final int UNROLLED_TAPS = 3;

  private final Frame frame;
  private final Code code;
  private final Contraction shape;
  private final GroupProducts products;
  private final int width;
  private final Shape sums;
  private final int vectorChannels;
  private final Lowering lowering = new Lowering();
  private final List<Element.Axis> rows;
  private final List<Element.Axis> window;
  private final Element.Axis pixel;
  private final Element.Axis inputChannel;
  private final Element.Axis channel;
  private final List<Dim> inside;
  private final Element input;
  private final Epilogue epilogue;

  GroupedLoops(Frame frame, Function function, Contraction shape, GroupProducts products) {
    this.frame = frame;
    this.shape = shape;
    this.products = products;
    code = frame.code();
    width = frame.vectors().lanes();
    sums = Arithmetic.stored(shape.node().dtype()).lanes(width);
    vectorChannels = GroupedKernel.vectorChannels(shape, frame.vectors());
    rows = shape.rowSizes().stream().map(lowering::axis).toList();
    window = shape.windowSizes().stream().map(lowering::axis).toList();
    pixel = Iterables.getLast(rows);
    inputChannel = lowering.axis(shape.input().dim(-1));
    channel = lowering.axis(shape.node().dim(-1));
    List<Dim> place = Lists.transform(rows, Element.Axis::index);
    List<Dim> index =
        shape.inputIndex(
            List.of(Dim.ZERO),
            place,
            Lists.transform(window, Element.Axis::index),
            inputChannel.index());
    inside = shape.inside(index);
    input = lowering.at(shape.input(), index);
    epilogue = new Epilogue(lowering, function, Indices.join(place, List.of(channel.index())));
  }

  void emit() {
    if (shape.isQuantized()) {
      frame.vectorLoop(
          channel.extent(),
          vectorChannels,
          (start, lanes) ->
              code.store(
                  totals(new Scope(), Dim.ZERO, 0, false, start, lanes).get(0),
                  wholeWindow(start)));
    }
    int pixels = products.pixels();
    List<Dim> units = new ArrayList<>(shape.rowSizes());
    units.set(units.size() - 1, pixel.extent().ceilDiv(pixels));
    frame.loop(
        frame.share(Dim.product(units)),
        1,
        unit -> {
          List<Dim> index = Indices.unflatten(unit, units).stream().map(frame::fix).toList();
          Scope scope = new Scope();
          for (int i = 0; i < rows.size() - 1; i++) {
            scope = scope.at(rows.get(i), index.get(i));
          }
          tiles(scope, Iterables.getLast(index).times(pixels), pixels);
        });
  }

  /** Pixels whose windows lie inside the input go together, and the others one by one. */
  private void tiles(Scope line, Dim first, int pixels) {
    Scope start = line.at(pixel, first);
    Scope end = line.at(pixel, first.plus(pixels - 1L));
    for (Element.Axis tap : window) {
      start = start.at(tap, Dim.ZERO);
      end = end.at(tap, tap.extent().plus(-1));
    }
    Dim left = pixel.extent().minus(first);
    frame.branch(
        Indices.join(List.of(left.plus(-pixels)), resolved(start), resolved(end)),
        () -> allChannels(line, first, pixels, false),
        () -> frame.loop(left.min(Dim.of(pixels)), i -> allChannels(line, first.plus(i), 1, true)));
  }

  private void allChannels(Scope line, Dim first, int pixels, boolean checked) {
    frame.vectorLoop(
        channel.extent(),
        vectorChannels,
        (start, lanes) -> tile(line, first, pixels, checked, start, lanes));
  }

  private void tile(Scope line, Dim first, int pixels, boolean checked, Dim start, Lanes lanes) {
    List<Value> totals = totals(line, first, pixels, checked, start, lanes);
    if (shape.isQuantized()) {
      Value ofZeroPoint = checked ? totals.get(pixels) : code.load(sums, wholeWindow(start));
      totals = totals.stream().map(total -> code.op("sub", total, ofZeroPoint)).toList();
    }
    epilogue.store(
        frame,
        totals.subList(0, pixels),
        IntStream.range(0, pixels)
            .mapToObj(p -> line.at(pixel, first.plus(p)).along(channel, start, lanes))
            .toList());
  }

  /** Those of each pixel, and then of the zero point if they are not in scratch memory. */
  private List<Value> totals(
      Scope line, Dim first, int pixels, boolean checked, Dim start, Lanes lanes) {
    boolean whole = lanes.equals(Lanes.all(vectorChannels));
    long outputs = whole ? vectorChannels : channel.extent().value() % vectorChannels;
    long columns = shape.columns().value();
    Lanes read = Lanes.all((int) (outputs / columns * shape.run().value()));
    int height = pixels + (shape.isQuantized() && (checked || pixels == 0) ? 1 : 0);
    List<List<Code.Variable>> tile =
        Lists.partition(
            Stream.generate(() -> code.variable(Value.zero(sums)))
                .limit((long) height * products.sums())
                .toList(),
            products.sums());
    forEachTap(
        line.along(inputChannel, start.floorDiv(columns).times(shape.run()), read),
        0,
        tap ->
            frame.when(
                checked ? resolved(tap.at(pixel, first)) : List.of(),
                () ->
                    products.add(
                        code, tile, inputs(tap, first, pixels, height), weights(tap, start))));
    return tile.stream().map(row -> products.total(code, row)).toList();
  }

  /** Where the zero point's sums over a whole window lie. */
  private Value wholeWindow(Dim firstChannel) {
    return frame.address(
        frame.scratch(), Scalar.I32, firstChannel.floorDiv(vectorChannels).times(width));
  }

  private void forEachTap(Scope scope, int axis, Consumer<Scope> body) {
    if (axis == window.size()) {
      body.accept(scope);
      return;
    }
    Element.Axis tap = window.get(axis);
    frame.unroll(
        tap.extent(),
        axis == window.size() - 1 ? UNROLLED_TAPS : 1,
        i -> forEachTap(scope.at(tap, i), axis + 1, body));
  }

  private List<Value> inputs(Scope tap, Dim first, int pixels, int height) {
    ElementEmitter emitter = new ElementEmitter(frame);
    List<Value> inputs = new ArrayList<>();
    for (int p = 0; p < pixels; p++) {
      inputs.add(emitter.value(input, tap.at(pixel, first.plus(p))));
    }
    if (height > pixels) {
      inputs.add(emitter.value(lowering.at(shape.node().operand(2), List.of()), new Scope()));
    }
    return inputs.stream().map(x -> code.splat(x, tap.lanes().count())).toList();
  }

  private Value weights(Scope tap, Dim firstChannel) {
    List<Dim> sizes = shape.windowSizes();
    Dim number = tap.resolve(Indices.flatten(Lists.transform(window, Element.Axis::index), sizes));
    Dim lane =
        firstChannel.floorDiv(vectorChannels).times(Dim.product(sizes)).plus(number).times(width);
    return frame.address(frame.tensor(shape.weights()), Scalar.I32, lane.times(products.steps()));
  }

  private List<Dim> resolved(Scope scope) {
    return inside.stream().map(scope::resolve).toList();
  }
}
