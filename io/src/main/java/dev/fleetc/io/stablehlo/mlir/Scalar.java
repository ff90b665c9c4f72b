package dev.fleetc.io.stablehlo.mlir;

import static dev.fleetc.compiler.ErrorCode.UNSUPPORTED;

import com.google.common.collect.Maps;
import dev.fleetc.compiler.ModelException;
import dev.fleetc.compiler.ir.DType;
import java.util.Arrays;
import java.util.Locale;
import java.util.Map;

/**
 * The scalar types that can be read, named as MLIR names them. A narrow one, which the IR lacks, is
 * held in a wider type without loss.
 */
public enum Scalar {
  I1(DType.BOOL, 1),
  I2(DType.I8, 2),
  I4(DType.I8, 4),
  I8(DType.I8, 8),
  I16(DType.I16, 16),
  I32(DType.I32, 32),
  I64(DType.I64, 64),
  INDEX(DType.I64, 64),
  UI2(DType.U8, 2),
  UI4(DType.U8, 4),
  UI8(DType.U8, 8),
  UI16(DType.U16, 16),
  UI32(DType.U32, 32),
  UI64(DType.U64, 64),
  F16(DType.F32, 16),
  BF16(DType.F32, 16),
  F32(DType.F32, 32),
  F64(DType.F64, 64);

  private static final Map<String, Scalar> BY_NAME =
      Maps.uniqueIndex(Arrays.asList(values()), Scalar::toString);

  private final DType dtype;
  private final int bits;

  Scalar(DType dtype, int bits) {
    this.dtype = dtype;
    this.bits = bits;
  }

  /** What an element is stored as: a complex one's parts, or a quantized one's integer. */
  public static Scalar of(MlirType type) {
    MlirType stored = type.element();
    if (stored instanceof MlirType.Complex complex) {
      stored = complex.part();
    } else if (stored instanceof MlirType.Quantized quantized) {
      stored = quantized.storage();
    }
    Scalar scalar = BY_NAME.get(stored.toString());
    if (scalar == null) {
      throw ModelException.of(UNSUPPORTED, "the type %s is not supported", stored);
    }
    return scalar;
  }

  public DType dtype() {
    return dtype;
  }

  public boolean isNarrow() {
    return this != I1 && bits < dtype.bits();
  }

  int bits() {
    return bits;
  }

  /** How many bytes an element has in a file. */
  int bytes() {
    return (bits + 7) / 8;
  }

  /** The bits of {@link #dtype} for this type's own, which are the low ones of the argument. */
  long widen(long raw) {
    int spare = Long.SIZE - bits;
    return switch (this) {
      case F16 -> Float.floatToRawIntBits(half((int) raw));
      case BF16 -> (raw & 0xffff) << 16;
      default -> dtype.isSigned() ? raw << spare >> spare : raw << spare >>> spare;
    };
  }

  /** The bits of {@link #dtype} for the nearest value of this float type. */
  long nearest(double value) {
    if (this == F64) {
      return Double.doubleToRawLongBits(value);
    }
    int lowest = Math.max(Math.getExponent(value), this == F16 ? -14 : -126);
    double step = Math.scalb(1.0, lowest - (this == F16 ? 10 : this == BF16 ? 7 : 23));
    double rounded = Double.isFinite(value) ? Math.rint(value / step) * step : value;
    boolean overflows = this == F16 && Math.abs(rounded) >= 0x1p16;
    return Float.floatToRawIntBits((float) (overflows ? rounded / 0.0 : rounded));
  }

  /** A Boolean, a Long or a Double, from this type's own bits. */
  Object value(long raw) {
    long wide = widen(raw);
    return switch (dtype) {
      case BOOL -> wide != 0;
      case F32 -> (double) Float.intBitsToFloat((int) wide);
      case F64 -> Double.longBitsToDouble(wide);
      default -> wide;
    };
  }

  private static float half(int raw) {
    int exponent = (raw >> 10) & 31;
    int fraction = raw & 1023;
    float magnitude =
        exponent == 31
            ? (fraction == 0 ? Float.POSITIVE_INFINITY : Float.NaN)
            : Math.scalb(
                (float) (fraction + (exponent > 0 ? 1024 : 0)), Math.max(exponent, 1) - 25);
    return (raw & 0x8000) == 0 ? magnitude : -magnitude;
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
