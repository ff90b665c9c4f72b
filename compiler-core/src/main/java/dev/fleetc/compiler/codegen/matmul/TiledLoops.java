package dev.fleetc.compiler.codegen.matmul;

import com.google.common.math.IntMath;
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
import dev.fleetc.compiler.codegen.matmul.SaturationCorrection.Remedy;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.size.Dim;
import java.math.RoundingMode;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** The loops around the register tile: over blocks of rows, panels, slabs and tiles. */
final class TiledLoops {
  /**
   * If a tile's epilogues would take more instructions than this, they loop over its rows and are
   * not unrolled.
   */
  private static final int UNROLLED_EPILOGUE = 480;

  /** Where the parts of a task's scratch memory start. The indirection table is at 0. */
  record Scratch(Dim zeros, Dim marks, Dim partialSums, Dim panel, Dim end) {
    static Scratch of(Tiling tiling, InputRows inputs) {
      long panelStep = (long) tiling.vectors() * tiling.unit().bytes();
      Dim zeros = aligned(inputs.tableBytes(tiling.blockRows()));
      Dim marks = zeros.plus(tiling.shape().isPadded() ? aligned(tiling.run().times(4)) : Dim.ZERO);
      Dim partialSums = marks.plus(aligned(SafeTiles.bytes(tiling)));
      Dim panel = partialSums.plus(tiling.slabs() > 1 ? tiling.blockRows() * panelStep : 0);
      Dim packed =
          tiling.shape().hasConstantWeights() ? Dim.ZERO : tiling.packedSteps().times(panelStep);
      return new Scratch(zeros, marks, partialSums, panel, panel.plus(packed));
    }

    private static Dim aligned(Dim bytes) {
      return bytes.ceilDiv(64).times(64);
    }
  }

  /** Gives the tile that adds a run, by the number of its first step in the packed panel. */
  private interface StepTiles {
    RegisterTile from(Dim firstStep);
  }

  private final Frame frame;
  private final Code code;
  private final Tiling tiling;
  private final Contraction shape;
  private final InputRows inputs;
  private final RowBlocks.Rows range;
  private final Scratch scratch;
  private final Shape sums;
  private final Lowering lowering = new Lowering();
  private final Element.Axis batchAxis;
  private final Element.Axis rowAxis;
  private final Element.Axis columnAxis;
  private final Epilogue epilogue;

  TiledLoops(
      Frame frame, Function function, Tiling tiling, InputRows inputs, RowBlocks.Rows range) {
    this.frame = frame;
    this.code = frame.code();
    this.tiling = tiling;
    this.shape = tiling.shape();
    this.inputs = inputs;
    this.range = range;
    scratch = Scratch.of(tiling, inputs);
    sums = tiling.multiplyAdd().sum().lanes(tiling.lanes());
    batchAxis = lowering.axis(tiling.batches());
    rowAxis = lowering.axis(tiling.allRows());
    columnAxis = lowering.axis(shape.columns());
    List<Dim> row = Indices.unflatten(rowAxis.index(), shape.rowSizes());
    List<Dim> index = shape.resultIndex(batchIndex(), row, columnAxis.index());
    epilogue =
        tiling.splitK() == 1
            ? Epilogue.afterBias(lowering, function, index)
            : new Epilogue(lowering, function, index);
  }

  void emit() {
    Value zeros = scratch(scratch.zeros());
    if (shape.isPadded()) {
      Value zero = shape.isQuantized() ? zeroPoint() : Value.real(Scalar.F32, 0);
      frame.vectorLoop(
          tiling.run(),
          tiling.lanes(),
          (first, lanes) ->
              code.store(
                  code.splat(zero, tiling.lanes()), frame.address(zeros, zero.scalar(), first)));
    }
    new RowBlocks(frame, tiling, tiling.blockRows())
        .forEach(
            tiling.batches(),
            range.rows(),
            (batch, block, panels) -> {
              inputs.fillTable(frame, batch, block, frame.scratch(), zeros);
              if (tiling.multiplyAdd().saturates()) {
                safeTiles(block)
                    .mark(
                        zeroPoint(),
                        (row, tap) ->
                            inputs.address(frame, batch, block, row, tap, frame.scratch()));
              }
              Panel.forEach(frame, tiling, batch, block, panels, this::panel);
            });
  }

  private SafeTiles safeTiles(Frame.Range block) {
    return new SafeTiles(frame, tiling, block, scratch(scratch.marks()));
  }

  private Value weights(Panel panel) {
    return shape.hasConstantWeights()
        ? frame.address(
            frame.tensor(shape.weights()),
            Scalar.I8,
            tiling.panelStart(panel.batch(), panel.firstColumn()))
        : scratch(scratch.panel());
  }

  private void panel(Panel panel) {
    Optional<CompactPanels> compact = CompactPanels.of(tiling);
    Runnable fromPanel =
        () -> {
          if (!shape.hasConstantWeights()) {
            compact.ifPresentOrElse(
                panels -> expand(panels, panel),
                () -> new RuntimePacking(frame, tiling, panel, weights(panel)).emit());
          }
          frame.loop(Dim.of(tiling.slabs()), slab -> tiles(panel, slab));
        };
    if (compact.isPresent() && tiling.taps() == 1) {
      frame.branch(
          List.of(Dim.of(compact.get().fewRows()).minus(tiling.allRows())),
          () -> unpackingTiles(compact.get(), panel),
          fromPanel);
    } else {
      fromPanel.run();
    }
  }

  private void expand(CompactPanels compact, Panel panel) {
    compact.forEachStep(
        frame,
        panel.place(),
        (k, weights) -> {
          for (int v = 0; v < panel.vectors(); v++) {
            Dim offset = k.times(panel.vectors()).plus(v).times(tiling.lanes());
            code.store(weights.get(v), frame.address(weights(panel), Scalar.F32, offset));
          }
        });
  }

  private void unpackingTiles(CompactPanels compact, Panel panel) {
    panel.forEachTile(
        frame,
        tiling.heights().stream().filter(height -> height <= compact.fewRows()).toList(),
        (row, height) -> {
          // Neighbouring steps add to different sums, so that none waits for the one before.
          int spare = Math.min(Tiling.LATENCY, tiling.unit().floatTile().accumulators());
          int ways = Ints.constrainToRange(spare / height / panel.vectors(), 1, compact.unrolled());
          List<RegisterTile> tiles =
              Stream.generate(
                      () ->
                          new RegisterTile(
                              frame, tiling, height, panel.vectors(), (r, v) -> Value.zero(sums)))
                  .limit(ways)
                  .toList();
          List<Value> rows = rowStarts(panel, row, height, Dim.ZERO, Dim.ZERO);
          compact.forEachStep(
              frame,
              panel.place(),
              (k, weights) ->
                  tiles
                      .get((int) (k.constantTerm() % ways))
                      .accumulate(rows, k, inputs.stride(), weights));
          tiles.subList(1, ways).forEach(tiles.get(0)::add);
          finish(panel, tiles.get(0), row, height);
        });
  }

  private void tiles(Panel panel, Dim slab) {
    Dim slabBytes =
        tiling
            .packedSteps()
            .times((long) panel.vectors() * tiling.unit().bytes())
            .floorDiv(tiling.slabs());
    IntConsumer prefetcher =
        tiling.streamsWeights(1) || tiling.waitsForWeights()
            ? Prefetcher.weights(
                frame,
                tiling,
                panel,
                frame.address(weights(panel), Scalar.I8, slab.plus(1).times(slabBytes)))
            : CompactPanels.of(tiling)
                .map(compact -> compact.prefetchNext(frame, panel, slab))
                .orElse(steps -> {});
    panel.forEachTile(
        frame, range.heights(), (row, height) -> tile(panel, slab, row, height, prefetcher));
  }

  /**
   * Fetches the rows of tensors that are too large for the cache. Small blocks each fetch the next
   * one, in its order in memory. In a large block, a tile fetches the next tile's results.
   */
  private IntConsumer rowPrefetcher(Panel panel, Dim row, int height) {
    IntConsumer all = steps -> {};
    if (tiling.slabs() > 1 || tiling.allRows().bounds().max() <= tiling.blockRows()) {
      return all;
    }
    List<Prefetcher.Stream> streams = new ArrayList<>(epilogue.streams(frame));
    if (!tiling.hasSmallWeights()) {
      streams.stream()
          .filter(stream -> isLarge(stream, shape.columns()))
          .forEach(stream -> prefetchTile(stream, panel, row.plus(height), height));
      return all;
    }
    inputs.stream(frame, batchAxis.index(), rowAxis.index()).ifPresent(streams::add);
    Scope ahead =
        new Scope()
            .at(batchAxis, panel.batch())
            .at(rowAxis, row.plus(tiling.blockRows()))
            .at(columnAxis, Dim.ZERO);
    for (Prefetcher.Stream stream : streams) {
      Dim slope = stream.offset().slope(rowAxis.symbol()).orElse(Dim.ZERO);
      if ((slope.equals(shape.columns()) || slope.equals(tiling.run())) && isLarge(stream, slope)) {
        long share =
            slope.times((long) height * stream.dtype().bytes()).ceilDiv(tiling.panels()).value();
        Dim skipped = panel.firstColumn().floorDiv(tiling.panelColumns()).times(share);
        Value first = frame.address(stream.address(frame, ahead), Scalar.I8, skipped);
        all =
            all.andThen(
                Prefetcher.span(frame, first, share, tiling.taps() * tiling.steps().value()));
      }
    }
    return all;
  }

  private boolean isLarge(Prefetcher.Stream stream, Dim rowLength) {
    long elements = tiling.batches().times(tiling.allRows()).times(rowLength).bounds().max();
    return elements >= tiling.unit().l2Bytes() / 2 / stream.dtype().bytes();
  }

  private void prefetchTile(Prefetcher.Stream stream, Panel panel, Dim row, int height) {
    int vectorsInLine =
        Math.max(1, Prefetcher.CACHE_LINE / (tiling.lanes() * stream.dtype().bytes()));
    for (int r = 0; r < height; r++) {
      for (int v = 0; v < resultVectors(panel); v += vectorsInLine) {
        code.prefetch(stream.address(frame, scope(panel, row.plus(r), v)), 2);
      }
    }
  }

  private void tile(Panel panel, Dim slab, Dim row, int height, IntConsumer weightPrefetcher) {
    IntConsumer prefetcher = weightPrefetcher.andThen(rowPrefetcher(panel, row, height));
    int slabs = tiling.slabs();
    int vectors = panel.vectors();

    BiFunction<Integer, Integer, Value> partial =
        (r, v) -> {
          Dim slot = row.minus(panel.block().from()).plus(r).times(vectors).plus(v);
          return frame.address(
              scratch(scratch.partialSums()), sums.scalar(), slot.times(sums.lanes()));
        };
    RegisterTile tile =
        new RegisterTile(frame, tiling, height, vectors, (r, v) -> initial(panel, v));
    frame.when(List.of(slab.plus(-1)), () -> tile.load(partial));

    List<Dim> last = List.of(slab.plus(1L - slabs));
    Consumer<StepTiles> multiply = sums -> multiply(sums, panel, slab, row, height, prefetcher);
    if (tiling.multiplyAdd().saturates()) {
      SaturationCorrection correction = new SaturationCorrection(frame, tiling);
      code.branch(
          safeTiles(panel.block()).holds(row),
          () -> multiply.accept(first -> tile),
          () -> {
            code.branch(
                correction.uses(Remedy.FLIPS),
                () ->
                    multiply.accept(
                        first -> tile.flipping(k -> correction.flips(panel, first.plus(k)))),
                () -> multiply.accept(first -> tile.with(tiling.unsaturated())));
            frame.when(last, () -> correction.addShortfalls(panel, tile));
          });
      frame.when(
          last,
          () ->
              correction.addExtraSteps(
                  panel, tile, (tap, k) -> rowStarts(panel, row, height, tap, k)));
    } else {
      multiply.accept(first -> tile);
    }
    frame.branch(last, () -> finish(panel, tile, row, height), () -> tile.store(partial));
  }

  private void multiply(
      StepTiles tile, Panel panel, Dim slab, Dim row, int height, IntConsumer prefetcher) {
    Runnable inOrder = () -> multiplyInOrder(tile, panel, slab, row, height, prefetcher);
    Stripes.of(tiling, panel)
        .ifPresentOrElse(
            stripes ->
                frame.branch(
                    Stripes.fewRows(tiling),
                    () -> multiplyInStripes(tile, panel, slab, row, height, stripes),
                    inOrder),
            inOrder);
  }

  private void multiplyInStripes(
      StepTiles tile, Panel panel, Dim slab, Dim row, int height, Stripes stripes) {
    Dim steps = tiling.steps().floorDiv(tiling.slabs());
    Dim first = slab.times(steps).plus(shape.isQuantized() ? 1 : 0);
    Value weights = frame.address(weights(panel), Scalar.I8, first.times(stripes.stepBytes()));
    List<Value> rows =
        rowStarts(panel, row, height, Dim.ZERO, slab.times(steps).times(tiling.depth()));
    stripes.forEachTurn(
        frame,
        panel.block(),
        row,
        height,
        weights,
        step -> {
          Dim skipped = step.times(tiling.depth()).times(inputs.stride());
          tile.from(first.plus(step))
              .accumulate(
                  rows.stream()
                      .map(start -> frame.address(start, tiling.multiplyAdd().operand(), skipped))
                      .toList(),
                  Dim.of((long) stripes.steps() * tiling.depth()),
                  inputs.stride(),
                  frame.address(weights, Scalar.I8, step.times(stripes.stepBytes())),
                  unused -> {});
        });
  }

  private void multiplyInOrder(
      StepTiles tile, Panel panel, Dim slab, Dim row, int height, IntConsumer prefetcher) {
    int slabs = tiling.slabs();
    int vectors = panel.vectors();
    int taps = Math.max(1, tiling.taps() / slabs);
    Dim run = tiling.taps() > 1 ? tiling.run() : tiling.run().floorDiv(slabs);
    Dim skipped = tiling.taps() > 1 ? Dim.ZERO : slab.times(run);
    frame.loop(
        Dim.of(taps),
        t -> {
          Dim tap = tiling.taps() > 1 ? slab.times(taps).plus(t) : Dim.ZERO;
          List<Value> rows = rowStarts(panel, row, height, tap, skipped);
          Dim step =
              tap.times(tiling.steps())
                  .plus(skipped.floorDiv(tiling.depth()))
                  .plus(shape.isQuantized() ? 1 : 0);
          Optional<WholeSteps> whole = WholeSteps.of(tiling);
          tile.from(step)
              .accumulate(
                  whole.map(steps -> steps.starts(frame, rows, row)).orElse(rows),
                  whole.map(WholeSteps::run).orElse(run),
                  inputs.stride(),
                  frame.address(
                      weights(panel),
                      Scalar.I8,
                      step.times((long) vectors * tiling.unit().bytes())),
                  prefetcher);
        });
  }

  /** The address of each row of a tile, {@code skipped} inputs into a tap. */
  private List<Value> rowStarts(Panel panel, Dim row, int height, Dim tap, Dim skipped) {
    return IntStream.range(0, height)
        .mapToObj(
            r ->
                inputs.address(
                    frame, panel.batch(), panel.block(), row.plus(r), tap, frame.scratch()))
        .map(
            start ->
                frame.address(
                    start, tiling.multiplyAdd().operand(), skipped.times(inputs.stride())))
        .toList();
  }

  /** A quantized sum starts at minus the zero point times the sum of its weights. */
  private Value initial(Panel panel, int vector) {
    if (!shape.isQuantized()) {
      return Value.zero(sums);
    }
    Value address = code.address(weights(panel), Scalar.I32, (long) vector * sums.lanes());
    Value negatedSums =
        shape.hasConstantWeights() ? code.read(sums, address) : code.load(sums, address);
    Value offset = Value.integer(Scalar.I32, tiling.multiplyAdd().inputOffset());
    Value centre = code.op("sub", code.cast("zext", zeroPoint(), Scalar.I32), offset);
    Value start = code.op("mul", negatedSums, centre);
    return tiling.splitK() == 1
        ? epilogue.plusBias(frame, start, scope(panel, Dim.ZERO, vector))
        : start;
  }

  private void finish(Panel panel, RegisterTile tile, Dim row, int height) {
    int vectors = panel.vectors();
    int width = resultVectors(panel);
    if (shape.columns().is(1) && !shape.isQuantized() && height > 1) {
      finishColumn(panel, tile, row, height);
      return;
    }
    if (vectors % tiling.splitK() == 0
        && (tiling.splitK() == 1 || !shape.isQuantized())
        && (height == 1 || height * width * epilogue.cost() <= UNROLLED_EPILOGUE)) {
      List<Scope> scopes =
          IntStream.range(0, height * width)
              .mapToObj(i -> scope(panel, row.plus(i / width), i % width))
              .toList();
      epilogue.store(frame, tile.totals(), scopes);
      return;
    }
    List<Value> totals = tile.totals();
    // With split-K, a row's last vector may reach past the totals.
    Value spilled = code.array(sums, totals.size() + 1);
    for (int i = 0; i < totals.size(); i++) {
      code.store(totals.get(i), code.address(spilled, sums.scalar(), (long) i * sums.lanes()));
    }
    int atOnce = epilogue.rowsAtOnce(frame, height, width);
    frame.loop(
        Frame.Range.upTo(Dim.of(height)),
        atOnce,
        first -> {
          List<Value> loaded = new ArrayList<>();
          List<Scope> scopes = new ArrayList<>();
          for (int i = 0; i < atOnce * width; i++) {
            Dim r = first.plus(i / width);
            int v = i % width;
            Dim slot =
                r.times((long) vectors * tiling.vectorColumns()).plus((long) v * sums.lanes());
            scopes.add(scope(panel, row.plus(r), v));
            Shape needed = sums.scalar().lanes(scopes.get(i).lanes().count());
            loaded.add(code.load(needed, frame.address(spilled, sums.scalar(), slot)));
          }
          epilogue.store(frame, loaded, scopes);
        });
  }

  /** With a single column, the lanes of the epilogue run along the rows. */
  private void finishColumn(Panel panel, RegisterTile tile, Dim row, int height) {
    List<Value> totals = tile.totals();
    Value column = Value.zero(sums.scalar().lanes(height));
    for (int r = 0; r < height; r++) {
      int slot = r * tiling.vectorColumns();
      Value total = code.extract(totals.get(slot / sums.lanes()), slot % sums.lanes());
      column = code.insert(column, total, r);
    }
    Scope scope = new Scope().at(batchAxis, panel.batch()).at(columnAxis, Dim.ZERO);
    epilogue.store(frame, column, scope.along(rowAxis, row, Lanes.all(height)));
  }

  private int resultVectors(Panel panel) {
    return IntMath.divide(panel.vectors(), tiling.splitK(), RoundingMode.CEILING);
  }

  private Scope scope(Panel panel, Dim row, int vector) {
    Scope scope = new Scope().at(batchAxis, panel.batch()).at(rowAxis, row);
    return panel.along(frame, scope, columnAxis, vector);
  }

  private Value zeroPoint() {
    return new ElementEmitter(frame)
        .value(lowering.at(shape.node().operand(2), List.of()), new Scope());
  }

  private List<Dim> batchIndex() {
    return Indices.unflatten(batchAxis.index(), shape.batchSizes());
  }

  private Value scratch(Dim offset) {
    return frame.address(frame.scratch(), Scalar.I8, offset);
  }
}
