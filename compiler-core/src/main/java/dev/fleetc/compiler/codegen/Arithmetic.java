package dev.fleetc.compiler.codegen;

import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.ir.DType;
import dev.fleetc.compiler.ir.ScalarFn;
import dev.fleetc.compiler.ir.Tensor;
import java.util.List;

/** The scalar functions on any number of lanes, with none of LLVM's undefined cases. */
final class Arithmetic {
  private final Code code;
  private final Transcendentals transcendentals;

  Arithmetic(Code code) {
    this.code = code;
    this.transcendentals = new Transcendentals(code);
  }

  /** How elements lie in memory. */
  static Scalar stored(DType dtype) {
    return switch (dtype) {
      case F32 -> Scalar.F32;
      case F64 -> Scalar.F64;
      case BOOL, U8, I8 -> Scalar.I8;
      case U16, I16 -> Scalar.I16;
      case U32, I32 -> Scalar.I32;
      case U64, I64 -> Scalar.I64;
    };
  }

  /** How elements are held in registers. */
  static Scalar held(DType dtype) {
    return dtype == DType.BOOL ? Scalar.I1 : stored(dtype);
  }

  static Value literal(Tensor scalar) {
    Scalar type = held(scalar.dtype());
    return type.isFloat()
        ? Value.real(type, scalar.getDouble(0))
        : Value.integer(type, scalar.bits(0));
  }

  Value fromMemory(Value x, DType dtype) {
    return dtype == DType.BOOL ? convert(x, DType.U8, dtype) : x;
  }

  Value toMemory(Value x, DType dtype) {
    return code.cast("zext", x, stored(dtype));
  }

  /** {@code in} is the type of the first operand. */
  Value apply(ScalarFn function, DType in, DType out, List<Value> operands) {
    Value x = operands.get(0);
    Value y = operands.get(Math.min(1, operands.size() - 1));
    boolean real = in.isFloat();
    return switch (function) {
      case ADD, SUB, MUL -> code.op((real ? "f" : "") + function, x, y);
      case AND, OR, XOR -> code.op(function.toString(), x, y);
      case DIV -> real ? code.op("fdiv", x, y) : divide(x, y, in);
      case MIN -> unlessNaN(y, code.select(less(y, x, in), y, x));
      case MAX -> unlessNaN(y, code.select(less(x, y, in), y, x));
      case AT_MOST -> code.select(less(y, x, in), y, x);
      case AT_LEAST -> code.select(less(x, y, in), y, x);
      case POW -> real ? transcendentals.pow(x, y) : power(x, y, in);
      case NEG -> real ? code.op("fneg", x) : code.op("sub", like(x, 0), x);
      case ABS ->
          real
              ? code.math("fabs", x)
              : code.select(less(x, like(x, 0), in), code.op("sub", like(x, 0), x), x);
      case FLOOR, CEIL, SQRT -> code.math(function.toString(), x);
      case ROUND -> code.math("roundeven", x);
      case EXP -> transcendentals.exp(x);
      case LOG -> transcendentals.log(x);
      case TANH -> transcendentals.tanh(x);
      case ERF -> transcendentals.erf(x);
      case LOGISTIC -> transcendentals.logistic(x);
      case NOT -> code.op("xor", x, like(x, -1));
      case EQ -> code.compare(real ? "oeq" : "eq", x, y);
      case LT -> less(x, y, in);
      case LE -> code.compare(order(in) + "le", x, y);
      case SELECT -> code.select(x, y, operands.get(2));
      case CONVERT -> convert(x, in, out);
      case QUANTIZE -> quantize(code.op("fmul", x, y), operands.get(2), out);
      case DEQUANTIZE -> {
        Value steps =
            code.op("sub", convert(x, in, DType.I32), convert(operands.get(2), in, DType.I32));
        yield code.op("fmul", convert(steps, DType.I32, DType.F32), y);
      }
      default -> throw new IllegalArgumentException("no code is generated for " + function);
    };
  }

  Value convert(Value x, DType from, DType to) {
    Scalar target = held(to);
    if (to == DType.BOOL) {
      return code.compare(from.isFloat() ? "une" : "ne", x, Value.zero(x.shape()));
    }
    boolean wider = target.bits() > x.scalar().bits();
    if (from.isFloat()) {
      return to.isFloat()
          ? code.cast(wider ? "fpext" : "fptrunc", x, target)
          : code.intrinsic(to.isSigned() ? "fptosi.sat" : "fptoui.sat", target.lanes(x.lanes()), x);
    }
    if (to.isFloat()) {
      Value exact = from.bits() == 64 && to == DType.F32 ? roundToOdd(x, from) : x;
      return code.cast(from.isSigned() ? "sitofp" : "uitofp", exact, target);
    }
    return code.cast(!wider ? "trunc" : from.isSigned() ? "sext" : "zext", x, target);
  }

  /**
   * A 64-bit integer that f64 holds exactly, and that rounds to the same f32. Some targets convert
   * vectors through f64, and would otherwise round twice.
   */
  private Value roundToOdd(Value x, DType type) {
    Value low = like(x, 0x7ff);
    Value sticky = code.op("add", code.op("and", x, low), low);
    Value shortened = code.op("and", code.op("or", x, sticky), like(x, ~0x7ff));
    Value magnitude = apply(ScalarFn.ABS, type, type, List.of(x));
    return code.select(code.compare("ult", magnitude, like(x, 1L << 53)), x, shortened);
  }

  private Value quantize(Value scaled, Value zeroPoint, DType to) {
    Value offset = convert(zeroPoint, to, DType.F32);
    Value least = code.op("fsub", Value.real(Scalar.F32, (double) to.min()), offset);
    Value most = code.op("fsub", Value.real(Scalar.F32, (double) to.max()), offset);
    Value above = code.select(code.compare("ogt", scaled, least), scaled, least);
    Value clamped = code.select(code.compare("olt", above, most), above, most);
    Value rounded = code.op("fadd", clamped, Value.real(Scalar.F32, Transcendentals.ROUNDER));
    return code.op(
        "add", code.cast("trunc", code.reinterpret(rounded, Scalar.I32), held(to)), zeroPoint);
  }

  private Value divide(Value x, Value y, DType type) {
    Value byZero = code.compare("eq", y, like(y, 0));
    Value byMinusOne = type.isSigned() ? code.compare("eq", y, like(y, -1)) : byZero;
    Value safe = code.select(code.op("or", byZero, byMinusOne), like(y, 1), y);
    Value quotient = code.op(type.isSigned() ? "sdiv" : "udiv", x, safe);
    return code.select(
        byZero, like(x, 0), code.select(byMinusOne, code.op("sub", like(x, 0), x), quotient));
  }

  /** By squaring. A negative exponent has its reciprocal raised, which is 1, -1 or 0. */
  private Value power(Value x, Value y, DType type) {
    int lanes = Math.max(x.lanes(), y.lanes());
    Value negative = less(y, like(y, 0), type);
    Code.Variable square = code.variable(code.select(negative, divide(like(x, 1), x, type), x));
    Code.Variable result = code.variable(code.splat(like(x, 1), lanes));
    code.loop(
        Value.index(0),
        Value.index(type.bits()),
        1,
        bit -> {
          Value set =
              code.cast(
                  "trunc", code.op("lshr", y, code.cast("trunc", bit, y.scalar())), Scalar.I1);
          Value factor = code.get(square);
          code.set(result, code.op("mul", code.get(result), code.select(set, factor, like(x, 1))));
          code.set(square, code.op("mul", factor, factor));
        });
    return code.get(result);
  }

  private Value unlessNaN(Value x, Value otherwise) {
    return x.scalar().isFloat() ? code.select(code.compare("uno", x, x), x, otherwise) : otherwise;
  }

  private Value less(Value x, Value y, DType type) {
    return code.compare(order(type) + "lt", x, y);
  }

  private static String order(DType type) {
    return type.isFloat() ? "o" : type.isSigned() ? "s" : "u";
  }

  private static Value like(Value x, long value) {
    return Value.integer(x.scalar(), value);
  }
}
