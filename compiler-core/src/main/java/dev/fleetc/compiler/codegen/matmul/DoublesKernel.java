package dev.fleetc.compiler.codegen.matmul;

import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.codegen.element.Element;
import dev.fleetc.compiler.codegen.element.ElementEmitter;
import dev.fleetc.compiler.codegen.element.LoopKernel;
import dev.fleetc.compiler.codegen.element.Lowering;
import dev.fleetc.compiler.codegen.element.Scope;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Indices;
import dev.fleetc.compiler.codegen.kernel.Kernel;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Lanes;
import dev.fleetc.compiler.codegen.loop.Shape;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.codegen.math.Arithmetic;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.target.Target;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Products of doubles, by a register tile over a panel that each task copies to its scratch memory.
 * Fewer rows than a tile's would not repay the copy, and take plain loops.
 */
public final class DoublesKernel implements Kernel {
  private static final int TILES_IN_BLOCK = 48;

  /** The widest tile needs columns for this many panels, since a partial one costs as much. */
  private static final int WIDE_PANELS = 4;

  private final Function function;
  private final Target target;
  private final Contraction shape;
  private final int lanes;
  private final int vectors;
  private final int width;
  private final int height;
  private final Dim rows;

  private DoublesKernel(Function function, Contraction shape, Target target) {
    this.function = function;
    this.target = target;
    this.shape = shape;
    lanes = Math.max(1, target.vectors().bytes() / Double.BYTES);
    Target.Tile tile = target.vectors().floatTile();
    boolean wide = shape.columns().bounds().max() >= (long) WIDE_PANELS * tile.vectors() * lanes;
    vectors = wide ? tile.vectors() : 2;
    width = vectors * lanes;
    height = Math.min(tile.rows(), tile.accumulators() / vectors);
    rows = Dim.product(shape.rowSizes());
  }

  public static Optional<Kernel> of(Function function, Contraction shape, Target target) {
    if (shape.node().dtype() != DType.F64
        || !shape.windows().isEmpty()
        || InputRows.of(shape).isEmpty()) {
      return Optional.empty();
    }
    DoublesKernel kernel = new DoublesKernel(function, shape, target);
    boolean fills =
        kernel.rows.bounds().max() >= kernel.height
            && shape.columns().bounds().max() >= kernel.lanes;
    return fills ? Optional.of(kernel) : Optional.empty();
  }

  @Override
  public String llvm(String symbol) {
    Frame frame = new Frame(function, target);
    frame.branch(
        List.of(rows.plus(-height)),
        () -> new Loops(frame).emit(),
        () -> new LoopKernel(function, target).emit(frame));
    return frame.finish(symbol);
  }

  @Override
  public Dim scratchBytes() {
    return shape.run().times((long) width * Double.BYTES);
  }

  @Override
  public Dim work() {
    return shape.node().multiplyAdds().floorDiv(lanes);
  }

  @Override
  public String path() {
    return "doubles";
  }

  private final class Loops {
    private final Frame frame;
    private final Code code;
    private final ElementEmitter emitter;
    private final Shape vector = Arithmetic.stored(DType.F64).lanes(width);
    private final Lowering lowering = new Lowering();
    private final Element.Axis batch = lowering.axis(Dim.product(shape.batchSizes()));
    private final Element.Axis row = lowering.axis(rows);
    private final Element.Axis k = lowering.axis(shape.run());
    private final Element.Axis column = lowering.axis(shape.columns());
    private final Element.Load input;
    private final Element weight;
    private final Epilogue epilogue;

    Loops(Frame frame) {
      this.frame = frame;
      code = frame.code();
      emitter = new ElementEmitter(frame);
      List<Dim> batches = Indices.unflatten(batch.index(), shape.batchSizes());
      List<Dim> place = Indices.unflatten(row.index(), shape.rowSizes());
      List<Dim> index = shape.inputIndex(batches, place, List.of(), k.index());
      input = (Element.Load) lowering.at(shape.input(), index).form();
      weight =
          lowering.at(
              shape.weights(), shape.weightIndex(batches, List.of(), k.index(), column.index()));
      epilogue =
          new Epilogue(lowering, function, shape.resultIndex(batches, place, column.index()));
    }

    void emit() {
      Dim blocks = frame.fix(rows.ceilDiv((long) TILES_IN_BLOCK * height));
      Dim blockRows = frame.fix(rows.ceilDiv(height).ceilDiv(blocks)).times(height);
      List<Dim> units = List.of(batch.extent(), blocks, column.extent().ceilDiv(width));
      frame.loop(
          frame.share(Dim.product(units)),
          1,
          unit -> {
            List<Dim> index = Indices.unflatten(unit, units).stream().map(frame::fix).toList();
            Dim top = index.get(1).times(blockRows);
            Frame.Range block = new Frame.Range(top, top.plus(blockRows).min(rows));
            frame.vectorLoop(
                column.extent(),
                width,
                new Frame.Range(index.get(2), index.get(2).plus(1)),
                (first, columns) -> {
                  Scope scope = new Scope().at(batch, index.get(0)).along(column, first, columns);
                  copyPanel(scope);
                  frame.loop(block, height, start -> tile(scope, start));
                });
          });
    }

    private void copyPanel(Scope scope) {
      frame.loop(
          k.extent(),
          i -> {
            Value some = code.splat(emitter.value(weight, scope.at(k, i)), scope.lanes().count());
            code.store(Lanes.all(width).fit(code, some), step(i));
          });
    }

    /** Rows past the end repeat the first one, and are not stored. */
    private void tile(Scope scope, Dim start) {
      Value base = frame.tensor(input.parameter());
      Dim stride = input.offset().slope(k.symbol()).orElseThrow();

      List<Code.Variable> places =
          IntStream.range(0, height)
              .mapToObj(r -> rowOrFirst(start.plus(r)))
              .map(r -> scope.at(row, r).at(k, Dim.ZERO).resolve(input.offset()))
              .map(offset -> code.variable(frame.address(base, vector.scalar(), offset)))
              .toList();
      Shape register = vector.scalar().lanes(lanes);
      List<Code.Variable> sums =
          Stream.generate(() -> code.variable(Value.zero(register)))
              .limit((long) height * vectors)
              .toList();
      frame.loop(
          k.extent(),
          i -> {
            List<Value> weights =
                IntStream.range(0, vectors)
                    .mapToObj(v -> code.load(register, part(step(i), v)))
                    .toList();
            for (int r = 0; r < height; r++) {
              Value address = code.get(places.get(r));
              code.set(places.get(r), frame.address(address, vector.scalar(), stride));
              accumulate(
                  code.load(vector.scalar().lanes(1), address),
                  weights,
                  sums.subList(r * vectors, (r + 1) * vectors));
            }
          });
      Value finished = code.array(vector, height);
      for (int i = 0; i < sums.size(); i++) {
        code.store(code.get(sums.get(i)), part(finished, i));
      }
      frame.loop(
          rows.minus(start).min(Dim.of(height)),
          r -> {
            Value sum = code.load(vector, frame.address(finished, vector.scalar(), r.times(width)));
            epilogue.store(frame, sum, scope.at(row, start.plus(r)));
          });
    }

    /** LLVM would move a minimum into the innermost loop, but leaves this choice before it. */
    private Dim rowOrFirst(Dim index) {
      Value exists = frame.holds(List.of(rows.minus(index).plus(-1)), Lanes.ONE);
      return frame.bind(code.select(exists, frame.value(index), Value.index(0)));
    }

    private void accumulate(Value x, List<Value> weights, List<Code.Variable> sums) {
      for (int v = 0; v < vectors; v++) {
        code.set(sums.get(v), code.math("fmuladd", x, weights.get(v), code.get(sums.get(v))));
      }
      code.fence(target.vectors().registerClass(), sums.stream().map(code::get).toList());
    }

    /** The address of one of the registers that lie side by side from the base. */
    private Value part(Value base, int index) {
      return code.address(base, vector.scalar(), (long) index * lanes);
    }

    private Value step(Dim index) {
      return frame.address(frame.scratch(), vector.scalar(), index.times(width));
    }
  }
}
