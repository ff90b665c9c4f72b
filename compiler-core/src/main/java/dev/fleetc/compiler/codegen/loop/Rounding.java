package dev.fleetc.compiler.codegen.loop;

import java.util.Set;

/** Rounds floats to whole ones by arithmetic, where LLVM would call a library. */
final class Rounding {
  static final Set<String> NAMES = Set.of("floor", "ceil", "roundeven");

  private Rounding() {}

  static Value of(Code code, String name, Value x) {
    // From here on floats have no fraction, so a sum with this is rounded to a whole number.
    Value whole = Value.real(x.scalar(), x.scalar() == Scalar.F32 ? 0x1p23 : 0x1p52);
    Value size = code.math("fabs", x);
    Value nearest = code.math("copysign", code.op("fsub", code.op("fadd", size, whole), whole), x);
    if (!name.equals("roundeven")) {
      boolean down = name.equals("floor");
      Value stepped = code.op("fadd", nearest, Value.real(x.scalar(), down ? -1 : 1));
      Value past = code.compare(down ? "ogt" : "olt", nearest, x);
      nearest = code.math("copysign", code.select(past, stepped, nearest), x);
    }
    return code.select(code.compare("olt", size, whole), nearest, x);
  }
}
