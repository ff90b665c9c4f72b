package dev.fleetc.compiler.ir.weights;

import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.size.Dim;
import java.util.Arrays;

/**
 * Where a contraction's weights lie, seen as one column of {@code depth} weights for each output
 * channel. A batched product has the columns of all its batches, one batch after another.
 */
public record WeightMatrix(int channels, int depth, int batches, boolean channelsInnermost) {
  /** The layout of a contraction's weights, whose sizes must be constants. */
  public static WeightMatrix of(Node contraction) {
    Node weights = contraction.operand(1);
    boolean dot = contraction.op() instanceof Op.Dot;
    int channels = (int) weights.dim(dot ? -1 : 0).value();
    int depth = (int) contraction.depth().value();
    int batches =
        dot ? (int) Dim.product(weights.dims().subList(0, weights.rank() - 2)).value() : 1;
    return new WeightMatrix(channels, depth, batches, dot);
  }

  public int columns() {
    return batches * channels;
  }

  public int count() {
    return columns() * depth;
  }

  /** The flat index of a column's weight number {@code k}. */
  public int index(int column, int k) {
    return channelsInnermost
        ? (column / channels * depth + k) * channels + column % channels
        : column * depth + k;
  }

  /** The flat index of the first weight of each of so many columns. */
  public int[] starts(int firstColumn, int count) {
    int[] starts = new int[count];
    Arrays.setAll(starts, c -> index(firstColumn + c, 0));
    return starts;
  }

  /** The output channel of the weight at a flat index. */
  public int channel(int index) {
    return channelsInnermost ? index % channels : index / depth;
  }

  /** The column of the weight at a flat index. */
  public int column(int index) {
    return channelsInnermost
        ? index / (channels * depth) * channels + index % channels
        : index / depth;
  }

  /** The position in its column of the weight at a flat index. */
  public int position(int index) {
    return channelsInnermost ? index / channels % depth : index % depth;
  }

  /**
   * The layout of scales or zero points, of which there is one for each block of {@code size}
   * weights.
   */
  public WeightMatrix inBlocksOf(int size) {
    return new WeightMatrix(channels, depth / size, batches, channelsInnermost);
  }
}
