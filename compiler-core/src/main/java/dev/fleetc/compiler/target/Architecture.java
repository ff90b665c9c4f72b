package dev.fleetc.compiler.target;

import static java.nio.ByteOrder.BIG_ENDIAN;
import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.nio.ByteOrder;
import java.util.Set;

/**
 * What the targets of one instruction set share.
 *
 * @param name the first part of LLVM's triple
 * @param javaName what Java calls it, where fleetc itself runs on it
 * @param oldest the processor that must be able to run {@code supported} and {@code plan}
 * @param avoided what generated code does in another way here
 */
public record Architecture(
    String name,
    String javaName,
    Cpu oldest,
    ByteOrder byteOrder,
    int pointerBytes,
    Set<Avoided> avoided) {

  /** What LLVM offers for every architecture, but does not do well on some. */
  public enum Avoided {
    /** Floor, ceil and roundeven, for which it would call a library. */
    ROUNDING,
    /** Casts of whole vectors of floats to integers, whose instruction crashes qemu 7. */
    VECTOR_TRUNCATION
  }

  /** A processor as LLVM names it, and further features such as "+neon,+dotprod". */
  public record Cpu(String name, String features) {}

  static final Architecture X86_64 =
      new Architecture("x86_64", "amd64", new Cpu("x86-64", ""), LITTLE_ENDIAN, 8, Set.of());
  static final Architecture X86 =
      new Architecture("i686", "", new Cpu("i686", ""), LITTLE_ENDIAN, 4, Set.of(Avoided.ROUNDING));
  static final Architecture ARM =
      new Architecture("aarch64", "aarch64", new Cpu("generic", ""), LITTLE_ENDIAN, 8, Set.of());
  static final Architecture POWER =
      new Architecture(
          "powerpc64le", "", new Cpu("pwr8", ""), LITTLE_ENDIAN, 8, Set.of(Avoided.ROUNDING));
  static final Architecture Z =
      new Architecture("s390x", "", new Cpu("z10", ""), BIG_ENDIAN, 8, Set.of(Avoided.ROUNDING));
  static final Architecture RISCV =
      new Architecture(
          "riscv64",
          "",
          new Cpu("generic-rv64", "+m,+a,+f,+d,+c"),
          LITTLE_ENDIAN,
          8,
          Set.of(Avoided.VECTOR_TRUNCATION));
  static final Architecture LOONG =
      new Architecture(
          "loongarch64",
          "",
          new Cpu("loongarch64", "+d,-lsx"),
          LITTLE_ENDIAN,
          8,
          Set.of(Avoided.ROUNDING));

  public String triple() {
    return name + "-unknown-linux-gnu";
  }
}
