package dev.fleetc.compiler.quantize;

import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.DType;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.ScalarFn;
import dev.fleetc.compiler.quantize.Ranges.Range;

/** The 256 values that a u8 activation can stand for: (q - zero point) * scale. */
record Grid(float scale, int zeroPoint) {
  static final int STEPS = 255;

  /** For a tensor that is always zero. It is small, since the next bias is rounded to it. */
  private static final float IDLE_SCALE = 0x1p-20f;

  static Grid covering(Range range) {
    float step = (float) (((double) range.max() - range.min()) / STEPS);
    float scale = step >= Float.MIN_NORMAL ? step : IDLE_SCALE;
    return new Grid(scale, Math.round(-range.min() / scale));
  }

  Node quantize(Builder b, Node x) {
    return b.map(ScalarFn.QUANTIZE, x, b.scalar(DType.F32, 1 / scale), zero(b));
  }

  Node dequantize(Builder b, Node q) {
    return b.map(ScalarFn.DEQUANTIZE, q, b.scalar(DType.F32, scale), zero(b));
  }

  Node zero(Builder b) {
    return b.scalar(DType.U8, zeroPoint);
  }
}
