package dev.fleetc.compiler.target;

import com.google.common.base.Splitter;
import com.google.common.base.Suppliers;
import dev.fleetc.compiler.target.Target.Tile;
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
  private static final String V2_FLAGS = "cx16 lahf_lm popcnt pni ssse3 sse4_1 sse4_2";
  private static final String V3_FLAGS = V2_FLAGS + " avx avx2 bmi1 bmi2 f16c fma abm movbe xsave";

  public static final Target X86_64_V2 =
      new TargetBuilder("x86-64-v2", Architecture.X86_64)
          .needs("x86-64 with SSE4.2")
          .cpu("x86-64-v2", "")
          .cpuFlags(V2_FLAGS)
          .vectorBits(128)
          .registers(16)
          .registerClass("v")
          .floatTile(Tile.withAccumulators(8).maxRows(6).maxVectors(2))
          .integerTile(Tile.withAccumulators(8).maxRows(6).maxVectors(2))
          .integerMultiplyAdd(MultiplyAdd.X86_MULTIPLY_BYTES)
          .l1KiB(32)
          .l2KiB(256)
          .build();

  public static final Target X86_64_V3 =
      new TargetBuilder("x86-64-v3", Architecture.X86_64)
          .needs("x86-64 with AVX2 and FMA")
          .cpu("x86-64-v3", "")
          .cpuFlags(V3_FLAGS)
          .vectorBits(256)
          .registers(16)
          .registerClass("v")
          .widensHalves()
          .interleavedVectors(4)
          .floatTile(Tile.withAccumulators(12).maxRows(8).maxVectors(2))
          .integerTile(Tile.withAccumulators(10).maxRows(8).maxVectors(2))
          .integerMultiplyAdd(MultiplyAdd.X86_MULTIPLY_BYTES)
          .l1KiB(32)
          .l2KiB(512)
          .build();

  public static final Target X86_64_V4_VNNI =
      new TargetBuilder("x86-64-v4-vnni", Architecture.X86_64)
          .needs("x86-64 with AVX-512 and VNNI")
          .cpu("x86-64-v4", "+avx512vnni,+evex512,+fast-dpwssd")
          .cpuFlags(V3_FLAGS + " avx512f avx512bw avx512cd avx512dq avx512vl avx512_vnni")
          .vectorBits(512)
          .registers(32)
          .registerClass("v")
          .withMasks()
          .widensHalves()
          .floatTile(Tile.withAccumulators(24).maxRows(8).maxVectors(4))
          .integerTile(Tile.withAccumulators(24).maxRows(8).maxVectors(4))
          .integerMultiplyAdd(MultiplyAdd.X86_VNNI)
          .l1KiB(32)
          .l2KiB(1024)
          .build();

  public static final Target I686 =
      new TargetBuilder("i686", Architecture.X86)
          .needs("32-bit x86 with SSE2")
          .cpu("pentium4", "")
          .cpuFlags("sse2")
          .vectorBits(128)
          .registers(8)
          .registerClass("x")
          .floatTile(Tile.withAccumulators(4).maxRows(2).maxVectors(2))
          .integerTile(Tile.withAccumulators(2).maxRows(2).maxVectors(1))
          .integerMultiplyAdd(MultiplyAdd.X86_MULTIPLY_PAIRS)
          .l1KiB(16)
          .l2KiB(256)
          .build();

  public static final Target ARM64 =
      new TargetBuilder("arm64", Architecture.ARM)
          .needs("Armv8.0 with NEON")
          .cpu("generic", "+neon,+fix-cortex-a53-835769")
          .cpuFlags("asimd")
          .vectorBits(128)
          .registers(32)
          .registerClass("w")
          .widensHalves()
          .multipliesByLane()
          .floatTile(Tile.withAccumulators(20).maxRows(8).maxVectors(4))
          .integerTile(Tile.withAccumulators(16).maxRows(8).maxVectors(4))
          .integerMultiplyAdd(MultiplyAdd.WIDENING_MULTIPLY)
          .l1KiB(32)
          .l2KiB(512)
          .build();

  public static final Target ARM64_DOTPROD =
      new TargetBuilder("arm64-dotprod", Architecture.ARM)
          .needs("Armv8 with the dot product")
          .cpu("generic", "+neon,+dotprod")
          .cpuFlags("asimd asimddp")
          .vectorBits(128)
          .registers(32)
          .registerClass("w")
          .widensHalves()
          .multipliesByLane()
          .floatTile(Tile.withAccumulators(20).maxRows(8).maxVectors(4))
          .integerTile(Tile.withAccumulators(20).maxRows(8).maxVectors(4))
          .integerMultiplyAdd(MultiplyAdd.ARM_DOT)
          .l1KiB(64)
          .l2KiB(512)
          .build();

  public static final Target ARM64_I8MM =
      new TargetBuilder("arm64-i8mm", Architecture.ARM)
          .needs("Armv8 with the int8 matrix multiply")
          .cpu("generic", "+neon,+dotprod,+i8mm")
          .cpuFlags("asimd asimddp i8mm")
          .vectorBits(128)
          .registers(32)
          .registerClass("w")
          .widensHalves()
          .multipliesByLane()
          .floatTile(Tile.withAccumulators(20).maxRows(8).maxVectors(4))
          .integerTile(Tile.withAccumulators(16).maxRows(8).maxVectors(4))
          .integerMultiplyAdd(MultiplyAdd.ARM_MATRIX)
          .l1KiB(64)
          .l2KiB(1024)
          .build();

  public static final Target PPC64LE =
      new TargetBuilder("ppc64le", Architecture.POWER)
          .needs("POWER9 with VSX")
          .cpu("pwr9", "")
          .cpuFlags("vsx arch_3_00")
          .vectorBits(128)
          .registers(32)
          .registerClass("v")
          .floatTile(Tile.withAccumulators(16).maxRows(6).maxVectors(4))
          .integerTile(Tile.withAccumulators(16).maxRows(6).maxVectors(4))
          .integerMultiplyAdd(MultiplyAdd.POWER_MULTIPLY_SUM)
          .l1KiB(32)
          .l2KiB(512)
          .build();

  public static final Target S390X =
      new TargetBuilder("s390x", Architecture.Z)
          .needs("z14 with its vector facility")
          .cpu("z14", "")
          .cpuFlags("vx vxe")
          .vectorBits(128)
          .registers(32)
          .registerClass("v")
          .floatTile(Tile.withAccumulators(20).maxRows(6).maxVectors(4))
          .integerTile(Tile.withAccumulators(16).maxRows(6).maxVectors(4))
          .integerMultiplyAdd(MultiplyAdd.Z_EVEN_AND_ODD)
          .l1KiB(128)
          .l2KiB(2048)
          .build();

  public static final Target RISCV64 =
      new TargetBuilder("riscv64", Architecture.RISCV)
          .needs("RV64GC")
          .vectorBits(64)
          .registers(16)
          .floatTile(Tile.withAccumulators(8).maxRows(4).maxVectors(2))
          .integerTile(Tile.withAccumulators(2).maxRows(2).maxVectors(1))
          .integerMultiplyAdd(MultiplyAdd.SCALAR_INPUTS)
          .l1KiB(32)
          .l2KiB(512)
          .build();

  public static final Target RISCV64_V =
      new TargetBuilder("riscv64-v", Architecture.RISCV)
          .needs("RV64GC with vectors 1.0 of at least 128 bits")
          .cpu("generic-rv64", "+m,+a,+f,+d,+c,+v")
          .cpuFlags("v")
          .vectorBits(128)
          .registers(32)
          .withMasks()
          .floatTile(Tile.withAccumulators(24).maxRows(6).maxVectors(4))
          .integerTile(Tile.withAccumulators(8).maxRows(4).maxVectors(2))
          .integerMultiplyAdd(MultiplyAdd.SCALAR_INPUTS)
          .l1KiB(32)
          .l2KiB(512)
          .build();

  public static final Target LOONG64 =
      new TargetBuilder("loong64", Architecture.LOONG)
          .needs("LoongArch64")
          .vectorBits(64)
          .registers(16)
          .floatTile(Tile.withAccumulators(8).maxRows(4).maxVectors(2))
          .integerTile(Tile.withAccumulators(2).maxRows(2).maxVectors(1))
          .integerMultiplyAdd(MultiplyAdd.SCALAR_INPUTS)
          .l1KiB(64)
          .l2KiB(256)
          .build();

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
      return Set.copyOf(
          Splitter.onPattern("\\s+").splitToList(Files.readString(Path.of("/proc/cpuinfo"))));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
