package dev.fleetc.compiler.codegen.math;

import com.google.common.primitives.ImmutableDoubleArray;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Value;

/** An f32 or f64 value on any number of lanes, for writing formulas once for both. */
public record Real(Code code, Value value) {
  /** A number as mantissa * 2^exponent, the mantissa from sqrt(1/2) to sqrt(2). */
  record Parts(Real mantissa, Real exponent) {}

  boolean isSingle() {
    return value.scalar() == Scalar.F32;
  }

  /** The one of two choices that is meant for this precision. */
  <T> T pick(T f32, T f64) {
    return isSingle() ? f32 : f64;
  }

  Real with(Value other) {
    return new Real(code, other);
  }

  Real constant(double number) {
    return with(Value.real(value.scalar(), number));
  }

  Real widened() {
    return with(code.cast("fpext", value, Scalar.F64));
  }

  /** Rounds an f64 to the other's precision. */
  Real narrowedLike(Real other) {
    return with(code.cast("fptrunc", value, other.value.scalar()));
  }

  public Real plus(Real other) {
    return with(code.op("fadd", value, other.value));
  }

  Real plus(double number) {
    return plus(constant(number));
  }

  public Real minus(Real other) {
    return with(code.op("fsub", value, other.value));
  }

  Real minus(double number) {
    return minus(constant(number));
  }

  Real times(Real other) {
    return with(code.op("fmul", value, other.value));
  }

  public Real times(double number) {
    return times(constant(number));
  }

  Real over(Real other) {
    return with(code.op("fdiv", value, other.value));
  }

  /** {@code this * factor + addend}, fused if the processor is faster that way. */
  Real timesPlus(Real factor, Real addend) {
    return with(code.math("fmuladd", value, factor.value, addend.value));
  }

  public Real timesPlus(double factor, Real addend) {
    return timesPlus(constant(factor), addend);
  }

  Real squared() {
    return times(this);
  }

  Real negated() {
    return with(code.op("fneg", value));
  }

  Real abs() {
    return with(code.math("fabs", value));
  }

  Real floor() {
    return with(code.math("floor", value));
  }

  Real rounded() {
    return with(code.math("roundeven", value));
  }

  Real withSignOf(Real other) {
    return with(code.math("copysign", value, other.value));
  }

  /**
   * A polynomial's value at this number, by Horner's rule. The coefficients have the lowest power
   * first.
   */
  Real polynomial(ImmutableDoubleArray coefficients) {
    Real sum = constant(coefficients.get(coefficients.length() - 1));
    for (int i = coefficients.length() - 2; i >= 0; i--) {
      sum = with(code.inLockstep(sum.timesPlus(this, constant(coefficients.get(i))).value));
    }
    return sum;
  }

  Value isBelow(Real bound) {
    return code.compare("olt", value, bound.value);
  }

  Value isBelow(double bound) {
    return isBelow(constant(bound));
  }

  Value isAbove(double bound) {
    return code.compare("ogt", value, constant(bound).value);
  }

  Value is(double number) {
    return code.compare("oeq", value, constant(number).value);
  }

  Value isWhole() {
    return code.compare("oeq", floor().value, value);
  }

  /** Whether it is finite and not zero. */
  Value isRegular() {
    return code.op("and", abs().isAbove(0), abs().isBelow(Double.POSITIVE_INFINITY));
  }

  /** This where the condition holds, and else the other. */
  Real where(Value condition, Real otherwise) {
    return with(code.select(condition, value, otherwise.value));
  }

  /** Clamps from below. A NaN stays. */
  Real atLeast(double bound) {
    return constant(bound).where(isBelow(bound), this);
  }

  /** Clamps from above. A NaN stays. */
  Real atMost(double bound) {
    return constant(bound).where(isAbove(bound), this);
  }

  /**
   * The constant whose addition rounds a number to an integer, and leaves that in the sum's low
   * bits.
   */
  Real rounder() {
    return constant(Math.scalb(1.5, fractionBits()));
  }

  /** A {@link #rounder} that leaves in the low bits the exponent field of 2^(n + offset). */
  Real exponentRounder(int offset) {
    return constant(Math.scalb(1.5, fractionBits()) + pick(127, 1023) + offset);
  }

  /** The power of two for this = n + {@link #exponentRounder}, where that is a normal number. */
  Real asExponent() {
    return fromBits(code.op("shl", bits(), integer(fractionBits())));
  }

  /** C's ldexp: this times 2^n, for a whole n of up to twice the largest exponent. */
  Real scaled(Real n) {
    Real half = n.times(0.5).floor();
    return times(half.plus(exponentRounder(0)).asExponent())
        .times(n.minus(half).plus(exponentRounder(0)).asExponent());
  }

  /** Splits a positive, finite number into mantissa and exponent. */
  Parts parts() {
    Value tiny = isBelow(pick((double) Float.MIN_NORMAL, Double.MIN_NORMAL));
    Value bits = times(Math.scalb(1.0, fractionBits())).where(tiny, this).bits();
    Value places = integer(fractionBits());
    Value e = code.op("ashr", code.op("sub", bits, constant(Math.sqrt(0.5)).bits()), places);
    Value exponent =
        code.cast("trunc", code.select(tiny, code.op("sub", e, places), e), Scalar.I32);
    return new Parts(
        fromBits(code.op("sub", bits, code.op("shl", e, places))),
        with(code.cast("sitofp", exponent, value.scalar())));
  }

  /**
   * Veltkamp's split: the leading 26 bits of an f64. What is left of the number fits 26 bits too.
   */
  Real upperHalf() {
    Real spread = times(0x1p27 + 1);
    return spread.minus(spread.minus(this));
  }

  public Value bits() {
    return code.reinterpret(value, pick(Scalar.I32, Scalar.I64));
  }

  private Real fromBits(Value bits) {
    return with(code.reinterpret(bits, value.scalar()));
  }

  private Value integer(long number) {
    return Value.integer(pick(Scalar.I32, Scalar.I64), number);
  }

  private int fractionBits() {
    return pick(23, 52);
  }
}
