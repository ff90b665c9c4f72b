package dev.fleetc.compiler.codegen.matmul;

import com.google.common.math.LongMath;
import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.codegen.element.LoopPlan;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.weights.CompactWeights;
import dev.fleetc.compiler.target.MultiplyAdd;
import dev.fleetc.compiler.target.Target;
import java.math.RoundingMode;
import java.util.Comparator;
import java.util.List;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * How a contraction is cut up for a target. Columns go in panels, which are as wide as the register
 * tile. Rows go in blocks that stay in cache while the panels pass. The depth goes in slabs where a
 * whole panel would not stay in cache.
 *
 * @param taps the stretches of consecutive inputs that one row reads
 * @param run the length of each
 * @param splitK the lanes that share one column, each with its own part of the depth. More than one
 *     fill the vectors of a layer with few columns.
 * @param vectors the width of a whole panel
 * @param rows the height of the register tile
 */
public record Tiling(
    Contraction shape,
    Target.Vectors unit,
    MultiplyAdd multiplyAdd,
    int taps,
    Dim run,
    int splitK,
    int vectors,
    int rows) {
  /** How many independent sums it takes to keep the multipliers busy. */
  static final int LATENCY = 8;

  /** Fewer steps do not repay rearranging the sums for {@link MultiplyAdd#twoByTwo}. */
  static final int LEAST_PAIRED_STEPS = 4;

  /** Split-K must cut the cost to this share, since the cost model is rough. */
  private static final double SPLIT_COST = 0.85;

  /**
   * The cheapest tiling by the cost model.
   *
   * @param dense whether a run's inputs are contiguous, which split-K needs
   */
  public static Tiling of(Contraction shape, Target target, int taps, Dim run, boolean dense) {
    Target.Vectors unit = target.vectors();
    MultiplyAdd multiplyAdd = instructions(shape, unit, run);
    Tiling plain = cheapest(shape, unit, multiplyAdd, taps, run, 1);
    boolean linkerPacks =
        shape.hasConstantWeights()
            || CompactWeights.of(shape.node()).filter(c -> c.blocks().isEmpty()).isPresent();
    // A task packs for split-K only where that is a plain copy.
    boolean taskCopies =
        multiplyAdd == MultiplyAdd.FLOAT
            && shape.node().op() instanceof Op.Dot
            && shape.columns().is(1)
            && run.isConstant()
            && CompactWeights.of(shape.node()).isEmpty();
    if (!dense || !(linkerPacks || taskCopies) || !multiplyAdd.allowsSplitK()) {
      return plain;
    }
    return IntStream.iterate(
            linkerPacks ? 2 : unit.lanes(), splitK -> splitK <= unit.lanes(), splitK -> 2 * splitK)
        .mapToObj(splitK -> cheapest(shape, unit, multiplyAdd, taps, run, splitK))
        .min(Comparator.comparingDouble(Tiling::cost))
        .filter(split -> split.cost() < SPLIT_COST * plain.cost())
        .orElse(plain);
  }

  /** The tiling of a {@link BlockKernel}. Four-bit weights saturate no instruction. */
  public static Tiling inBlocks(Contraction shape, Target target, int taps, Dim run) {
    return cheapest(shape, target.vectors(), target.vectors().integerMultiplyAdd(), taps, run, 1);
  }

  /** The tiling of a dot, with the given instructions. */
  public static Tiling with(MultiplyAdd multiplyAdd, Contraction shape, Target.Vectors unit) {
    return cheapest(shape, unit, multiplyAdd, 1, shape.run(), 1);
  }

  private static MultiplyAdd instructions(Contraction shape, Target.Vectors unit, Dim run) {
    if (!shape.isQuantized()) {
      return MultiplyAdd.FLOAT;
    }
    MultiplyAdd fastest = unit.integerMultiplyAdd();
    return SaturationCorrection.suits(shape, run) ? fastest : fastest.forAnyWeights();
  }

  private static Tiling cheapest(
      Contraction shape,
      Target.Vectors unit,
      MultiplyAdd multiplyAdd,
      int taps,
      Dim run,
      int splitK) {
    Target.Tile tile = multiplyAdd == MultiplyAdd.FLOAT ? unit.floatTile() : unit.integerTile();
    long needed =
        shape.columns().ceilDiv(unit.lanes() / splitK).estimate(2 * LoopPlan.TYPICAL_SIZE);
    long height = Dim.product(shape.rowSizes()).bounds().max();
    IntUnaryOperator rows =
        width -> (int) Math.min(height, Math.min(tile.rows(), tile.accumulators() / width));
    int best =
        IntStream.rangeClosed(1, (int) Math.max(1, Math.min(needed, tile.vectors())))
            .boxed()
            .min(
                Comparator.comparingDouble(
                    width ->
                        rowCost(
                            needed, width, rows.applyAsInt(width), loadCost(unit, multiplyAdd))))
            .orElseThrow();
    return new Tiling(shape, unit, multiplyAdd, taps, run, splitK, best, rows.applyAsInt(best));
  }

  /**
   * The cost of one row, for constant weights. A partial step and the sum across lanes cost extra.
   */
  public double cost() {
    long needed = shape.columns().ceilDiv(vectorColumns()).value();
    long partial = run.value() % depth() == 0 ? 0 : 1;
    double step = rowCost(needed, vectors, rows, loadCost(unit, multiplyAdd));
    return taps * (step * (double) steps().value() + (double) partial)
        + (splitK == 1 ? 0 : (shape.isQuantized() || splitK > 2 ? 4.0 : 2.5) * (double) needed);
  }

  private static double loadCost(Target.Vectors unit, MultiplyAdd multiplyAdd) {
    return multiplyAdd == MultiplyAdd.FLOAT ? unit.loadCost() : 1;
  }

  /** The cost of one step of one row, over all panels. Loads count a little, to break ties. */
  private static double rowCost(long needed, int width, int rows, double loadCost) {
    double total = 0;
    for (long[] panels :
        new long[][] {{needed / width, width}, {needed % width == 0 ? 0 : 1, needed % width}}) {
      long loads = rows + panels[1];
      total +=
          (double) panels[0]
              * (Math.max((double) Math.max(rows * panels[1], LATENCY), loadCost * (double) loads)
                  + 0.25 * (double) loads);
    }
    return total / rows;
  }

  public int lanes() {
    return unit.lanes();
  }

  /** The same panels, for the tiles that are not among the {@link SafeTiles}. */
  Tiling unsaturated() {
    MultiplyAdd exact = MultiplyAdd.X86_MULTIPLY_MAGNITUDES;
    return new Tiling(shape, unit, exact, taps, run, splitK, vectors, rows);
  }

  /** The same panels, for tiles of another height. */
  public Tiling withRows(int height) {
    return new Tiling(shape, unit, multiplyAdd, taps, run, splitK, vectors, height);
  }

  int vectorColumns() {
    return lanes() / splitK;
  }

  public int panelColumns() {
    return vectors * vectorColumns();
  }

  /** How many inputs of a row one step consumes. */
  int depth() {
    return multiplyAdd.depth() * splitK;
  }

  /**
   * The heights of the tiles that cover a block: a whole tile, and then lower ones for the rows
   * that are left.
   */
  public List<Integer> heights() {
    Dim rest = allRows().mod(Dim.of(rows));
    return (rest.isConstant() ? Stream.of(rows, (int) rest.value()) : Stream.of(rows, 2, 1))
        .filter(height -> height > 0 && height <= rows)
        .distinct()
        .toList();
  }

  /** About how many vector instructions all the products take. */
  public Dim work() {
    return batches().times(allRows()).times(packedBytes()).floorDiv(unit.bytes());
  }

  public Dim batches() {
    return Dim.product(shape.batchSizes());
  }

  public Dim allRows() {
    return Dim.product(shape.rowSizes());
  }

  Dim panels() {
    return shape.columns().ceilDiv(panelColumns());
  }

  /** The steps of one run. The last may be partial. */
  Dim steps() {
    return run.ceilDiv(depth());
  }

  /**
   * How many steps a packed panel has. A quantized one starts with an extra step, which holds each
   * column's negated sum.
   */
  public Dim packedSteps() {
    return steps().times(taps).plus(shape.isQuantized() ? 1 : 0);
  }

  /**
   * Whether the linker lays each two whole steps of a run out for {@link MultiplyAdd#twoByTwo}: the
   * first holds both steps of a vector's first two columns, and the second those of the others.
   */
  boolean hasPairedSteps() {
    return multiplyAdd.twoByTwo().isPresent()
        && shape.hasConstantWeights()
        && run.value() / depth() / (taps > 1 ? 1 : slabs()) >= LEAST_PAIRED_STEPS
        && (taps > 1 || slabs() == 1 || steps().value() / slabs() % 2 == 0);
  }

  /** How much of a run those pairs hold. A last step that is read whole counts like any other. */
  long pairedDepth() {
    long read = WholeSteps.of(this).map(WholeSteps::run).orElse(run).value();
    return hasPairedSteps() ? read - read % (2L * depth()) : 0;
  }

  /** The bytes of all of one batch's packed weights. */
  Dim packedBytes() {
    return packedSteps().times(shape.columns().ceilDiv(vectorColumns())).times(unit.bytes());
  }

  /** Where among the packed bytes the panel with this first column starts. */
  public Dim panelStart(Dim batch, Dim column) {
    return batch.times(packedBytes()).plus(column.times(packedSteps()).times(4L * splitK));
  }

  /** How many slabs the depth is cut into. They divide the taps or, with one tap, the steps. */
  int slabs() {
    if (!run.isConstant() || run.value() % depth() != 0 || allRows().bounds().max() <= rows) {
      return 1;
    }
    long panelBytes = steps().value() * taps * vectors * unit.bytes();
    long parts = taps > 1 ? taps : steps().value();
    long least = LongMath.divide(panelBytes, unit.l2Bytes() / 4, RoundingMode.CEILING);
    return (int)
        LongStream.rangeClosed(least, Math.min(parts, 4 * least))
            .filter(n -> parts % n == 0)
            .findFirst()
            .orElse(1);
  }

  /**
   * Whether the weights of {@code batches} products are constants too large to stay in cache from
   * block to block.
   */
  public boolean streamsWeights(int batches) {
    return shape.hasConstantWeights() && batches * packedBytes().value() > unit.l2Bytes() / 4;
  }

  /** Whether so few rows read float weights that their first fetch is worth hiding. */
  boolean waitsForWeights() {
    return shape.hasConstantWeights()
        && !shape.isQuantized()
        && packedBytes().value() > 2L * unit.l1Bytes()
        && allRows().estimate(1) <= 256;
  }

  boolean hasSmallWeights() {
    return shape.hasConstantWeights() && !streamsWeights(1);
  }

  /** The most rows in a block. */
  int blockRows() {
    long rowBytes = run.estimate(LoopPlan.TYPICAL_SIZE) * taps * multiplyAdd.operand().bits() / 8;
    // Small weights stay in L2, so the block can be small enough for L1. Otherwise each block
    // streams or packs them again, and should be as large as L2 allows.
    boolean small = hasSmallWeights();
    long fitting = (small ? unit.l1Bytes() / 2 : unit.l2Bytes() / 2) / Math.max(1, rowBytes);
    long tiles = Math.max(small ? 4 : 16, Math.min(fitting / rows, small ? 16 : 48));
    return (int) Math.min(tiles, allRows().ceilDiv(rows).bounds().max()) * rows;
  }
}
