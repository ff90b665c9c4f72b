package dev.fleetc.compiler.target;

import com.google.common.base.Splitter;
import com.google.common.base.Suppliers;
import dev.fleetc.compiler.target.Architecture.Cpu;
import dev.fleetc.compiler.target.Target.IntegerIdiom;
import dev.fleetc.compiler.target.Target.Tile;
import dev.fleetc.compiler.target.Target.Vectors;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;

/** The table of targets. Within an architecture, a later one is a better one. */
public final class Targets {
  private static final int KIB = 1024;
  private static final String V2_FLAGS = "cx16 lahf_lm popcnt pni ssse3 sse4_1 sse4_2";
  private static final String V3_FLAGS = V2_FLAGS + " avx avx2 bmi1 bmi2 f16c fma abm movbe xsave";

  public static final Target X86_64_V2 =
      new Target(
          "x86-64-v2",
          "x86-64 with SSE4.2",
          Architecture.X86_64,
          new Cpu("x86-64-v2", ""),
          words(V2_FLAGS),
          new Vectors(
              16,
              16,
              "v",
              false,
              new Tile(6, 2, 8),
              new Tile(6, 2, 8),
              IntegerIdiom.X86_MULTIPLY_BYTES,
              32 * KIB,
              256 * KIB));

  public static final Target X86_64_V3 =
      new Target(
          "x86-64-v3",
          "x86-64 with AVX2 and FMA",
          Architecture.X86_64,
          new Cpu("x86-64-v3", ""),
          words(V3_FLAGS),
          new Vectors(
              32,
              16,
              "v",
              false,
              new Tile(8, 2, 12),
              new Tile(8, 2, 10),
              IntegerIdiom.X86_MULTIPLY_BYTES,
              32 * KIB,
              512 * KIB));

  public static final Target X86_64_V4_VNNI =
      new Target(
          "x86-64-v4-vnni",
          "x86-64 with AVX-512 and VNNI",
          Architecture.X86_64,
          new Cpu("x86-64-v4", "+avx512vnni,+evex512,+fast-dpwssd"),
          words(V3_FLAGS + " avx512f avx512bw avx512cd avx512dq avx512vl avx512_vnni"),
          new Vectors(
              64,
              32,
              "v",
              true,
              new Tile(8, 4, 24),
              new Tile(8, 4, 24),
              IntegerIdiom.X86_VNNI,
              32 * KIB,
              1024 * KIB));

  public static final Target I686 =
      new Target(
          "i686",
          "32-bit x86 with SSE2",
          Architecture.X86,
          new Cpu("pentium4", ""),
          words("sse2"),
          new Vectors(
              16,
              8,
              "x",
              false,
              new Tile(2, 2, 4),
              new Tile(2, 1, 2),
              IntegerIdiom.X86_MULTIPLY_PAIRS,
              16 * KIB,
              256 * KIB));

  public static final Target ARM64 =
      new Target(
          "arm64",
          "Armv8.0 with NEON",
          Architecture.ARM,
          new Cpu("generic", "+neon"),
          words("asimd"),
          new Vectors(
              16,
              32,
              "w",
              false,
              new Tile(8, 4, 20),
              new Tile(8, 4, 16),
              IntegerIdiom.WIDENING_MULTIPLY,
              32 * KIB,
              512 * KIB));

  public static final Target ARM64_DOTPROD =
      new Target(
          "arm64-dotprod",
          "Armv8 with the dot product",
          Architecture.ARM,
          new Cpu("generic", "+neon,+dotprod"),
          words("asimd asimddp"),
          new Vectors(
              16,
              32,
              "w",
              false,
              new Tile(8, 4, 20),
              new Tile(8, 4, 20),
              IntegerIdiom.ARM_DOT,
              64 * KIB,
              512 * KIB));

  public static final Target ARM64_I8MM =
      new Target(
          "arm64-i8mm",
          "Armv8 with the int8 matrix multiply",
          Architecture.ARM,
          new Cpu("generic", "+neon,+dotprod,+i8mm"),
          words("asimd asimddp i8mm"),
          new Vectors(
              16,
              32,
              "w",
              false,
              new Tile(8, 4, 20),
              new Tile(8, 2, 16),
              IntegerIdiom.ARM_MATRIX,
              64 * KIB,
              1024 * KIB));

  public static final Target PPC64LE =
      new Target(
          "ppc64le",
          "POWER9 with VSX",
          Architecture.POWER,
          new Cpu("pwr9", ""),
          words("vsx arch_3_00"),
          new Vectors(
              16,
              32,
              "v",
              false,
              new Tile(6, 4, 16),
              new Tile(6, 4, 16),
              IntegerIdiom.POWER_MULTIPLY_SUM,
              32 * KIB,
              512 * KIB));

  public static final Target S390X =
      new Target(
          "s390x",
          "z14 with its vector facility",
          Architecture.Z,
          new Cpu("z14", ""),
          words("vx vxe"),
          new Vectors(
              16,
              32,
              "v",
              false,
              new Tile(6, 4, 20),
              new Tile(6, 4, 16),
              IntegerIdiom.Z_EVEN_AND_ODD,
              128 * KIB,
              2048 * KIB));

  public static final Target RISCV64 =
      new Target(
          "riscv64",
          "RV64GC",
          Architecture.RISCV,
          Architecture.RISCV.oldest(),
          List.of(),
          new Vectors(
              8,
              16,
              "",
              false,
              new Tile(4, 2, 8),
              new Tile(2, 1, 2),
              IntegerIdiom.SCALAR_INPUTS,
              32 * KIB,
              512 * KIB));

  public static final Target RISCV64_V =
      new Target(
          "riscv64-v",
          "RV64GC with vectors 1.0 of at least 128 bits",
          Architecture.RISCV,
          new Cpu("generic-rv64", "+m,+a,+f,+d,+c,+v"),
          words("v"),
          new Vectors(
              16,
              32,
              "",
              true,
              new Tile(6, 4, 24),
              new Tile(4, 2, 8),
              IntegerIdiom.SCALAR_INPUTS,
              32 * KIB,
              512 * KIB));

  public static final Target LOONG64 =
      new Target(
          "loong64",
          "LoongArch64",
          Architecture.LOONG,
          Architecture.LOONG.oldest(),
          List.of(),
          new Vectors(
              8,
              16,
              "",
              false,
              new Tile(4, 2, 8),
              new Tile(2, 1, 2),
              IntegerIdiom.SCALAR_INPUTS,
              64 * KIB,
              256 * KIB));

  private static final List<Target> ALL =
      List.of(
          X86_64_V2,
          X86_64_V3,
          X86_64_V4_VNNI,
          I686,
          ARM64,
          ARM64_DOTPROD,
          ARM64_I8MM,
          PPC64LE,
          S390X,
          RISCV64,
          RISCV64_V,
          LOONG64);
  private static final Supplier<Set<String>> HOST_FLAGS = Suppliers.memoize(Targets::readHostFlags);

  private Targets() {}

  public static List<Target> all() {
    return ALL;
  }

  /** Finds a target by its name, in any letter case. */
  public static Optional<Target> named(String name) {
    return ALL.stream().filter(target -> target.name().equalsIgnoreCase(name)).findFirst();
  }

  /** Whether a process like this one can load the target's libraries, and run them. */
  public static boolean runsHere(Target target) {
    return target.architecture().javaName().equals(System.getProperty("os.arch"))
        && HOST_FLAGS.get().containsAll(target.cpuFlags());
  }

  /** The best target that this processor runs. */
  public static Target host() {
    return ALL.stream()
        .filter(Targets::runsHere)
        .reduce((worse, better) -> better)
        .orElseThrow(() -> new IllegalStateException("this processor runs none of " + ALL));
  }

  private static Set<String> readHostFlags() {
    try {
      return Set.copyOf(words(Files.readString(Path.of("/proc/cpuinfo"))));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static List<String> words(String text) {
    return Splitter.onPattern("\\s+").splitToList(text);
  }
}
