package dev.fleetc.compiler.codegen.conv;

import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.codegen.element.Element;
import dev.fleetc.compiler.codegen.element.ElementEmitter;
import dev.fleetc.compiler.codegen.element.Lowering;
import dev.fleetc.compiler.codegen.element.Scope;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Indices;
import dev.fleetc.compiler.codegen.kernel.Kernel;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Lanes;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Shape;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.codegen.matmul.Epilogue;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.target.Target;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Float convolutions whose groups are narrower than a vector, with as many outputs as inputs. Lanes
 * run along the input's channels. Sum {@code j} of a pixel holds what channel {@code c} gives to
 * channel {@code c ^ j}, so lanes change places only once, after the last tap.
 */
public final class GroupedKernel implements Kernel {
  private static final int UNROLLED_TAPS = 3;

  private final Function function;
  private final Target target;
  private final Contraction shape;
  private final int group;
  private final int channels;
  private final int taps;
  private final int width;

  private GroupedKernel(Function function, Contraction shape, Target target) {
    this.function = function;
    this.target = target;
    this.shape = shape;
    group = (int) shape.run().value();
    channels = (int) shape.node().dim(-1).value();
    taps = (int) Dim.product(shape.windowSizes()).value();
    width = target.vectors().lanes();
  }

  public static Optional<Kernel> of(Function function, Contraction shape, Target target) {
    int lanes = target.vectors().lanes();
    boolean fits =
        !shape.windows().isEmpty()
            && !shape.isQuantized()
            && shape.hasConstantWeights()
            && shape.weights().dtype() == DType.F32
            && !shape.batchSizes().get(0).is(1)
            && shape.run().equals(shape.columns())
            && shape.run().value() > 1
            && shape.run().value() < lanes
            && lanes % shape.run().value() == 0;
    return fits ? Optional.of(new GroupedKernel(function, shape, target)) : Optional.empty();
  }

  @Override
  public String llvm(String symbol) {
    Frame frame = new Frame(function, target);
    new Loops(frame).emit();
    return frame.finish(symbol);
  }

  @Override
  public Dim work() {
    return shape.node().multiplyAdds().floorDiv(width);
  }

  /** Packs the filter by vector of channels, by tap, and by sum. */
  @Override
  public Tensor pack(int parameter, Tensor weight) {
    if (!function.body().parameters().get(parameter).equals(shape.weights())) {
      return weight;
    }
    return Tensor.ofBits(
        Type.of(DType.F32, (channels + width - 1) / width, taps, group, width),
        i -> {
          int from = i / (taps * group * width) * width + i % width;
          int to = from ^ (i / width % group);
          int tap = i / (group * width) % taps;
          return from < channels ? weight.bits((to * taps + tap) * group + from % group) : 0;
        });
  }

  @Override
  public String path() {
    return "grouped";
  }

  @Override
  public boolean isSlow() {
    return false;
  }

  private final class Loops {
    private final Frame frame;
    private final Code code;
    private final Shape vector = Scalar.F32.lanes(width);
    private final Lowering lowering = new Lowering();
    private final List<Element.Axis> rows = shape.rowSizes().stream().map(lowering::axis).toList();
    private final List<Element.Axis> window =
        shape.windowSizes().stream().map(lowering::axis).toList();
    private final Element.Axis pixel = Iterables.getLast(rows);
    private final Element.Axis channel = lowering.axis(Dim.of(channels));
    private final List<Dim> inside;
    private final Element input;
    private final Epilogue epilogue;

    Loops(Frame frame) {
      this.frame = frame;
      code = frame.code();
      List<Dim> place = Lists.transform(rows, Element.Axis::index);
      List<Dim> index =
          shape.inputIndex(
              List.of(Dim.ZERO),
              place,
              Lists.transform(window, Element.Axis::index),
              channel.index());
      inside = shape.inside(index);
      input = lowering.at(shape.input(), index);
      epilogue = new Epilogue(lowering, function, Indices.join(place, List.of(channel.index())));
    }

    void emit() {
      int pixels = Math.max(1, target.vectors().floatTile().accumulators() / group);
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
          () ->
              frame.loop(left.min(Dim.of(pixels)), i -> allChannels(line, first.plus(i), 1, true)));
    }

    private void allChannels(Scope line, Dim first, int pixels, boolean checked) {
      frame.vectorLoop(
          channel.extent(),
          width,
          (start, lanes) -> {
            Scope scope = line.along(channel, start, lanes);
            List<Code.Variable> sums =
                Stream.generate(() -> code.variable(Value.zero(vector)))
                    .limit((long) pixels * group)
                    .toList();
            forEachTap(
                scope,
                0,
                tap ->
                    frame.when(
                        checked ? resolved(tap.at(pixel, first)) : List.of(),
                        () -> accumulate(tap, start, first, sums)));
            for (int p = 0; p < pixels; p++) {
              Value total = code.get(sums.get(p * group));
              for (int j = 1; j < group; j++) {
                int flip = j;
                Value sum = code.get(sums.get(p * group + j));
                total = code.op("fadd", total, code.shuffle(sum, width, lane -> lane ^ flip));
              }
              epilogue.store(frame, total, scope.at(pixel, first.plus(p)));
            }
          });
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

    private void accumulate(Scope tap, Dim firstChannel, Dim first, List<Code.Variable> sums) {
      Dim number =
          Indices.flatten(Lists.transform(window, Element.Axis::index), shape.windowSizes());
      Dim offset = firstChannel.times(taps).plus(tap.resolve(number).times(width)).times(group);
      List<Value> inputs =
          IntStream.range(0, sums.size() / group)
              .mapToObj(p -> new ElementEmitter(frame).value(input, tap.at(pixel, first.plus(p))))
              .map(x -> Lanes.all(width).fit(code, code.splat(x, tap.lanes().count())))
              .toList();
      for (int j = 0; j < group; j++) {
        Value address =
            frame.address(frame.tensor(shape.weights()), Scalar.F32, offset.plus((long) j * width));
        Value weights = code.load(vector, address);
        for (int p = 0; p < inputs.size(); p++) {
          Code.Variable sum = sums.get(p * group + j);
          code.set(sum, code.math("fmuladd", inputs.get(p), weights, code.get(sum)));
        }
      }
    }

    private List<Dim> resolved(Scope scope) {
      return inside.stream().map(scope::resolve).toList();
    }
  }
}
