package dev.fleetc.compiler.codegen.matmul.blockwise;

import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.codegen.matmul.CompactPanels;
import dev.fleetc.compiler.codegen.matmul.Panel;
import dev.fleetc.compiler.codegen.matmul.Prefetcher;
import dev.fleetc.compiler.codegen.matmul.Tiling;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.ir.weights.CompactWeights;
import java.util.List;
import java.util.Optional;
import java.util.function.DoublePredicate;
import java.util.function.LongUnaryOperator;
import java.util.function.ObjIntConsumer;
import java.util.stream.IntStream;

/**
 * Tiles for many rows, on instructions that are signed on both sides. A <i>strip</i> of a panel is
 * unpacked once, to bytes less their zero points, and all the rows then pass it.
 *
 * <p>Scratch memory holds a tile's totals, the {@link FirstSums}, the strip, and the rows. A block
 * of the strip has two vectors for each pair of steps and vector of columns, then the scales, and
 * then their <i>offsets</i>: minus a sum's first value times the scale. A block of a tile's rows
 * has eight bytes of each row for each pair of steps, and then each row's scale twice. So a
 * register holds two rows.
 */
record UnpackedTiles(BlockLayout layout) implements Tiles {
  /** With {@link #VECTORS}, as many as leave both the sums and the totals in 32 registers. */
  static final int ROWS = 6;

  static final int LANES = 4;
  static final int VECTOR_BYTES = 4 * LANES;

  /** The bytes of a tile's rows for one pair of steps. */
  static final int PAIR_BYTES = ROWS * BlockLayout.PAIR;

  private static final int VECTORS = 2;
  private static final int TILE_BYTES = ROWS * VECTORS * VECTOR_BYTES;
  private static final long STRIP_OFFSET = TILE_BYTES + FirstSums.BYTES;

  /** Any weight less this zero point, or a smaller one, fits a signed byte. */
  private static final int GREATEST_ZERO_POINT = 128;

  /** Its offset is still finite. */
  private static final double GREATEST_SCALE = 0x1p100;

  /** Empty if the target lacks the instructions, or the product never has a whole tile of rows. */
  static Optional<UnpackedTiles> of(BlockLayout packed) {
    Tiling tiling = packed.tiling();
    boolean suits =
        tiling.multiplyAdd().multipliesSignedBytes()
            && tiling.lanes() == LANES
            && tiling.allRows().bounds().max() >= ROWS;
    return suits
        ? Optional.of(new UnpackedTiles(new BlockLayout(tiling.withRows(ROWS), packed.product())))
        : Optional.empty();
  }

  /**
   * Appends to packed zero points or scales an element that is 1 if these tiles can take them all.
   * Such scales are rounded to 22 bits, which makes their offsets exact.
   */
  Tensor marked(Node parameter, Tensor packed) {
    CompactWeights.Blocks blocks = layout.product().blocks();
    if (parameter.equals(blocks.zeroPoints())) {
      return marked(packed, point -> point <= GREATEST_ZERO_POINT, bits -> bits);
    }
    return parameter.equals(blocks.scales())
        ? marked(packed, UnpackedTiles::hasOffset, bits -> (bits + 2) & ~3L)
        : packed;
  }

  private static Tensor marked(Tensor packed, DoublePredicate fits, LongUnaryOperator ifAllFit) {
    int count = packed.count();
    boolean fit = IntStream.range(0, count).mapToDouble(packed::getDouble).allMatch(fits);
    long mark = Tensor.ofLongs(Type.of(packed.dtype(), 1), i -> fit ? 1 : 0).bits(0);
    return Tensor.ofBits(
        Type.of(packed.dtype(), count + 1L),
        i -> i == count ? mark : fit ? ifAllFit.applyAsLong(packed.bits(i)) : packed.bits(i));
  }

  private static boolean hasOffset(double scale) {
    return scale == 0 || (Math.abs(scale) >= Float.MIN_NORMAL && Math.abs(scale) <= GREATEST_SCALE);
  }

  /** The conditions for a call to take these tiles: enough rows, and both marks. */
  List<Dim> conditions(Frame frame) {
    CompactWeights.Blocks blocks = layout.product().blocks();
    return List.of(
        layout.tiling().allRows().plus(-ROWS),
        mark(frame, blocks.zeroPoints(), Scalar.I8).plus(-1),
        mark(frame, blocks.scales(), Scalar.I32).plus(-1));
  }

  private Dim mark(Frame frame, Node parameter, Scalar bits) {
    Code code = frame.code();
    Value address = code.address(frame.tensor(parameter), bits, layout.allBlocks());
    return frame.bind(code.cast("zext", code.read(bits.lanes(1), address), Scalar.I64));
  }

  @Override
  public long scratchBytes() {
    return rowsOffset() + (long) layout.rowsAtOnce() / ROWS * layout.blocks() * rowsBlockBytes();
  }

  @Override
  public void round(Frame frame, Value scratch, Dim row, Dim block, Value floats) {
    Code code = frame.code();
    Value start = frame.address(row(frame, scratch, row), Scalar.I8, block.times(rowsBlockBytes()));
    ObjIntConsumer<Value> store =
        (bytes, first) -> {
          for (int k = 0; k < bytes.lanes(); k += BlockLayout.PAIR) {
            int skipped = k;
            code.store(
                code.shuffle(bytes, BlockLayout.PAIR, i -> skipped + i),
                code.address(start, Scalar.I8, (long) (first + k) * ROWS));
          }
        };
    Value step = new BlockRounding(code, layout).emit(floats, store).step();
    code.store(
        code.splat(step, 2), code.address(start, Scalar.I8, (long) layout.pairs() * PAIR_BYTES));
  }

  @Override
  public void multiply(Frame frame, Value scratch, Panel panel, Results results) {
    Code code = frame.code();
    FirstSums firstSums = FirstSums.filled(code, code.address(scratch, Scalar.I8, TILE_BYTES));
    frame.vectorLoop(
        panel.columns(),
        VECTORS * LANES,
        (column, lanes) -> {
          int vectors = (lanes.count() + LANES - 1) / LANES;
          Dim first = panel.firstColumn().plus(column);
          Panel strip =
              new Panel(panel.batch(), panel.block(), first, Dim.of(lanes.count()), vectors);
          Value weights = code.address(scratch, Scalar.I8, STRIP_OFFSET);
          frame.loop(
              Dim.of(layout.blocks()),
              block ->
                  unpack(
                      frame,
                      panel,
                      column,
                      vectors,
                      block,
                      frame.address(weights, Scalar.I8, block.times(stripBlockBytes(vectors)))));
          // An odd last row is multiplied beside whatever lies next to it, and stored alone.
          Frame.Range rows = panel.block();
          Dim whole = rows.to().minus(rows.from()).floorDiv(ROWS).times(ROWS);
          Dim rest = frame.fix(rows.from().plus(whole));
          for (int height : List.of(ROWS, 2)) {
            frame.loop(
                height == ROWS
                    ? new Frame.Range(rows.from(), rest)
                    : new Frame.Range(rest, rows.to()),
                height,
                row -> {
                  new UnpackedTile(frame, this, height, vectors, firstSums)
                      .multiply(row(frame, scratch, row.minus(rows.from())), weights, scratch);
                  results.accept(strip, row, rows.to().minus(row).min(Dim.of(height)), scratch);
                });
          }
        });
  }

  /** Whether the sums are squares of two rows by two columns, for the matrix instruction. */
  boolean hasSquares() {
    return layout.tiling().multiplyAdd().twoByTwo().isPresent();
  }

  long rowsBlockBytes() {
    return (layout.pairs() + 1L) * PAIR_BYTES;
  }

  long stripBlockBytes(int vectors) {
    return (layout.pairs() + 2L) * 2 * vectors * VECTOR_BYTES;
  }

  /** Unpacks one block of so many vectors of a panel, from this column of it on. */
  private void unpack(Frame frame, Panel panel, Dim column, int vectors, Dim block, Value to) {
    Code code = frame.code();
    CompactWeights.Blocks blocks = layout.product().blocks();
    Dim source = layout.weightOffset(panel, block).plus(column.times(4));
    Value packed = frame.address(frame.tensor(layout.product().values()), Scalar.I8, source);
    int panelPairBytes = panel.vectors() * VECTOR_BYTES;
    Prefetcher.ahead(code, packed, layout.pairs() * panelPairBytes);
    CompactPanels.Place place = panel.place();
    Dim perBlock = layout.perBlock().start(place, Dim.of(layout.blocks()), block).plus(column);
    for (int v = 0; v < vectors; v++) {
      Dim at = perBlock.plus((long) v * LANES);
      Value points =
          code.read(
              Scalar.I8.lanes(LANES),
              frame.address(frame.tensor(blocks.zeroPoints()), Scalar.I8, at));
      Value zeroPoints = code.shuffle(points, VECTOR_BYTES, i -> i / 4);
      Value first = code.address(to, Scalar.I8, 2L * v * VECTOR_BYTES);
      long pairBytes = 2L * vectors * VECTOR_BYTES;
      for (int pair = 0; pair < layout.pairs(); pair++) {
        long offset = (long) pair * panelPairBytes + (long) v * VECTOR_BYTES;
        Value both = code.read(zeroPoints.shape(), code.address(packed, Scalar.I8, offset));
        Value low = code.op("and", both, Value.integer(Scalar.I8, 15));
        Value high = code.op("lshr", both, Value.integer(Scalar.I8, 4));
        storePair(
            code,
            code.reinterpret(code.op("sub", low, zeroPoints), Scalar.I32),
            code.reinterpret(code.op("sub", high, zeroPoints), Scalar.I32),
            code.address(first, Scalar.I8, pair * pairBytes));
      }
      Value scales =
          code.read(
              Scalar.F32.lanes(LANES),
              frame.address(frame.tensor(blocks.scales()), Scalar.F32, at));
      Value laidOut =
          code.shuffle(scales, 2 * LANES, i -> hasSquares() ? i / LANES * 2 + i % 2 : i % LANES);
      code.store(laidOut, code.address(first, Scalar.I8, layout.pairs() * pairBytes));
      code.store(
          code.op("fmul", laidOut, Value.real(Scalar.F32, -BlockRounding.WHOLE)),
          code.address(first, Scalar.I8, (layout.pairs() + 1) * pairBytes));
    }
  }

  /**
   * Squares want both steps of two columns in a vector, and dot products a vector for each step.
   */
  private void storePair(Code code, Value first, Value second, Value address) {
    for (int half : List.of(0, 1)) {
      code.store(
          code.shuffle(
              first,
              second,
              LANES,
              i -> hasSquares() ? i % 2 * LANES + 2 * half + i / 2 : half * LANES + i),
          code.address(address, Scalar.I32, (long) half * LANES));
    }
  }

  private Value row(Frame frame, Value scratch, Dim row) {
    Dim tile = row.floorDiv(ROWS).times(layout.blocks() * rowsBlockBytes());
    Dim inTile = row.mod(Dim.of(ROWS)).times(BlockLayout.PAIR);
    return frame.address(scratch, Scalar.I8, frame.fix(tile.plus(inTile)).plus(rowsOffset()));
  }

  private long rowsOffset() {
    return BlockLoops.aligned(STRIP_OFFSET + layout.blocks() * stripBlockBytes(VECTORS));
  }
}
