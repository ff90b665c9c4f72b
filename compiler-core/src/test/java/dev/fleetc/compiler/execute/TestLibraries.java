package dev.fleetc.compiler.execute;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.google.common.base.Splitter;
import dev.fleetc.compiler.codegen.Kernels;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.link.ArtifactName;
import dev.fleetc.compiler.link.Backend;
import dev.fleetc.compiler.link.ObjectCache;
import dev.fleetc.compiler.target.Target;
import dev.fleetc.compiler.target.Targets;
import dev.fleetc.compiler.toolchain.Clang;
import dev.fleetc.compiler.toolchain.Tool;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;

/** Links and runs a model of any target: natively where that works, else under qemu-user. */
public final class TestLibraries {
  /** Shared by all tests, so that equal functions compile once. */
  private static final ObjectCache OBJECTS = ObjectCache.inMemory();

  private TestLibraries() {}

  /** The target's own back end or, where nothing here runs that, a portable form of its kernels. */
  public static Backend backend(Target target) {
    if (target.cpuFlags().contains("avx512f") && !Targets.runsHere(target)) {
      return PortableKernel.backend(target);
    }
    assumeTrue(canRun(target), "neither this processor nor qemu-user runs " + target);
    // Objects are keyed by their target's name, which an altered target shares with the real one.
    ObjectCache objects = Targets.all().contains(target) ? OBJECTS : ObjectCache.inMemory();
    return new Backend(target, objects, Kernels::of);
  }

  /** qemu has no AVX-512. */
  public static boolean canRun(Target target) {
    return Targets.runsHere(target)
        || (canEmulate(target) && !target.cpuFlags().contains("avx512f"));
  }

  public static boolean canEmulate(Target target) {
    return qemu(target).isPresent();
  }

  /** Links into a new folder below the given one. */
  public static NativeModel open(Backend backend, Model lifted, Path folder) {
    return Targets.runsHere(backend.target())
        ? NativeModel.open(backend.linkShared(lifted, name(backend), newFolder(folder)))
        : emulate(backend, lifted, folder, oldestCpu(backend.target()));
  }

  /** Runs the static library on one of qemu's processor models. */
  public static NativeModel emulate(Backend backend, Model lifted, Path folder, String cpu) {
    Target target = backend.target();
    ArtifactName name = name(backend);
    Path own = newFolder(folder);
    List<Path> files = backend.link(lifted, name, own);
    try {
      Files.write(own.resolve("server.o"), Clang.compile("emulated_child.c", target));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    String open = "--defsym=fleetc_open=" + name.symbol();
    Tool.LLD.run(own, List.of("-static", "server.o", name.staticLibrary(), open, "-o", "server"));
    String qemu = qemu(target).orElseThrow().toString();
    return new NativeModel(
        List.of(qemu, "-cpu", cpu, own.resolve("server").toString()),
        files.get(0),
        Duration.ofMinutes(2));
  }

  /** The target with a second cache of this size, so that small tensors outgrow it. */
  public static Target withSecondCache(Target target, int bytes) {
    Target.Vectors unit = target.vectors();
    return new Target(
        target.name(),
        target.needs(),
        target.architecture(),
        target.cpu(),
        target.cpuFlags(),
        new Target.Vectors(
            unit.bytes(),
            unit.registers(),
            unit.registerClass(),
            unit.masks(),
            unit.widensHalves(),
            unit.multipliesByLane(),
            unit.interleavedVectors(),
            unit.floatTile(),
            unit.integerTile(),
            unit.integerMultiplyAdd(),
            unit.l1Bytes(),
            bytes));
  }

  /** A program on the PATH. */
  public static Optional<Path> installed(String program) {
    return Splitter.on(':')
        .splitToStream(System.getenv("PATH"))
        .map(folder -> Path.of(folder).resolve(program).toAbsolutePath())
        .filter(Files::isExecutable)
        .findFirst();
  }

  /**
   * The targets of the long tests: those that differ most or, by {@code -Dfleetc.targets}, others.
   */
  public static List<Target> thoroughlyTested() {
    return chosen(Targets.host() + ",i686,arm64,s390x");
  }

  /**
   * The indices of the cases that a target runs. The host, or each of {@code -Dfleetc.targets},
   * runs all. Another runs every fifth, and neighbouring targets start at different ones.
   */
  public static List<Integer> share(Target target, int cases) {
    boolean whole = chosen(Targets.host().name()).contains(target);
    int first = Targets.all().indexOf(target) % 5;
    return IntStream.range(0, cases).filter(i -> whole || i % 5 == first).boxed().toList();
  }

  private static List<Target> chosen(String byDefault) {
    String names = System.getProperty("fleetc.targets", byDefault);
    return Targets.all().stream()
        .filter(
            target ->
                names.equals("all") || Splitter.on(',').splitToList(names).contains(target.name()))
        .toList();
  }

  /** Of qemu's processor models, the oldest that must run the target. */
  public static String oldestCpu(Target target) {
    return switch (target.name()) {
      case "x86-64-v2" -> "Nehalem";
      case "x86-64-v3" -> "Haswell";
      case "i686" -> "n270";
      case "arm64" -> "cortex-a53";
      case "arm64-dotprod" -> "neoverse-n1";
      case "ppc64le" -> "power9";
      case "riscv64" -> "rv64";
      case "riscv64-v" -> "rv64,v=true,vlen=128,vext_spec=v1.0";
      case "loong64" -> "la464";
      default -> "max";
    };
  }

  public static Optional<Path> qemu(Target target) {
    return installed(
        "qemu-" + target.architecture().name().replace("i686", "i386").replace("powerpc", "ppc"));
  }

  private static ArtifactName name(Backend backend) {
    return new ArtifactName("test", "1", backend.target().name(), "original");
  }

  private static Path newFolder(Path parent) {
    try {
      return Files.createTempDirectory(parent, "library").toAbsolutePath();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
