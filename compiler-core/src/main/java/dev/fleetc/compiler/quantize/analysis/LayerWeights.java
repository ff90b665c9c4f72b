package dev.fleetc.compiler.quantize.analysis;

import dev.fleetc.compiler.TimeLimit;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.weights.WeightMatrix;
import java.nio.FloatBuffer;
import java.util.Arrays;
import java.util.Optional;

/**
 * A layer's weights and biases, with as much of its shape as rounding them needs. It refers to no
 * graph, so that a worker can quantize a layer without its model.
 *
 * @param biases one for all output channels, or one for each
 * @param groups those of a grouped convolution, else 1
 * @param channelsInGroup the input channels that one group reads at each tap
 * @param inputScales how many scales the input has along its channels
 */
public record LayerWeights(
    Tensor values,
    WeightMatrix matrix,
    Optional<Tensor> biases,
    int groups,
    int channelsInGroup,
    int inputScales) {
  public double bias(int channel) {
    return biases.map(all -> all.getDouble(channel % all.count())).orElse(0.0);
  }

  public int group(int column) {
    return groups == 1 ? 0 : column / (matrix.channels() / groups);
  }

  /** For each group, the channel of the input by which each of a column's weights is multiplied. */
  public int[][] inputChannels() {
    int[][] channels = new int[groups][matrix.depth()];
    for (int group = 0; group < groups; group++) {
      int first = group * channelsInGroup;
      Arrays.setAll(channels[group], k -> (first + k % channelsInGroup) % inputScales);
    }
    return channels;
  }

  public float[] column(int column) {
    return columns(column, 1)[0];
  }

  /** Neighbouring columns, read in the order in which they lie. */
  public float[][] columns(int first, int count) {
    TimeLimit.check();
    FloatBuffer all = values.bytes().asFloatBuffer();
    float[][] weights = new float[count][matrix.depth()];
    int[] starts = matrix.starts(first, count);
    if (matrix.channelsInnermost()) {
      for (int k = 0; k < matrix.depth(); k++) {
        for (int c = 0; c < count; c++) {
          weights[c][k] = all.get(starts[c] + k * matrix.channels());
        }
      }
    } else {
      for (int c = 0; c < count; c++) {
        all.get(starts[c], weights[c]);
      }
    }
    return weights;
  }
}
