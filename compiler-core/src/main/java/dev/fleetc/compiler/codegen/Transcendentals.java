package dev.fleetc.compiler.codegen;

import com.google.common.math.IntMath;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Value;
import java.util.Arrays;
import java.util.stream.IntStream;

/**
 * Branch-free f32 functions, within a few units in the last place. The coefficients are minimax
 * fits on the stated intervals, lowest power first.
 */
final class Transcendentals {
  /** Adding 1.5 * 2^23 rounds an f32 to an integer, which is left in the sum's low bits. */
  static final double ROUNDER = 0x1.8p23;

  private static final double LN2 = 0.6931471805599453;

  /** Has so few bits that its product with an exponent is exact. */
  private static final double LN2_HIGH = 0x1.62ep-1;

  /** exp(r) for |r| up to ln(2) / 2. */
  private static final double[] EXP = {
    1, 1, 0.499999934, 0.166665201, 0.0416683942, 0.00836878051, 0.00138144669
  };

  /** tanh(x) / x in x^2, for |x| up to 0.625. */
  private static final double[] TANH_NEAR = {
    1, -0.333332839, 0.133314913, -0.0537434976, 0.0206505857, -0.00571704319
  };

  /** erf(x) / x in x^2, for |x| up to 0.9. */
  private static final double[] ERF_NEAR = {
    1.12837916, -0.376125322, 0.11282228, -0.0267819017, 0.00501616008, -0.000611098471
  };

  /** log(1 - erf(x)) from 0.9 to 4, past which erf is 1. */
  private static final double[] ERF_FAR = {
    -0.000177494494,
    -1.12774956,
    -0.637059753,
    -0.10403736,
    0.0222770869,
    -0.00305560747,
    0.00019718171
  };

  private final Code code;

  Transcendentals(Code code) {
    this.code = code;
  }

  /** Results under 2^-125 are flushed to zero: subnormals are very slow on some processors. */
  Value exp(Value x) {
    Value clamped = atMost(atLeast(x, -87.3), 89);
    Value shifted = multiplyAdd(clamped, 1 / LN2, like(x, ROUNDER));
    Value n = code.op("fsub", shifted, like(x, ROUNDER));
    Value r = multiplyAdd(n, LN2_HIGH - LN2, multiplyAdd(n, -LN2_HIGH, clamped));
    // 2^(n - 1) times 2 exp(r), since 2^128 is not an f32.
    Value exponent =
        code.op("add", code.reinterpret(shifted, Scalar.I32), Value.integer(Scalar.I32, 126));
    Value scale =
        code.reinterpret(code.op("shl", exponent, Value.integer(Scalar.I32, 23)), Scalar.F32);
    return code.op("fmul", polynomial(r, Arrays.stream(EXP).map(c -> 2 * c).toArray()), scale);
  }

  Value logistic(Value x) {
    return code.op("fdiv", like(x, 1), code.op("fadd", exp(code.op("fneg", x)), like(x, 1)));
  }

  Value tanh(Value x) {
    Value size = code.math("fabs", x);
    Value growth = code.op("fadd", exp(code.op("fadd", size, size)), like(x, 1));
    return odd(
        x, 0.625, TANH_NEAR, code.op("fsub", like(x, 1), code.op("fdiv", like(x, 2), growth)));
  }

  Value erf(Value x) {
    Value tail = exp(polynomial(atMost(code.math("fabs", x), 4), ERF_FAR));
    return odd(x, 0.9, ERF_NEAR, code.op("fsub", like(x, 1), tail));
  }

  /** An odd function: a polynomial near zero, and further out the given magnitude. */
  private Value odd(Value x, double limit, double[] near, Value far) {
    return code.select(
        code.compare("olt", code.math("fabs", x), like(x, limit)),
        code.op("fmul", x, polynomial(code.op("fmul", x, x), near)),
        code.math("copysign", far, x));
  }

  Value log(Value x) {
    return log(x, Scalar.F32, 5);
  }

  /** e ln(2) + 2 atanh((m - 1) / (m + 1)) for an f32 x = m 2^e, computed in the given precision. */
  private Value log(Value x, Scalar precision, int terms) {
    Value tiny = code.compare("olt", x, like(x, Float.MIN_NORMAL));
    Value bits =
        code.reinterpret(code.select(tiny, code.op("fmul", x, like(x, 0x1p23)), x), Scalar.I32);
    Value root = Value.integer(Scalar.I32, Float.floatToIntBits((float) Math.sqrt(0.5)));
    Value places = Value.integer(Scalar.I32, 23);
    Value e = code.op("ashr", code.op("sub", bits, root), places);
    Value mantissa = code.reinterpret(code.op("sub", bits, code.op("shl", e, places)), Scalar.F32);
    Value m = code.cast("fpext", mantissa, precision);
    Value s = code.op("fdiv", code.op("fsub", m, like(m, 1)), code.op("fadd", m, like(m, 1)));
    double[] series = IntStream.range(0, terms).mapToDouble(k -> 2.0 / (2 * k + 1)).toArray();
    Value exponent =
        code.cast("sitofp", code.select(tiny, code.op("sub", e, places), e), precision);
    Value regular =
        multiplyAdd(exponent, LN2, code.op("fmul", s, polynomial(code.op("fmul", s, s), series)));
    Value finite = code.compare("olt", x, like(x, Double.POSITIVE_INFINITY));
    return code.select(
        code.compare("ogt", x, like(x, 0)),
        code.select(finite, regular, like(m, Double.POSITIVE_INFINITY)),
        code.select(
            code.compare("oeq", x, like(x, 0)),
            like(m, Double.NEGATIVE_INFINITY),
            like(m, Double.NaN)));
  }

  /** In f64, so that exact powers come out exact. */
  Value pow(Value x, Value y) {
    Value size = code.math("fabs", x);
    Value t = code.op("fmul", code.cast("fpext", y, Scalar.F64), log(size, Scalar.F64, 9));
    Value clamped = atMost(atLeast(t, -110), 110);
    Value shifted = multiplyAdd(clamped, 1 / LN2, like(t, 0x1.8p52));
    Value r = multiplyAdd(code.op("fsub", shifted, like(t, 0x1.8p52)), -LN2, clamped);
    double[] series = IntStream.range(0, 11).mapToDouble(k -> 1.0 / IntMath.factorial(k)).toArray();
    Value exponent = code.op("add", code.reinterpret(shifted, Scalar.I64), Value.index(1023));
    Value scale = code.reinterpret(code.op("shl", exponent, Value.index(52)), Scalar.F64);
    Value power = code.cast("fptrunc", code.op("fmul", polynomial(r, series), scale), Scalar.F32);

    Value infinite = code.compare("oeq", code.math("fabs", y), like(y, Double.POSITIVE_INFINITY));
    Value whole = isWhole(y);
    Value odd = code.op("xor", whole, isWhole(code.op("fmul", y, like(y, 0.5))));
    Value signed = code.select(code.op("and", whole, odd), code.math("copysign", power, x), power);
    Value complex =
        code.op(
            "and",
            code.compare("olt", x, like(x, 0)),
            code.compare("ogt", x, like(x, Double.NEGATIVE_INFINITY)));
    Value general = code.select(whole, signed, code.select(complex, like(x, Double.NaN), signed));
    Value one =
        code.op(
            "or",
            code.op("or", code.compare("oeq", y, like(y, 0)), code.compare("oeq", x, like(x, 1))),
            code.op("and", infinite, code.compare("oeq", size, like(x, 1))));
    return code.select(one, like(x, 1), general);
  }

  private Value isWhole(Value x) {
    return code.compare("oeq", code.math("floor", x), x);
  }

  private Value polynomial(Value x, double[] coefficients) {
    Value sum = like(x, coefficients[coefficients.length - 1]);
    for (int i = coefficients.length - 2; i >= 0; i--) {
      sum = code.math("fmuladd", sum, x, like(x, coefficients[i]));
    }
    return sum;
  }

  private Value multiplyAdd(Value x, double factor, Value addend) {
    return code.math("fmuladd", x, like(x, factor), addend);
  }

  private Value atLeast(Value x, double bound) {
    return code.select(code.compare("olt", x, like(x, bound)), like(x, bound), x);
  }

  private Value atMost(Value x, double bound) {
    return code.select(code.compare("ogt", x, like(x, bound)), like(x, bound), x);
  }

  private static Value like(Value x, double value) {
    return Value.real(x.scalar(), value);
  }
}
