package dev.fleetc.compiler.quantize.weights;

import com.google.common.primitives.ImmutableDoubleArray;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.weights.WeightMatrix;
import java.nio.ByteBuffer;
import java.util.DoubleSummaryStatistics;
import java.util.stream.IntStream;

/**
 * One constant as integers: symmetric bytes with a scale for each output channel, or blocks of
 * four-bit values with a scale and a zero point each.
 *
 * @param values in the original's layout: i8, or u8 from 0 to 15
 * @param block the size of four-bit blocks, or 0 for bytes
 * @param scales f64, by channel or, for blocks, by column and block
 * @param zeroPoints u8, one for each scale
 * @param integerSums the sum of each column's values
 */
public record QuantizedWeights(
    Tensor values,
    WeightMatrix matrix,
    int block,
    Tensor scales,
    Tensor zeroPoints,
    ImmutableDoubleArray integerSums) {
  /** The position among the scales of a column's weight number {@code k}. */
  static int scaleIndex(WeightMatrix matrix, int block, int column, int k) {
    return block == 0 ? column % matrix.channels() : (column * matrix.depth() + k) / block;
  }

  public double scale(int column, int k) {
    return scales.getDouble(scaleIndex(matrix, block, column, k));
  }

  public int zeroPoint(int column, int k) {
    return (int) zeroPoints.bits(scaleIndex(matrix, block, column, k));
  }

  public DoubleSummaryStatistics allScales() {
    return IntStream.range(0, scales.count()).mapToDouble(scales::getDouble).summaryStatistics();
  }

  /** Their size in a library, scales included. */
  public long bytes() {
    return block == 0
        ? values.count() + 4L * scales.count()
        : values.count() / 2 + 5L * scales.count();
  }

  /**
   * The weights that a column's integers stand for, with the input's factors taken out again.
   *
   * @param channels the input channel of each weight
   */
  public float[] dequantize(int column, int[] channels, ImmutableDoubleArray factors) {
    float[] real = new float[matrix.depth()];
    byte[] integers = column(column);
    int run = block == 0 ? real.length : block;
    for (int first = 0; first < real.length; first += run) {
      double scale = scale(column, first);
      int zeroPoint = zeroPoint(column, first);
      for (int k = first; k < first + run; k++) {
        int steps = integers[k] - zeroPoint;
        real[k] = (float) (steps * scale / factors.get(channels[k]));
      }
    }
    return real;
  }

  private byte[] column(int column) {
    ByteBuffer all = values.bytes();
    byte[] integers = new byte[matrix.depth()];
    int first = matrix.index(column, 0);
    if (matrix.channelsInnermost()) {
      for (int k = 0; k < integers.length; k++) {
        integers[k] = all.get(first + k * matrix.channels());
      }
    } else {
      all.get(first, integers);
    }
    return integers;
  }
}
