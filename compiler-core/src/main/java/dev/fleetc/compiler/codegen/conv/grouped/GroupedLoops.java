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
 * The loops of a {@link GroupedKernel}. A tile has a row for each pixel. A quantized one has a last
 * row whose inputs are the zero point, and takes its sums off the others'.
 */
final class GroupedLoops {
  private static final int UNROLLED_TAPS = 3;

  private final Frame frame;
  private final Code code;
  private final Contraction shape;
  private final GroupProducts products;
  private final int width;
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
    long outputs =
        lanes.equals(Lanes.all(vectorChannels))
            ? vectorChannels
            : channel.extent().value() % vectorChannels;
    long columns = shape.columns().value();
    Lanes read = Lanes.all((int) (outputs / columns * shape.run().value()));
    Value zero = Value.zero(Arithmetic.stored(shape.node().dtype()).lanes(width));
    List<List<Code.Variable>> sums =
        Lists.partition(
            Stream.generate(() -> code.variable(zero))
                .limit((pixels + (shape.isQuantized() ? 1L : 0)) * products.sums())
                .toList(),
            products.sums());
    forEachTap(
        line.along(inputChannel, start.floorDiv(columns).times(shape.run()), read),
        0,
        tap ->
            frame.when(
                checked ? resolved(tap.at(pixel, first)) : List.of(),
                () -> products.add(code, sums, inputs(tap, first, pixels), weights(tap, start))));
    List<Value> totals = sums.stream().map(row -> products.total(code, row)).toList();
    epilogue.store(
        frame,
        totals.stream()
            .limit(pixels)
            .map(total -> shape.isQuantized() ? code.op("sub", total, totals.get(pixels)) : total)
            .toList(),
        IntStream.range(0, pixels)
            .mapToObj(p -> line.at(pixel, first.plus(p)).along(channel, start, lanes))
            .toList());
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

  private List<Value> inputs(Scope tap, Dim first, int pixels) {
    ElementEmitter emitter = new ElementEmitter(frame);
    List<Value> inputs = new ArrayList<>();
    for (int p = 0; p < pixels; p++) {
      inputs.add(emitter.value(input, tap.at(pixel, first.plus(p))));
    }
    if (shape.isQuantized()) {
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
