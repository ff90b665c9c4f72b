package dev.fleetc.io.tflite;

import static dev.fleetc.compiler.ir.ScalarFn.ADD;
import static dev.fleetc.compiler.ir.ScalarFn.CEIL;
import static dev.fleetc.compiler.ir.ScalarFn.FLOOR;
import static dev.fleetc.compiler.ir.ScalarFn.LT;
import static dev.fleetc.compiler.ir.ScalarFn.SELECT;
import static dev.fleetc.compiler.ir.ScalarFn.SUB;

import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.io.blocks.Quantized;
import java.util.function.UnaryOperator;

/** Averages of quantized values, which often lie exactly between two integers. */
final class Steps {
  private Steps() {}

  /**
   * Applies a weighted average to the first operand. TFLite averages the stored integers, and
   * rounds halves away from zero: to round them to even would move every eighth result of a 2×2
   * pool.
   */
  static Node average(Builder b, Invocation n, UnaryOperator<Node> function) {
    if (!n.slot(0).isQuantized()) {
      return function.apply(n.real(0));
    }
    Node q = n.input(0);
    Quantized whole = Quantized.perTensor(b, q.dtype(), 1, 0);
    return whole.quantize(b, awayFromZero(b, function.apply(whole.dequantize(b, q))));
  }

  static Node awayFromZero(Builder b, Node x) {
    return b.map(
        SELECT, b.map(LT, x, 0), b.map(CEIL, b.map(SUB, x, 0.5)), b.map(FLOOR, b.map(ADD, x, 0.5)));
  }
}
