package dev.fleetc.compiler.quantize.weights;

import com.google.common.primitives.Doubles;
import com.google.common.primitives.Floats;
import com.google.common.primitives.ImmutableDoubleArray;
import com.google.common.primitives.Ints;
import dev.fleetc.compiler.Buffers;
import dev.fleetc.compiler.TimeLimit;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.ir.weights.WeightMatrix;
import dev.fleetc.compiler.quantize.analysis.LayerWeights;
import dev.fleetc.compiler.quantize.calibrate.Moments;
import dev.fleetc.compiler.quantize.range.Range;
import dev.fleetc.compiler.target.BytePairs;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.ObjIntConsumer;

/** Chooses a layer's scales and rounds its weights, to nearest or with GPTQ's error feedback. */
public final class WeightRounding {
  static final int LIMIT = 127;
  private static final int NIBBLE_STEPS = 15;

  /** Rounding at most doubles a term, so what is within this before is within i32 after. */
  public static final double MAX_SUM = 0x1p30 - 0x1p10;

  /** Up to this depth no bytes can overflow the sums, however they were rounded. */
  private static final int MAX_COMPENSATED_DEPTH = 1 << 14;

  /** Columns are rounded side by side, so that passing their errors on is a long vector loop. */
  private static final int TOGETHER = 256;

  /** Deep columns go fewer at a time, so that their copy stays small. */
  private static final int MOST_IN_TILE = 1 << 20;

  /**
   * All that the integers depend on.
   *
   * @param factors by which the weights that meet each channel are multiplied
   * @param block the size of four-bit blocks, or 0 for bytes
   * @param safePairs whether each two neighbours stay within {@link BytePairs#SAFE_SUM}
   * @param leastScales for each channel, so that biases fit i32
   * @param compensating the rows for whose sums later weights make up the errors of earlier ones
   */
  record Problem(
      LayerWeights layer,
      ImmutableDoubleArray factors,
      int block,
      boolean perTensor,
      boolean safePairs,
      ImmutableDoubleArray leastScales,
      Optional<Moments> compensating) {}

  private final Problem problem;
  private final LayerWeights layer;
  private final WeightMatrix matrix;
  private final int[][] inputChannels;
  private final double[] factors;
  private final ByteBuffer values;

  /** By channel or, for blocks, by column and block. */
  private final double[] scales;

  private final byte[] zeroPoints;
  private final double[] integerSums;

  private WeightRounding(Problem problem) {
    this.problem = problem;
    layer = problem.layer;
    matrix = layer.matrix();
    inputChannels = layer.inputChannels();
    factors = problem.factors.toArray();
    values = Buffers.allocate(matrix.count());
    scales = new double[problem.block == 0 ? matrix.channels() : matrix.count() / problem.block];
    zeroPoints = new byte[scales.length];
    integerSums = new double[matrix.columns()];
    if (problem.block == 0) {
      forEachColumn(this::scaleChannel);
      if (problem.perTensor) {
        Arrays.fill(scales, Doubles.max(scales));
      }
    } else {
      forEachColumn(this::scaleBlocks);
    }
    Optional<Moments> rows =
        problem.compensating.filter(m -> matrix.depth() <= MAX_COMPENSATED_DEPTH);
    int inGroup = matrix.columns() / layer.groups();
    for (int group = 0; group < layer.groups(); group++) {
      Optional<float[][]> feedback =
          rows.isEmpty() ? Optional.empty() : Optional.of(rows.get().feedback(group));
      forEachTile(
          group * inGroup,
          inGroup,
          (first, weights) ->
              store(
                  first,
                  feedback
                      .map(shares -> roundWithFeedback(first, weights, shares))
                      .orElseGet(() -> roundToNearest(first, weights))));
    }
  }

  /** Visits so many columns a few at a time, with the number of the first of each few. */
  private void forEachTile(int firstColumn, int columns, BiConsumer<Integer, float[][]> visitor) {
    int together = Ints.constrainToRange(MOST_IN_TILE / matrix.depth(), 1, TOGETHER);
    for (int first = firstColumn; first < firstColumn + columns; first += together) {
      visitor.accept(
          first, layer.columns(first, Math.min(together, firstColumn + columns - first)));
    }
  }

  private void forEachColumn(ObjIntConsumer<float[]> visitor) {
    forEachTile(
        0,
        matrix.columns(),
        (first, weights) -> {
          for (int c = 0; c < weights.length; c++) {
            visitor.accept(weights[c], first + c);
          }
        });
  }

  static QuantizedWeights solve(Problem problem) {
    return new WeightRounding(problem).result();
  }

  private QuantizedWeights result() {
    DType dtype = problem.block == 0 ? DType.I8 : DType.U8;
    return new QuantizedWeights(
        Tensor.wrap(layer.values().type().withDType(dtype), values),
        matrix,
        problem.block,
        Tensor.ofDoubles(Type.of(DType.F64, scales.length), i -> scales[i]),
        Tensor.wrap(Type.of(DType.U8, scales.length), ByteBuffer.wrap(zeroPoints)),
        ImmutableDoubleArray.copyOf(integerSums));
  }

  private int place(int column, int k) {
    return QuantizedWeights.scaleIndex(matrix, problem.block, column, k);
  }

  private boolean endsSafePair(int k) {
    return problem.safePairs && k % 2 == 1;
  }

  private void scaleChannel(float[] weights, int column) {
    int[] channels = inputChannels[layer.group(column)];
    double greatest = 0;
    double sum = 0;
    double previous = 0;
    for (int k = 0; k < weights.length; k++) {
      double weight = weights[k] * factors[channels[k]];
      // Weights are finite, and Math.max is slow for its care about NaNs.
      greatest = Math.abs(weight) > greatest ? Math.abs(weight) : greatest;
      if (endsSafePair(k) && Math.abs(previous + weight) > greatest) {
        greatest = Math.abs(previous + weight);
      }
      sum += Math.abs(weight);
      previous = weight;
    }
    int c = column % matrix.channels();
    double fitting = problem.leastScales.get(c) + QuantizationParameters.STEPS * sum / MAX_SUM;
    scales[c] = Doubles.max(scales[c], greatest / LIMIT, fitting, Float.MIN_NORMAL);
  }

  private void scaleBlocks(float[] weights, int column) {
    for (int first = 0; first < weights.length; first += problem.block) {
      float[] block = Arrays.copyOfRange(weights, first, first + problem.block);
      Range range = new Range(Floats.min(block), Floats.max(block));
      float scale = (float) Math.max(Float.MIN_NORMAL, range.width() / NIBBLE_STEPS);
      scales[place(column, first)] = scale;
      zeroPoints[place(column, first)] = (byte) Math.round(-range.min() / scale);
    }
  }

  /** Rounds each weight of a column on its own. */
  private byte[] roundToNearest(int column, float[] weights) {
    int[] channels = inputChannels[layer.group(column)];
    byte[] integers = new byte[weights.length];
    int size = problem.block == 0 ? weights.length : problem.block;
    for (int first = 0; first < weights.length; first += size) {
      int place = place(column, first);
      for (int k = first; k < first + size; k++) {
        double step = scales[place] / factors[channels[k]];
        integers[k] = integer(weights[k] / step, zeroPoints[place], integers, k);
      }
    }
    return integers;
  }

  private byte[][] roundToNearest(int firstColumn, float[][] weights) {
    byte[][] integers = new byte[weights.length][];
    Arrays.setAll(integers, c -> roundToNearest(firstColumn + c, weights[c]));
    return integers;
  }

  /** Rounds some columns of one group, a position at a time, and passes the errors on. */
  private byte[][] roundWithFeedback(int firstColumn, float[][] weights, float[][] feedback) {
    int columns = weights.length;
    int[] channels = inputChannels[layer.group(firstColumn)];
    int size = problem.compensating.orElseThrow().block();
    int[] places = new int[columns];
    Arrays.setAll(places, c -> place(firstColumn + c, 0));
    byte[][] integers = new byte[columns][matrix.depth()];
    // What the earlier positions of a block have added to each later one.
    float[][] owed = new float[size][columns];
    for (int k = 0; k < matrix.depth(); k++) {
      TimeLimit.check();
      float[] errors =
          roundPosition(k, factors[channels[k]], weights, owed[k % size], places, integers);
      Arrays.fill(owed[k % size], 0);
      for (int later = k % size + 1; later < feedback[k].length; later++) {
        Moments.addMultiple(owed[later], errors, feedback[k][later]);
      }
    }
    return integers;
  }

  /** Rounds weight {@code k} of each column, with what it is owed, and gives the errors. */
  private float[] roundPosition(
      int k, double factor, float[][] weights, float[] owed, int[] places, byte[][] integers) {
    int block = problem.block == 0 ? 0 : k / problem.block;
    float[] errors = new float[weights.length];
    for (int c = 0; c < errors.length; c++) {
      float weight = weights[c][k];
      double step = scales[places[c] + block] / factor;
      int zero = zeroPoints[places[c] + block];
      integers[c][k] = integer((weight + owed[c]) / step, zero, integers[c], k);
      errors[c] = (float) (weight - (integers[c][k] - zero) * step);
    }
    return errors;
  }

  /** The integer for position {@code k} of a column whose earlier ones are settled. */
  private byte integer(double steps, int zeroPoint, byte[] column, int k) {
    int q = (int) (Math.rint(steps) + zeroPoint);
    q =
        problem.block == 0
            ? Math.max(-LIMIT, Math.min(LIMIT, q))
            : Math.max(0, Math.min(NIBBLE_STEPS, q));
    if (endsSafePair(k)) {
      q =
          Math.max(
              -BytePairs.SAFE_SUM - column[k - 1], Math.min(BytePairs.SAFE_SUM - column[k - 1], q));
    }
    return (byte) q;
  }

  private void store(int firstColumn, byte[][] integers) {
    int[] starts = matrix.starts(firstColumn, integers.length);
    for (int k = 0; matrix.channelsInnermost() && k < matrix.depth(); k++) {
      for (int c = 0; c < integers.length; c++) {
        values.put(starts[c] + k * matrix.channels(), integers[c][k]);
      }
    }
    for (int c = 0; c < integers.length; c++) {
      if (!matrix.channelsInnermost()) {
        values.put(starts[c], integers[c]);
      }
      integerSums[firstColumn + c] = sum(integers[c]);
    }
  }

  private static double sum(byte[] integers) {
    long sum = 0;
    for (byte q : integers) {
      sum += q;
    }
    return (double) sum;
  }
}
