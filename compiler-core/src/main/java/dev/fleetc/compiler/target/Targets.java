package dev.fleetc.compiler.target;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import com.google.common.base.Splitter;
import com.google.common.base.Suppliers;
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
  private static final String X86 = "x86_64-unknown-linux-gnu";
  private static final String V2_FLAGS = "cx16 lahf_lm popcnt pni ssse3 sse4_1 sse4_2";
  private static final String V3_FLAGS = V2_FLAGS + " avx avx2 bmi1 bmi2 f16c fma abm movbe xsave";

  public static final Target X86_64_V2 =
      new Target(
          "x86-64-v2",
          "x86-64 with SSE4.2",
          X86,
          "x86-64",
          "x86-64-v2",
          "",
          words(V2_FLAGS),
          LITTLE_ENDIAN,
          new Vectors(
              16,
              16,
              "v",
              false,
              new Tile(6, 2, 10),
              new Tile(6, 2, 8),
              IntegerIdiom.X86_MULTIPLY_PAIRS,
              32 * KIB,
              256 * KIB));

  public static final Target X86_64_V3 =
      new Target(
          "x86-64-v3",
          "x86-64 with AVX2 and FMA",
          X86,
          "x86-64",
          "x86-64-v3",
          "",
          words(V3_FLAGS),
          LITTLE_ENDIAN,
          new Vectors(
              32,
              16,
              "v",
              false,
              new Tile(8, 2, 12),
              new Tile(6, 2, 8),
              IntegerIdiom.X86_MULTIPLY_PAIRS,
              32 * KIB,
              512 * KIB));

  public static final Target X86_64_V4_VNNI =
      new Target(
          "x86-64-v4-vnni",
          "x86-64 with AVX-512 and VNNI",
          X86,
          "x86-64",
          "x86-64-v4",
          "+avx512vnni,+evex512,+fast-dpwssd",
          words(V3_FLAGS + " avx512f avx512bw avx512cd avx512dq avx512vl avx512_vnni"),
          LITTLE_ENDIAN,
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

  public static final Target ARM64 =
      new Target(
          "arm64",
          "Armv8.0 with NEON",
          "aarch64-unknown-linux-gnu",
          "generic",
          "generic",
          "+neon",
          words("asimd"),
          LITTLE_ENDIAN,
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

  private static final List<Target> ALL = List.of(X86_64_V2, X86_64_V3, X86_64_V4_VNNI, ARM64);
  private static final Supplier<Set<String>> HOST_FLAGS = Suppliers.memoize(Targets::readHostFlags);

  private Targets() {}

  public static List<Target> all() {
    return ALL;
  }

  /** Finds a target by its name, in any letter case. */
  public static Optional<Target> named(String name) {
    return ALL.stream().filter(target -> target.name().equalsIgnoreCase(name)).findFirst();
  }

  public static boolean runsHere(Target target) {
    return HOST_FLAGS.get().containsAll(target.cpuFlags());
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
