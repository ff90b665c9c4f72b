package dev.fleetc.compiler.codegen.loop;

/** Code that replaces something which LLVM offers everywhere, on an architecture where it fails. */
public enum Workaround {
  /** Floor, ceil and roundeven by arithmetic, where LLVM would call the C library. */
  ROUND_BY_ARITHMETIC,
  /** Floats become integers lane by lane, where the vector instruction crashes qemu 7. */
  TRUNCATE_BY_LANE,

  /** Floats saturate to integers by selects, where LLVM would go lane by lane. */
  SATURATE_BY_SELECTS
}
