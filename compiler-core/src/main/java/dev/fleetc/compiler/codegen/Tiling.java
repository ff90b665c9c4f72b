package dev.fleetc.compiler.codegen;

import com.google.common.math.LongMath;
import dev.fleetc.compiler.ir.Dim;
import dev.fleetc.compiler.target.Target;
import java.math.RoundingMode;
import java.util.Comparator;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * How a contraction is cut up for a target. Columns go in panels, which are as wide as the register
 * tile. Rows go in blocks that stay in cache while the panels pass. The depth goes in slabs where a
 * whole panel would not stay in cache.
 *
 * @param taps the stretches of consecutive inputs that one row reads
 * @param run the length of each
 * @param vectors the width of a whole panel
 * @param rows the height of the register tile
 */
record Tiling(
    Contraction shape,
    Target.Vectors unit,
    Products products,
    int taps,
    Dim run,
    int vectors,
    int rows) {
  /** Independent sums that keep the multipliers busy. */
  private static final int LATENCY = 8;

  static Tiling of(Contraction shape, Target target, int taps, Dim run) {
    Target.Vectors unit = target.vectors();
    Target.Tile tile = shape.isQuantized() ? unit.integerTile() : unit.floatTile();
    long needed = shape.columns().ceilDiv(unit.lanes()).estimate(2 * LoopPlan.TYPICAL_SIZE);
    long height = Dim.product(shape.rowSizes()).bounds().max();
    IntUnaryOperator rows =
        width -> (int) Math.min(height, Math.min(tile.rows(), tile.accumulators() / width));
    int best =
        IntStream.rangeClosed(1, (int) Math.max(1, Math.min(needed, tile.vectors())))
            .boxed()
            .min(
                Comparator.comparingDouble(width -> rowCost(needed, width, rows.applyAsInt(width))))
            .orElseThrow();
    return new Tiling(
        shape, unit, Products.of(shape, target), taps, run, best, rows.applyAsInt(best));
  }

  /** The cost of one step of one row, over all panels. Loads count a little, to break ties. */
  private static double rowCost(long needed, int width, int rows) {
    double total = 0;
    for (long[] panels :
        new long[][] {{needed / width, width}, {needed % width == 0 ? 0 : 1, needed % width}}) {
      long loads = rows + panels[1];
      total +=
          (double) panels[0]
              * ((double) Math.max(Math.max(rows * panels[1], loads), LATENCY)
                  + 0.25 * (double) loads);
    }
    return total / rows;
  }

  int lanes() {
    return unit.lanes();
  }

  int panelColumns() {
    return vectors * lanes();
  }

  Dim batches() {
    return Dim.product(shape.batchSizes());
  }

  Dim allRows() {
    return Dim.product(shape.rowSizes());
  }

  Dim panels() {
    return shape.columns().ceilDiv(panelColumns());
  }

  /** The steps of one run. The last may be partial. */
  Dim steps() {
    return run.ceilDiv(products.depth());
  }

  /** The vectors in one column of a packed panel. A quantized one starts with its sums. */
  Dim packedSteps() {
    return steps().times(taps).plus(shape.isQuantized() ? 1 : 0);
  }

  /** The bytes of all of one batch's packed weights. */
  Dim packedBytes() {
    return packedSteps().times(shape.columns().ceilDiv(lanes())).times(unit.bytes());
  }

  /** How many slabs the depth is cut into. They divide the taps or, with one tap, the steps. */
  int slabs() {
    if (!run.isConstant()
        || run.value() % products.depth() != 0
        || allRows().bounds().max() <= rows) {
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

  /** Whether the weights are constants too large to stay in cache from block to block. */
  boolean streamsWeights() {
    return shape.hasConstantWeights() && packedBytes().value() > unit.l2Bytes() / 4;
  }

  /** The most rows in a block. */
  int blockRows() {
    long rowBytes = run.estimate(LoopPlan.TYPICAL_SIZE) * taps * products.operand().bits() / 8;
    // Small weights stay in L2, so the block can be small enough for L1. Otherwise each block
    // streams or packs them again, and should be as large as L2 allows.
    boolean small = shape.hasConstantWeights() && !streamsWeights();
    long fitting = (small ? unit.l1Bytes() / 2 : unit.l2Bytes() / 2) / Math.max(1, rowBytes);
    long tiles = Math.max(small ? 4 : 16, Math.min(fitting / rows, small ? 16 : 48));
    return (int) Math.min(tiles, allRows().ceilDiv(rows).bounds().max()) * rows;
  }
}
