package dev.fleetc.integration;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.fleetc.io.output.ArtifactRow;
import dev.fleetc.io.output.OutputLayout;
import dev.fleetc.io.store.Location;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The examples, as the README and the docs tell users to run them. */
class ExamplesTest {
  private static final Path PROJECT = Path.of("..").toAbsolutePath().normalize();

  @TempDir static Path folder;
  private static Fleet fleet;

  @BeforeAll
  static void buildTheExamples() {
    fleet =
        new Fleet(
            Location.of(PROJECT.resolve("examples/models")), Location.of(folder.resolve("out")));
    fleet.build(0);
  }

  @Test
  void everyExampleIsBuilt() {
    assertThat(fleet.artifactRows())
        .isNotEmpty()
        .allSatisfy(row -> assertThat(row.status()).isEqualTo(ArtifactRow.BUILT));
  }

  @ParameterizedTest
  @ValueSource(strings = {"original", "int8"})
  void theCProgramCallsAnArtifact(String variant) throws Exception {
    assumeTrue(
        run("sh", "-c", "command -v cc || true").contains("cc"), "there is no C compiler, cc");
    String version = fleet.json("fashion-cnn/current.json").get("version").textValue();
    Location artifact =
        new OutputLayout(fleet.output()).artifact("fashion-cnn", version, Fleet.HOST, variant);
    String program = folder.resolve(variant).toString();

    run(
        "cc",
        "-Wall",
        "-Wextra",
        "-Werror",
        PROJECT + "/examples/c/classify.c",
        "-I" + artifact,
        artifact + "/libfashion_cnn.a",
        "-o",
        program);

    assertThat(run(program)).isEqualTo("trousers\n");
  }

  @Test
  void theExampleInputFitsItsModel() {
    Location artifact =
        new OutputLayout(fleet.output()).artifact("fashion-cnn", "1", Fleet.HOST, "int8");

    Fleet.Result result =
        Fleet.fleetc(
            "run",
            artifact,
            "--input",
            PROJECT.resolve("examples/input.npz"),
            "--output",
            folder.resolve("logits.npz"));

    assertThat(result.out()).containsPattern("logits +f32\\[4, 10]");
  }

  private static String run(String... command) throws Exception {
    Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
    String output = new String(process.getInputStream().readAllBytes(), UTF_8);
    assertThat(process.waitFor()).as(output).isZero();
    return output;
  }
}
