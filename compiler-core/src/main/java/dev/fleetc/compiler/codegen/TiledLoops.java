package dev.fleetc.compiler.codegen;

import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Shape;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.ir.Dim;
import dev.fleetc.compiler.ir.Function;
import java.util.List;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.function.IntConsumer;
import java.util.function.ObjIntConsumer;
import java.util.stream.IntStream;

/** The loops around the register tile: over blocks of rows, panels, slabs and tiles. */
final class TiledLoops {
  /** A tile whose epilogues have more instructions than this in all loops over its rows. */
  private static final int UNROLLED_EPILOGUE = 480;

  private static final int CACHE_LINE = 64;

  /** Up to this many rows multiply by compact weights as those are unpacked, with no copy. */
  private static final int FEW_ROWS = 4;

  /** Where the parts of a task's scratch memory start. The table of rows is at 0. */
  record Scratch(Dim zeros, Dim partialSums, Dim panel, Dim end) {
    static Scratch of(Tiling tiling, InputRows inputs) {
      long panelStep = (long) tiling.vectors() * tiling.unit().bytes();
      Dim zeros = aligned(Dim.of(8L * tiling.blockRows() * inputs.tableEntries()));
      Dim partialSums =
          zeros.plus(tiling.shape().isPadded() ? aligned(tiling.run().times(4)) : Dim.ZERO);
      Dim panel = partialSums.plus(tiling.slabs() > 1 ? tiling.blockRows() * panelStep : 0);
      Dim packed =
          tiling.shape().hasConstantWeights() ? Dim.ZERO : tiling.packedSteps().times(panelStep);
      return new Scratch(zeros, partialSums, panel, panel.plus(packed));
    }

    private static Dim aligned(Dim bytes) {
      return bytes.ceilDiv(64).times(64);
    }
  }

  private final Frame frame;
  private final Code code;
  private final Tiling tiling;
  private final Contraction shape;
  private final InputRows inputs;
  private final Scratch scratch;
  private final Shape sums;
  private final Lowering lowering = new Lowering();
  private final Element.Axis batchAxis;
  private final Element.Axis rowAxis;
  private final Element.Axis columnAxis;
  private final Epilogue epilogue;

  TiledLoops(Frame frame, Function function, Tiling tiling, InputRows inputs) {
    this.frame = frame;
    this.code = frame.code();
    this.tiling = tiling;
    this.shape = tiling.shape();
    this.inputs = inputs;
    scratch = Scratch.of(tiling, inputs);
    sums = tiling.products().sum().lanes(tiling.lanes());
    batchAxis = lowering.axis(tiling.batches());
    rowAxis = lowering.axis(tiling.allRows());
    columnAxis = lowering.axis(shape.columns());
    List<Dim> row = Indices.unflatten(rowAxis.index(), shape.rowSizes());
    epilogue =
        new Epilogue(lowering, function, shape.resultIndex(batchIndex(), row, columnAxis.index()));
  }

  /** Tasks share out the pairs of a block and a panel, in that order. */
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
    Dim rows = tiling.allRows();
    Dim panels = frame.fix(tiling.panels());
    Dim blocks = blockCount(panels);
    Dim blockRows = frame.fix(ceilDiv(rows.ceilDiv(tiling.rows()), blocks)).times(tiling.rows());
    Frame.Range units = frame.share(tiling.batches().times(blocks).times(panels));
    frame.loop(
        new Frame.Range(frame.fix(units.from().floorDiv(panels)), ceilDiv(units.to(), panels)),
        1,
        i -> {
          Dim batch = tiling.batches().is(1) ? Dim.ZERO : frame.fix(i.floorDiv(blocks));
          Dim first = frame.fix(i.minus(batch.times(blocks)).times(blockRows).min(rows));
          Frame.Range block = new Frame.Range(first, frame.fix(first.plus(blockRows).min(rows)));
          Dim from = frame.fix(units.from().minus(i.times(panels)).max(Dim.ZERO));
          Dim to = frame.fix(units.to().minus(i.times(panels)).min(panels));
          frame.when(
              List.of(block.to().minus(first).plus(-1)),
              () -> {
                inputs.fillTable(frame, batch, block, frame.scratch(), zeros);
                frame.vectorLoop(
                    shape.columns(),
                    tiling.panelColumns(),
                    new Frame.Range(from, to),
                    (column, lanes) -> panel(batch, block, column, lanes));
              });
        });
  }

  /** Enough blocks for the cache and, where panels are too few to share evenly, for the tasks. */
  private Dim blockCount(Dim panels) {
    Dim least = frame.fix(tiling.allRows().ceilDiv(tiling.blockRows()));
    Dim tasks = frame.tasks();
    Dim units = tiling.batches().times(least).times(panels);
    Value even = code.compare("eq", frame.value(units.mod(tasks)), Value.index(0));
    Value many = frame.holds(List.of(units.minus(tasks.times(8))), Lanes.ONE);
    Value flat = frame.holds(List.of(Dim.of(tiling.rows()).minus(tiling.allRows())), Lanes.ONE);
    Value keep = code.op("or", code.op("or", even, many), flat);
    return frame.bind(
        code.select(keep, frame.value(least), frame.value(ceilDiv(least, tasks).times(tasks))));
  }

  private void panel(Dim batch, Frame.Range block, Dim column, Lanes lanes) {
    boolean whole = lanes.equals(Lanes.all(tiling.panelColumns()));
    Dim columns = whole ? Dim.of(tiling.panelColumns()) : shape.columns().minus(column);
    int vectors =
        columns.isConstant() ? (int) columns.ceilDiv(tiling.lanes()).value() : tiling.vectors();
    Value weights;
    if (shape.hasConstantWeights()) {
      Dim start =
          batch.times(tiling.packedBytes()).plus(column.times(tiling.packedSteps()).times(4));
      weights = frame.address(frame.tensor(shape.weights()), Scalar.I8, start);
    } else {
      weights = scratch(scratch.panel());
    }
    Panel panel = new Panel(batch, block, column, columns, vectors, weights);
    Optional<CompactPanels> compact = CompactPanels.of(tiling);
    Runnable fromPanel =
        () -> {
          if (!shape.hasConstantWeights()) {
            compact.ifPresentOrElse(
                panels -> expand(panels, panel),
                () -> new TaskPacking(frame, tiling, panel).emit());
          }
          frame.loop(Dim.of(tiling.slabs()), slab -> tiles(panel, slab));
        };
    if (compact.isPresent() && tiling.taps() == 1) {
      frame.branch(
          List.of(Dim.of(FEW_ROWS).minus(tiling.allRows())),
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
            code.store(weights.get(v), frame.address(panel.weights(), Scalar.F32, offset));
          }
        });
  }

  private void unpackingTiles(CompactPanels compact, Panel panel) {
    Dim all = tiling.allRows();
    List<Integer> heights = all.isConstant() ? List.of((int) all.value()) : List.of(2, 1);
    forEachTile(
        panel,
        tiling.allRows().bounds().max() <= tiling.rows() ? heights : List.of(2, 1),
        (row, height) -> {
          RegisterTile tile =
              new RegisterTile(
                  frame, tiling.products(), height, panel.vectors(), (r, v) -> initial(panel, v));
          List<Value> rows = rowStarts(panel, row, height, Dim.ZERO, Dim.ZERO);
          compact.forEachStep(
              frame,
              panel.place(),
              (k, weights) -> tile.accumulate(rows, k, inputs.stride(), weights));
          finish(panel, tile, row, height);
        });
  }

  /** Whole tiles, and then lower ones for what is left of the block. */
  private void tiles(Panel panel, Dim slab) {
    Dim rest = tiling.allRows().mod(Dim.of(tiling.rows()));
    List<Integer> heights =
        rest.isConstant()
            ? List.of(tiling.rows(), (int) rest.value())
            : List.of(tiling.rows(), 2, 1);
    IntConsumer prefetcher = weightPrefetcher(panel, slab);
    forEachTile(panel, heights, (row, height) -> tile(panel, slab, row, height, prefetcher));
  }

  private void forEachTile(Panel panel, List<Integer> heights, ObjIntConsumer<Dim> body) {
    Dim next = panel.block().from();
    for (int height :
        heights.stream().filter(h -> h > 0 && h <= tiling.rows()).distinct().toList()) {
      Dim end = frame.fix(next.plus(panel.block().to().minus(next).floorDiv(height).times(height)));
      frame.loop(new Frame.Range(next, end), height, row -> body.accept(row, height));
      next = end;
    }
  }

  /**
   * Fetches the weights that follow this slab, evenly over the steps of all of its tiles. Otherwise
   * the first tile of each slab would wait for memory while the others leave it idle.
   */
  private IntConsumer weightPrefetcher(Panel panel, Dim slab) {
    if (!tiling.streamsWeights()) {
      return steps -> {};
    }
    long stepBytes = (long) panel.vectors() * tiling.unit().bytes();
    Dim slabBytes = tiling.packedSteps().times(stepBytes).floorDiv(tiling.slabs());
    Dim tiles = panel.block().to().minus(panel.block().from()).ceilDiv(tiling.rows());
    Dim advance = frame.fix(ceilDiv(Dim.of(stepBytes), frame.fix(tiles)));
    Code.Variable ahead =
        code.variable(frame.address(panel.weights(), Scalar.I8, slab.plus(1).times(slabBytes)));
    return steps -> {
      code.prefetch(code.get(ahead));
      code.set(
          ahead,
          frame.address(code.get(ahead), Scalar.I8, advance.times(steps).min(Dim.of(CACHE_LINE))));
    };
  }

  /** A result too large for the cache is fetched while its sums are made. */
  private void prefetchResult(Panel panel, Dim row, int height) {
    long bytes = shape.node().type().count().bounds().max();
    if (bytes < tiling.unit().l2Bytes() / 2 / epilogue.resultBytes() || tiling.slabs() > 1) {
      return;
    }
    int vectorsInLine = Math.max(1, CACHE_LINE / (tiling.lanes() * epilogue.resultBytes()));
    for (int r = 0; r < height; r++) {
      for (int v = 0; v < panel.vectors(); v += vectorsInLine) {
        epilogue.prefetch(frame, scope(panel, row.plus(r), v));
      }
    }
  }

  private void tile(Panel panel, Dim slab, Dim row, int height, IntConsumer prefetcher) {
    prefetchResult(panel, row, height);
    int slabs = tiling.slabs();
    int vectors = panel.vectors();
    Products products = tiling.products();
    BiFunction<Integer, Integer, Value> partial =
        (r, v) -> {
          Dim slot = row.minus(panel.block().from()).plus(r).times(vectors).plus(v);
          return frame.address(
              scratch(scratch.partialSums()), sums.scalar(), slot.times(sums.lanes()));
        };
    RegisterTile tile =
        new RegisterTile(frame, products, height, vectors, (r, v) -> initial(panel, v));
    frame.when(List.of(slab.plus(-1)), () -> tile.load(partial));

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
                  .plus(skipped.floorDiv(products.depth()))
                  .plus(shape.isQuantized() ? 1 : 0);
          tile.accumulate(
              rows,
              run,
              inputs.stride(),
              frame.address(
                  panel.weights(), Scalar.I8, step.times((long) vectors * tiling.unit().bytes())),
              prefetcher);
        });
    frame.branch(
        List.of(slab.plus(1L - slabs)),
        () -> finish(panel, tile, row, height),
        () -> tile.store(partial));
  }

  /** The input of each row of a tile, so many inputs into a tap. */
  private List<Value> rowStarts(Panel panel, Dim row, int height, Dim tap, Dim skipped) {
    return IntStream.range(0, height)
        .mapToObj(
            r ->
                inputs.address(
                    frame, panel.batch(), panel.block(), row.plus(r), tap, frame.scratch()))
        .map(
            start ->
                frame.address(start, tiling.products().operand(), skipped.times(inputs.stride())))
        .toList();
  }

  /** A quantized sum starts at minus the zero point times the sum of its weights. */
  private Value initial(Panel panel, int vector) {
    if (!shape.isQuantized()) {
      return Value.zero(sums);
    }
    Value address = code.address(panel.weights(), Scalar.I32, (long) vector * sums.lanes());
    Value negatedSums =
        shape.hasConstantWeights() ? code.read(sums, address) : code.load(sums, address);
    Value offset = Value.integer(Scalar.I32, tiling.products().inputOffset());
    return code.op(
        "mul", negatedSums, code.op("sub", code.cast("zext", zeroPoint(), Scalar.I32), offset));
  }

  private void finish(Panel panel, RegisterTile tile, Dim row, int height) {
    int vectors = panel.vectors();
    if (height == 1 || height * vectors * epilogue.cost() <= UNROLLED_EPILOGUE) {
      for (int i = 0; i < height * vectors; i++) {
        epilogue.store(
            frame,
            tile.sum(i / vectors, i % vectors),
            scope(panel, row.plus(i / vectors), i % vectors));
      }
      return;
    }
    Value spilled = code.array(sums, height * vectors);
    BiFunction<Dim, Integer, Value> slot =
        (r, v) ->
            frame.address(spilled, sums.scalar(), r.times(vectors).plus(v).times(sums.lanes()));
    tile.store((r, v) -> slot.apply(Dim.of(r), v));
    frame.loop(
        Dim.of(height),
        r -> {
          for (int v = 0; v < vectors; v++) {
            epilogue.store(frame, code.load(sums, slot.apply(r, v)), scope(panel, row.plus(r), v));
          }
        });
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

  private static Dim ceilDiv(Dim dividend, Dim divisor) {
    return dividend.plus(divisor).plus(-1).floorDiv(divisor);
  }
}
