package dev.fleetc.compiler.codegen;

import com.google.common.collect.Iterables;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Shape;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Dim;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Tensor;
import dev.fleetc.compiler.ir.Type;
import dev.fleetc.compiler.ir.Window;
import dev.fleetc.compiler.target.Target;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;

/**
 * Convolutions with one filter for each channel. Lanes run along the channels, and a tile is a few
 * neighbouring pixels of one line, which share their loads.
 */
final class DepthwiseKernel implements Kernel {
  private static final int MAX_TAPS_IN_LINE = 32;

  /** A line is written out tile by tile if no more than this many tiles touch its padding. */
  private static final int MAX_EDGE_TILES = 4;

  private final Function function;
  private final Target target;
  private final Contraction shape;
  private final Products products;
  private final int channels;
  private final int taps;

  private DepthwiseKernel(Function function, Contraction shape, Target target) {
    this.function = function;
    this.target = target;
    this.shape = shape;
    products = Products.of(shape, target);
    channels = (int) shape.node().dim(-1).value();
    taps = (int) Dim.product(shape.windowSizes()).value();
  }

  static Optional<Kernel> of(Function function, Contraction shape, Target target) {
    boolean fits =
        !shape.windows().isEmpty()
            && shape.hasConstantWeights()
            && shape.run().is(1)
            && shape.columns().is(1)
            && !shape.node().dim(-1).is(1)
            && Iterables.getLast(shape.windows()).size() <= MAX_TAPS_IN_LINE;
    return fits ? Optional.of(new DepthwiseKernel(function, shape, target)) : Optional.empty();
  }

  @Override
  public String llvm(String symbol) {
    Frame frame = new Frame(function, target);
    new Loops(frame).emit();
    return frame.finish(symbol);
  }

  @Override
  public Dim scratchBytes() {
    return Dim.ZERO;
  }

  @Override
  public Dim work() {
    return shape.node().multiplyAdds().times(2).floorDiv(target.vectors().lanes());
  }

  /** By vector of channels and tap, with 32 bits for each lane. */
  @Override
  public Tensor pack(int parameter, Tensor weight) {
    if (!function.body().parameters().get(parameter).equals(shape.weights())) {
      return weight;
    }
    int lanes = target.vectors().lanes();
    return Tensor.ofBits(
        Type.of(shape.node().dtype(), (channels + lanes - 1) / lanes, taps, lanes),
        i -> {
          int channel = i / (taps * lanes) * lanes + i % lanes;
          return channel < channels
              ? products.laneWeight(weight.bits(channel * taps + i / lanes % taps))
              : 0;
        });
  }

  @Override
  public String path() {
    return "depthwise";
  }

  @Override
  public boolean isSlow() {
    return false;
  }

  /** The code: over lines, tiles, vectors of channels, and the lines of the window. */
  private final class Loops {
    private final Frame frame;
    private final Code code;
    private final Lowering lowering = new Lowering();
    private final List<Element.Axis> resultAxes =
        shape.node().dims().stream().map(lowering::axis).toList();
    private final List<Element.Axis> inputAxes =
        shape.input().dims().stream().map(lowering::axis).toList();
    private final Element input = lowering.at(shape.input(), indices(inputAxes));
    private final Epilogue epilogue = new Epilogue(lowering, function, indices(resultAxes));
    private final Window window = Iterables.getLast(shape.windows());
    private final Dim width = shape.node().dim(-2);
    private final Shape sums = products.sum().lanes(target.vectors().lanes());

    Loops(Frame frame) {
      this.frame = frame;
      this.code = frame.code();
    }

    void emit() {
      List<Dim> lineSizes = shape.rowSizes().subList(0, shape.windows().size());
      frame.loop(
          frame.share(Dim.product(lineSizes)),
          1,
          i -> line(Indices.unflatten(i, lineSizes).stream().map(frame::fix).toList()));
    }

    /** The outputs from {@code left} up to {@code right} read no padding. */
    private void line(List<Dim> line) {
      int pixels = tilePixels();
      Dim left = window.padBefore().ceilDiv(window.stride()).max(Dim.ZERO).min(width);
      Dim right = window.outputs(shape.input().dim(-2), Dim.ZERO).min(width).max(left);
      if (left.isConstant() && right.isConstant() && width.isConstant()) {
        long size = width.value();
        long from = Math.min(size, left.ceilDiv(pixels).value() * pixels);
        long to = Math.max(from, right.value() / pixels * pixels);
        if (from + size - to <= (long) MAX_EDGE_TILES * pixels) {
          for (long x = 0; x < size; x += pixels) {
            if (x == from && from < to) {
              frame.loop(
                  new Frame.Range(Dim.of(from), Dim.of(to)),
                  pixels,
                  at -> tile(line, at, pixels, false));
            } else if (x < from || x >= to) {
              tile(line, Dim.of(x), (int) Math.min(pixels, size - x), true);
            }
          }
          return;
        }
      }
      // The last tile overlaps its neighbour, and single pixels do the edges.
      Dim start = frame.fix(left);
      Dim inner = frame.fix(right.minus(left));
      Dim covered = frame.fix(inner.times(inner.floorDiv(pixels).min(Dim.ONE)));
      frame.loop(
          Frame.Range.upTo(covered),
          pixels,
          x -> tile(line, frame.fix(start.plus(x.min(covered.plus(-pixels)))), pixels, false));
      frame.loop(
          width.minus(covered),
          i -> {
            Value past = frame.holds(List.of(i.minus(start)), Lanes.ONE);
            tile(
                line,
                frame.bind(code.select(past, frame.value(i.plus(covered)), frame.value(i))),
                1,
                true);
          });
    }

    private int tilePixels() {
      int most = Math.max(4, Math.min(8, target.vectors().registers() - window.size() - 5));
      if (!width.isConstant()) {
        return most;
      }
      return (int) width.ceilDiv(width.ceilDiv(most).value()).value();
    }

    private void tile(List<Dim> line, Dim x, int pixels, boolean checked) {
      List<Dim> outerWindow = shape.windowSizes().subList(0, line.size() - 1);
      frame.vectorLoop(
          Dim.of(channels),
          sums.lanes(),
          (channel, lanes) -> {
            List<Code.Variable> totals =
                Stream.generate(() -> code.variable(Value.zero(sums))).limit(pixels).toList();
            frame.loop(
                Dim.product(outerWindow),
                t -> {
                  List<Dim> tap =
                      Indices.join(Indices.unflatten(t, outerWindow), List.of(Dim.ZERO));
                  List<Dim> index =
                      shape.inputIndex(
                          List.of(channel), Indices.join(line, List.of(x)), tap, Dim.ZERO);
                  List<Integer> outerAxes = Builder.axes(line.size()).subList(1, line.size());
                  Dim firstWeight =
                      channel.times(taps).plus(t.times((long) window.size() * sums.lanes()));
                  frame.when(
                      Lowering.inside(index, shape.input(), outerAxes),
                      () -> windowLine(index, firstWeight, lanes, totals, checked));
                });
            for (int p = 0; p < pixels; p++) {
              Scope scope =
                  place(resultAxes, Indices.join(line, List.of(x.plus(p), channel)), lanes);
              epilogue.store(frame, code.get(totals.get(p)), scope);
            }
          });
    }

    /**
     * Loads each input of one line of the window once, and adds it to all the pixels that read it.
     */
    private void windowLine(
        List<Dim> first,
        Dim firstWeight,
        Lanes lanes,
        List<Code.Variable> totals,
        boolean checked) {
      int axis = first.size() - 2;
      Map<Long, List<Integer>> readers = new TreeMap<>();
      for (int i = 0; i < totals.size() * window.size(); i++) {
        long column =
            (long) (i / window.size()) * window.stride()
                + (long) (i % window.size()) * window.dilation();
        readers.computeIfAbsent(column, c -> new ArrayList<>()).add(i);
      }
      readers.forEach(
          (column, uses) -> {
            List<Dim> index = new ArrayList<>(first);
            index.set(axis, first.get(axis).plus(column));
            frame.when(
                checked ? Lowering.inside(index, shape.input(), List.of(axis)) : List.of(),
                () -> {
                  Value x = load(place(inputAxes, index, lanes));
                  for (int use : uses) {
                    Dim offset = firstWeight.plus((long) (use % window.size()) * sums.lanes());
                    Value weights =
                        code.read(
                            sums,
                            frame.address(frame.tensor(shape.weights()), sums.scalar(), offset));
                    Code.Variable total = totals.get(use / window.size());
                    code.set(total, products.accumulateLanes(code, code.get(total), x, weights));
                  }
                });
          });
    }

    private Value load(Scope scope) {
      ElementEmitter emitter = new ElementEmitter(frame);
      Value loaded = code.splat(emitter.value(input, scope), scope.lanes().count());
      Value x = Lanes.all(sums.lanes()).fit(code, loaded);
      if (!shape.isQuantized()) {
        return x;
      }
      Value zeroPoint = emitter.value(lowering.at(shape.node().operand(2), List.of()), scope);
      return code.op(
          "sub", code.cast("zext", x, Scalar.I32), code.cast("zext", zeroPoint, Scalar.I32));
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
}
