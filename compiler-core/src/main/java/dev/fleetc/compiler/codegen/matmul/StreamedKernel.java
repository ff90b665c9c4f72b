package dev.fleetc.compiler.codegen.matmul;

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
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.target.Target;
import java.util.List;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;

/**
 * A few float rows times a wide matrix that the linker does not know. Packing a panel would fetch
 * one cache line from each page, so the matrix is read in order, and the sums stay in memory. A
 * call with more rows is tiled.
 */
public record StreamedKernel(Function function, Target target, TiledKernel tiled)
    implements Kernel {
  private static final int MOST_ROWS = 4;
  private static final int LEAST_COLUMNS = 256;
  private static final int BLOCK_COLUMNS = 512;

  /** The steps along the depth between a sum's load and its store. */
  private static final int STEPS = 4;

  public static Optional<Kernel> of(Function function, Contraction shape, Target target) {
    boolean suits =
        shape.node().op() instanceof Op.Dot
            && !shape.isQuantized()
            && shape.weights().op() instanceof Op.Parameter
            && !shape.hasConstantWeights()
            && Dim.product(shape.rowSizes()).bounds().min() <= MOST_ROWS
            && shape.columns().isAtLeast(Dim.of(LEAST_COLUMNS));
    return TiledKernel.of(function, shape, target)
        .filter(tiled -> suits)
        .map(tiled -> new StreamedKernel(function, target, tiled));
  }

  @Override
  public String llvm(String symbol) {
    Frame frame = new Frame(function, target);
    frame.branch(
        List.of(Dim.of(MOST_ROWS).minus(tiled.tiling().allRows())),
        () -> new Loops(frame, function, tiled.tiling()).emit(),
        () -> tiled.emit(frame));
    return frame.finish(symbol);
  }

  @Override
  public Dim scratchBytes() {
    return tiled.scratchBytes().max(Dim.of((long) MOST_ROWS * BLOCK_COLUMNS * Float.BYTES));
  }

  @Override
  public Dim work() {
    return tiled.work();
  }

  @Override
  public String path() {
    return "streamed";
  }

  private static final class Loops {
    private final Frame frame;
    private final Code code;
    private final ElementEmitter emitter;
    private final Shape vector;
    private final Element.Axis batch;
    private final Element.Axis row;
    private final Element.Axis k;
    private final Element.Axis column;
    private final Element input;
    private final Element weight;
    private final Epilogue epilogue;

    Loops(Frame frame, Function function, Tiling tiling) {
      this.frame = frame;
      code = frame.code();
      emitter = new ElementEmitter(frame);
      vector = Scalar.F32.lanes(tiling.lanes());
      Contraction shape = tiling.shape();
      Lowering lowering = new Lowering();
      batch = lowering.axis(tiling.batches());
      row = lowering.axis(tiling.allRows());
      k = lowering.axis(shape.run());
      column = lowering.axis(shape.columns());
      List<Dim> batches = Indices.unflatten(batch.index(), shape.batchSizes());
      List<Dim> place = Indices.unflatten(row.index(), shape.rowSizes());
      input = lowering.at(shape.input(), shape.inputIndex(batches, place, List.of(), k.index()));
      weight =
          lowering.at(
              shape.weights(), shape.weightIndex(batches, List.of(), k.index(), column.index()));
      epilogue =
          new Epilogue(lowering, function, shape.resultIndex(batches, place, column.index()));
    }

    void emit() {
      List<Dim> units = List.of(batch.extent(), column.extent().ceilDiv(BLOCK_COLUMNS));
      frame.loop(
          frame.share(Dim.product(units)),
          1,
          unit -> {
            List<Dim> index = Indices.unflatten(unit, units).stream().map(frame::fix).toList();
            block(new Scope().at(batch, index.get(0)), index.get(1));
          });
    }

    private void block(Scope matrix, Dim block) {
      frame.loop(
          Frame.Range.upTo(row.extent().times(BLOCK_COLUMNS)),
          vector.lanes(),
          i -> code.store(Value.zero(vector), frame.address(frame.scratch(), Scalar.F32, i)));
      Dim whole = frame.fix(k.extent().floorDiv(STEPS).times(STEPS));
      frame.loop(Frame.Range.upTo(whole), STEPS, first -> add(matrix, block, first, STEPS));
      frame.loop(new Frame.Range(whole, k.extent()), 1, first -> add(matrix, block, first, 1));
      frame.loop(
          row.extent(),
          r ->
              forEachVector(
                  matrix.at(row, r),
                  block,
                  (scope, sums) -> epilogue.store(frame, code.load(vector, sums), scope)));
    }

    /** Adds some steps to all of the block's sums, in the order of the depth as a tile does. */
    private void add(Scope matrix, Dim block, Dim first, int steps) {
      frame.loop(
          row.extent(),
          r -> {
            Scope line = matrix.at(row, r);
            List<Value> inputs =
                IntStream.range(0, steps)
                    .mapToObj(i -> emitter.value(input, line.at(k, first.plus(i))))
                    .toList();
            forEachVector(
                line,
                block,
                (scope, sums) -> {
                  Value sum = code.load(vector, sums);
                  for (int i = 0; i < steps; i++) {
                    Value weights = emitter.value(weight, scope.at(k, first.plus(i)));
                    weights = Lanes.all(vector.lanes()).fit(code, weights);
                    sum = code.math("fmuladd", inputs.get(i), weights, sum);
                  }
                  code.store(sum, sums);
                });
          });
    }

    /** Gives the body each vector of one row's columns in the block, and the place of its sums. */
    private void forEachVector(Scope line, Dim block, BiConsumer<Scope, Value> body) {
      int vectors = BLOCK_COLUMNS / vector.lanes();
      Dim end = block.plus(1).times(vectors).min(column.extent().ceilDiv(vector.lanes()));
      Dim shift = line.resolve(row.index()).minus(block).times(BLOCK_COLUMNS);
      frame.vectorLoop(
          column.extent(),
          vector.lanes(),
          new Frame.Range(block.times(vectors), frame.fix(end)),
          (first, lanes) ->
              body.accept(
                  line.along(column, first, lanes),
                  frame.address(frame.scratch(), Scalar.F32, first.plus(shift))));
    }
  }
}
