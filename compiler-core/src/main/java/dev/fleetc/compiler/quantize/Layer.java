package dev.fleetc.compiler.quantize;

import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.Tensor;
import java.util.Optional;

/**
 * A contraction that can be quantized.
 *
 * @param activation the tensor whose elements it reads, above whatever only rearranges them
 * @param result the addition of its bias, or else the contraction
 * @param biases one for all channels, or one for each
 */
record Layer(Node contraction, Node activation, Node result, Optional<Tensor> biases) {
  Tensor weights() {
    return ((Op.Constant) contraction.operand(1).op()).value();
  }

  int channels() {
    return (int) contraction.dim(-1).value();
  }

  /** Weight {@code i} belongs to output channel {@code i / channelStride % channels}. */
  int channelStride() {
    return contraction.op() instanceof Op.Dot ? 1 : weights().count() / channels();
  }

  double bias(int channel) {
    return biases.map(values -> values.getDouble(channel % values.count())).orElse(0.0);
  }
}
