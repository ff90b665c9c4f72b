package dev.fleetc.compiler.target;

import static java.nio.ByteOrder.BIG_ENDIAN;
import static java.nio.ByteOrder.LITTLE_ENDIAN;

import dev.fleetc.compiler.codegen.loop.Workaround;
import java.nio.ByteOrder;
import java.util.Optional;
import java.util.Set;

/**
 * What the targets of one instruction set share.
 *
 * @param name the first part of LLVM's triple
 * @param javaName Java's os.arch, or empty where fleetc itself does not run
 * @param oldest the processor that must be able to run {@code supported} and {@code plan}
 * @param packs how it quantizes several vectors at once, if it can
 */
public record Architecture(
    String name,
    String javaName,
    Cpu oldest,
    ByteOrder byteOrder,
    int pointerBytes,
    Optional<Packs> packs,
    Set<Workaround> workarounds,
    Hardening hardening) {

  /** A processor as LLVM names it, and further features such as "+neon,+dotprod". */
  public record Cpu(String name, String features) {}

  static final Architecture X86_64 =
      new Architecture(
          "x86_64",
          /* javaName= */ "amd64",
          /* oldest= */ new Cpu("x86-64", ""),
          LITTLE_ENDIAN,
          /* pointerBytes= */ 8,
          Optional.of(Packs.SATURATING),
          Set.of(Workaround.SATURATE_BY_SELECTS),
          Hardening.X86);
  static final Architecture X86 =
      new Architecture(
          "i686",
          /* javaName= */ "",
          /* oldest= */ new Cpu("i686", ""),
          LITTLE_ENDIAN,
          /* pointerBytes= */ 4,
          Optional.of(Packs.SATURATING),
          Set.of(Workaround.ROUND_BY_ARITHMETIC),
          Hardening.X86);
  static final Architecture ARM =
      new Architecture(
          "aarch64",
          /* javaName= */ "aarch64",
          /* oldest= */ new Cpu("generic", "+fix-cortex-a53-835769"),
          LITTLE_ENDIAN,
          /* pointerBytes= */ 8,
          Optional.of(Packs.UNZIPPING),
          Set.of(),
          Hardening.ARM);
  static final Architecture POWER =
      new Architecture(
          "powerpc64le",
          /* javaName= */ "",
          /* oldest= */ new Cpu("pwr8", ""),
          LITTLE_ENDIAN,
          /* pointerBytes= */ 8,
          /* packs= */ Optional.empty(),
          Set.of(Workaround.ROUND_BY_ARITHMETIC),
          Hardening.NONE);
  static final Architecture Z =
      new Architecture(
          "s390x",
          /* javaName= */ "",
          /* oldest= */ new Cpu("z10", ""),
          BIG_ENDIAN,
          /* pointerBytes= */ 8,
          /* packs= */ Optional.empty(),
          Set.of(Workaround.ROUND_BY_ARITHMETIC),
          Hardening.NONE);
  static final Architecture RISCV =
      new Architecture(
          "riscv64",
          /* javaName= */ "",
          /* oldest= */ new Cpu("generic-rv64", "+m,+a,+f,+d,+c"),
          LITTLE_ENDIAN,
          /* pointerBytes= */ 8,
          /* packs= */ Optional.empty(),
          Set.of(Workaround.TRUNCATE_BY_LANE),
          Hardening.NONE);
  static final Architecture LOONG =
      new Architecture(
          "loongarch64",
          /* javaName= */ "",
          /* oldest= */ new Cpu("loongarch64", "+d,-lsx"),
          LITTLE_ENDIAN,
          /* pointerBytes= */ 8,
          /* packs= */ Optional.empty(),
          Set.of(Workaround.ROUND_BY_ARITHMETIC),
          Hardening.NONE);

  String triple() {
    return name + "-unknown-linux-gnu";
  }
}
