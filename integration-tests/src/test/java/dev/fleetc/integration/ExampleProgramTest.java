package dev.fleetc.integration;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.fleetc.io.store.Location;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The C example, built as docs/artifacts.md says. */
class ExampleProgramTest {
  private static final Path EXAMPLES = Path.of("../examples").toAbsolutePath().normalize();
  private static final Path CC = Path.of("/usr/bin/cc");

  @Test
  void recognizesTheTrousersThatItDraws(@TempDir Path out) throws Exception {
    assumeTrue(Files.isExecutable(CC), "no C compiler is installed");
    new Fleet(Location.of(EXAMPLES.resolve("models")), Location.of(out))
        .build(0, "--models", "fashion-cnn", "--variants", "original");
    Path artifact = out.resolve("fashion-cnn/1/" + Fleet.HOST + "/original");
    Path library = artifact.resolve("libfashion_cnn.a");
    Path source = EXAMPLES.resolve("c/classify.c");
    Path program = out.resolve("classify");
    assertThat(run(CC, "-Wall", "-Wextra", source, "-I" + artifact, library, "-o", program))
        .isEmpty();
    assertThat(run(program)).isEqualTo("trousers\n");
  }

  private static String run(Object... command) throws Exception {
    Process process =
        new ProcessBuilder(Stream.of(command).map(Object::toString).toList())
            .redirectErrorStream(true)
            .start();
    String output = new String(process.getInputStream().readAllBytes(), UTF_8);
    assertThat(process.waitFor()).as(output).isZero();
    return output;
  }
}
