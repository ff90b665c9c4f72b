package dev.fleetc.integration;

import static dev.fleetc.integration.Examples.SOURCES;
import static dev.fleetc.integration.Examples.allTrousers;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.fasterxml.jackson.annotation.JsonValue;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.fleetc.client.Artifact;
import dev.fleetc.io.output.ArtifactRow;
import java.net.URI;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The examples, as the README and the docs tell users to run them. */
class ExamplesTest {
  private final Path model = Examples.model("fashion-cnn");

  @TempDir Path folder;

  @Test
  void everyExampleIsBuilt() {
    assertThat(Examples.fleet().artifactRows())
        .isNotEmpty()
        .allSatisfy(row -> assertThat(row.status()).isEqualTo(ArtifactRow.BUILT));
  }

  @Test
  void theExampleInputFitsItsModel() {
    Fleet.Result result =
        Fleet.fleetc(
            "run",
            artifact("int8"),
            "--input",
            SOURCES.resolve("input.npz"),
            "--output",
            folder.resolve("logits.npz"));
    assertThat(result.out()).containsPattern("logits +f32\\[4, 10]");
  }

  @ParameterizedTest
  @ValueSource(strings = {"original", "int8"})
  void theSmallestCProgramCallsAnArtifact(String variant) {
    Programs.assumeInstalled("cc");
    Path program = folder.resolve(variant);
    Programs.run(
        "cc",
        "-Wall",
        "-Wextra",
        "-Werror",
        SOURCES.resolve("c/classify.c"),
        "-I" + artifact(variant),
        artifact(variant).resolve("libfashion_cnn.a"),
        "-o",
        program);
    assertThat(Programs.run(program)).isEqualTo("trousers\n");
  }

  @ParameterizedTest
  @ValueSource(strings = {"batch_static", "batch_shared", "server_static", "server_shared"})
  void cAndCppTakeTheBestTarget(String program) {
    assertThat(Programs.run(Examples.program(program), model, "int8"))
        .isEqualTo(allTrousers(Fleet.HOST));
  }

  @ParameterizedTest
  @ValueSource(strings = {"batch_static", "server_shared"})
  void theSameProgramsRunOnAnOlderProcessor(String program) {
    assumeTrue(Fleet.HOST.startsWith("x86-64"), "the older processor is an x86-64");
    Programs.assumeInstalled("qemu-x86_64");
    assertThat(
            Programs.run(
                "qemu-x86_64", "-cpu", "Nehalem", Examples.program(program), model, "int8"))
        .isEqualTo(allTrousers("x86-64-v2"));
  }

  @Test
  void pythonTakesTheBestTarget() {
    assertThat(
            Programs.run(Programs.python(), SOURCES.resolve("python/classify.py"), model, "int8"))
        .isEqualTo(allTrousers(Fleet.HOST));
  }

  @Test
  void pythonGivesTensorFlowsResultsAndRefusesWrongInputs() {
    List<Path> folders =
        Examples.RECORDED.stream()
            .flatMap(name -> Stream.of(Examples.model(name), Examples.recording(name)))
            .toList();
    assertThat(Programs.run(Programs.python(), "src/test/python/check_client.py", model, folders))
        .isEqualTo("ok\n");
  }

  @Test
  void javaNeedsOnlyTheClientWithJnaAndJackson() {
    String libraries =
        Stream.of(
                Artifact.class,
                com.sun.jna.Native.class,
                ObjectMapper.class,
                JsonParser.class,
                JsonValue.class)
            .map(
                type ->
                    Path.of(
                            URI.create(
                                type.getProtectionDomain()
                                    .getCodeSource()
                                    .getLocation()
                                    .toString()))
                        .toString())
            .collect(Collectors.joining(":"));
    compile("Classify", libraries);
    Path java = Path.of(System.getProperty("java.home"), "bin/java");
    assertThat(
            Programs.run(
                java,
                "-XX:TieredStopAtLevel=1",
                "-cp",
                folder + ":" + libraries,
                "Classify",
                model,
                "int8"))
        .endsWith(allTrousers(Fleet.HOST));
  }

  /** In this process, where Beam has started already. */
  @Test
  void theBeamPipelineClassifiesAFile() throws Exception {
    compile("ClassifyInBeam", System.getProperty("java.class.path"));
    String trousers =
        IntStream.range(0, 28 * 28)
            .mapToObj(i -> isTrousers(i / 28, i % 28) ? "200" : "0")
            .collect(Collectors.joining(","));
    Path images = Files.write(folder.resolve("images.csv"), List.of("a," + trousers, "b,1,2,3"));
    String[] arguments = {
      model.toString(), "int8", images.toString(), folder.resolve("classes").toString()
    };

    ClassLoader outer = Thread.currentThread().getContextClassLoader();
    try (URLClassLoader loader = new URLClassLoader(new URL[] {folder.toUri().toURL()}, outer)) {
      Thread.currentThread().setContextClassLoader(loader);
      loader
          .loadClass("ClassifyInBeam")
          .getMethod("main", String[].class)
          .invoke(null, (Object) arguments);
    } finally {
      Thread.currentThread().setContextClassLoader(outer);
    }
    assertThat(folder.resolve("classes")).hasContent("a,1");
    assertThat(folder.resolve("classes.refused")).content().startsWith("b,FLEETC_BAD_SHAPE");
  }

  private static boolean isTrousers(int y, int x) {
    return x >= 9 && x < 19 && (y < 9 || x < 13 || x > 14);
  }

  private void compile(String example, String classPath) {
    String source = SOURCES.resolve("java/" + example + ".java").toString();
    assertThat(
            ToolProvider.getSystemJavaCompiler()
                .run(
                    null,
                    null,
                    null,
                    "-proc:none",
                    "-Xlint:all,-classfile,-path",
                    "-Werror",
                    "-cp",
                    classPath,
                    "-d",
                    folder.toString(),
                    source))
        .isZero();
  }

  private Path artifact(String variant) {
    return model.resolve("1/" + Fleet.HOST + "/" + variant);
  }
}
