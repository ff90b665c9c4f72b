package dev.fleetc.io.blocks;

import dev.fleetc.compiler.ir.DType;
import dev.fleetc.compiler.ir.HalfFloats;

/** IEEE 754 floats of 16 bits, as files hold them. */
public final class Halves {
  private Halves() {}

  public static double value(short bits) {
    return HalfFloats.decode(DType.F16, bits);
  }
}
