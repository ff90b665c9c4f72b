package dev.fleetc.compiler.target;

import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Value;
import java.util.List;

/** The ways to quantize four vectors of floats into one of bytes, faster than each alone. */
public enum Packs {
  /** x86's {@link SaturatingPacks}. */
  SATURATING {
    @Override
    public Value quantize(Code code, List<Value> scaled, Value zeroPoint, boolean signed) {
      return SaturatingPacks.quantize(code, scaled, zeroPoint, signed);
    }
  },

  /**
   * NEON's clamps, a sum that rounds, and uzp1. They run on every vector pipe, while fcvtns and
   * sqxtn would each wait for half of the pipes or fewer.
   */
  UNZIPPING {
    /** A sum with this has no fraction, and its low bits are the integer. */
    private static final float WHOLE = 0x1.8p23f;

    @Override
    public Value quantize(Code code, List<Value> scaled, Value zeroPoint, boolean signed) {
      Value offset = code.cast(signed ? "sitofp" : "uitofp", zeroPoint, Scalar.F32);
      Value least = code.op("fsub", Value.real(Scalar.F32, signed ? -128 : 0), offset);
      Value most = code.op("fsub", Value.real(Scalar.F32, signed ? 127 : 255), offset);
      // fmin leaves any NaN a quiet one, for which fmaxnm gives the least value.
      List<Value> rounded =
          scaled.stream()
              .map(x -> code.math("aarch64.neon.fmin", x, most))
              .map(x -> code.math("aarch64.neon.fmaxnm", x, least))
              .map(x -> code.op("fadd", x, Value.real(Scalar.F32, WHOLE)))
              .toList();
      Value low = words(code, rounded, 0);
      Value high = rounded.size() > 2 ? words(code, rounded, 2) : low;
      return code.op("add", lowHalves(code, low, high, Scalar.I8), zeroPoint);
    }

    /** LLVM would take four bytes out one by one, unless they are a word. */
    @Override
    public Value part(Code code, Value bytes, int first, int count) {
      if (count % Integer.BYTES != 0) {
        return super.part(code, bytes, first, count);
      }
      Value words = code.reinterpret(bytes, Scalar.I32);
      return code.reinterpret(
          code.shuffle(words, count / Integer.BYTES, i -> first / Integer.BYTES + i), Scalar.I8);
    }

    private Value words(Code code, List<Value> rounded, int first) {
      Value second = rounded.get(Math.min(first + 1, rounded.size() - 1));
      return lowHalves(code, rounded.get(first), second, Scalar.I16);
    }

    private Value lowHalves(Code code, Value a, Value b, Scalar half) {
      return code.shuffle(
          code.reinterpret(a, half), code.reinterpret(b, half), 2 * a.lanes(), i -> 2 * i);
    }
  };

  /**
   * The bytes of all the vectors, in order. Past those of the last, the result is undefined.
   *
   * @param scaled up to four whole vectors, in steps of the grid
   * @param zeroPoint a byte
   */
  public abstract Value quantize(Code code, List<Value> scaled, Value zeroPoint, boolean signed);

  /** So many of those bytes, from the first of some vector on. */
  public Value part(Code code, Value bytes, int first, int count) {
    return code.shuffle(bytes, count, lane -> first + lane);
  }
}
