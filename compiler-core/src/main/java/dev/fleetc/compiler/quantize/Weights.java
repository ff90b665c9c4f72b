package dev.fleetc.compiler.quantize;

import com.google.common.primitives.Doubles;
import dev.fleetc.compiler.ir.DType;
import dev.fleetc.compiler.ir.Dim;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Tensor;
import dev.fleetc.compiler.ir.Type;
import java.util.Collections;
import java.util.List;
import java.util.Map;

/** One constant as symmetric i8 weights, with a scale for each output channel. */
final class Weights {
  private static final int LIMIT = 127;

  /** Rounding at most doubles a term, so what is within this before is within i32 after. */
  private static final double MAX_SUM = 0x1p30 - 0x1p10;

  private final Tensor original;
  private final int stride;
  private final double[] scales;
  private final Tensor values;

  /** The layers share the constant, and agree on which axis has the channels. */
  Weights(List<Layer> layers, Map<Node, Grid> grids) {
    original = layers.get(0).weights();
    stride = layers.get(0).channelStride();
    scales = new double[layers.get(0).channels()];
    double[] magnitudes = new double[scales.length];
    for (int i = 0; i < original.count(); i++) {
      double magnitude = Math.abs(original.getDouble(i));
      int channel = channel(i);
      scales[channel] = Math.max(scales[channel], magnitude / LIMIT);
      magnitudes[channel] += magnitude;
    }
    for (Layer layer : layers) {
      double step = grids.get(layer.activation()).scale();
      for (int c = 0; c < scales.length; c++) {
        double greatestSum = Grid.STEPS * magnitudes[c] + Math.abs(layer.bias(c)) / step;
        scales[c] = Doubles.max(scales[c], greatestSum / MAX_SUM, Float.MIN_NORMAL / step);
      }
    }
    values =
        Tensor.ofDoubles(
            original.type().withDType(DType.I8),
            i -> Math.rint(original.getDouble(i) / scales[channel(i)]));
  }

  Tensor values() {
    return values;
  }

  /** What rounding added to each weight, as f32. */
  Tensor errors() {
    return Tensor.ofDoubles(
        original.type(), i -> values.getDouble(i) * scales[channel(i)] - original.getDouble(i));
  }

  /** A layer's biases in the units of its sums. */
  Tensor biases(Layer layer, Grid input) {
    return Tensor.ofDoubles(
        perChannel(layer, DType.I32), c -> Math.rint(layer.bias(c) / (scales[c] * input.scale())));
  }

  /** The real value of one unit of a layer's sums. */
  Tensor units(Layer layer, Grid input) {
    return Tensor.ofDoubles(
        perChannel(layer, DType.F32), c -> Math.min(scales[c] * input.scale(), Float.MAX_VALUE));
  }

  private Type perChannel(Layer layer, DType dtype) {
    int rank = layer.contraction().rank();
    return new Type(dtype, Collections.nCopies(rank, Dim.ONE))
        .withDim(rank - 1, Dim.of(scales.length));
  }

  private int channel(int index) {
    return index / stride % scales.length;
  }
}
