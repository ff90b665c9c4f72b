package dev.fleetc.integration;

import static dev.fleetc.integration.Examples.PLAIN;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Threads and processes share a library safely. The caller is src/test/c/overlapping_calls.c. */
class SharingTest {
  private static final int FOUND_ERRORS = 99;
  private static final Pattern MAPPING =
      Pattern.compile("(\\p{XDigit}+)-(\\p{XDigit}+) (\\S{4}) (\\p{XDigit}+) \\S+ \\d+ *(.*)");

  private record Mapping(String rights, long offset, long bytes, String file) {}

  @TempDir static Path folder;
  private static Path caller;
  private static List<Path> libraries;

  @BeforeAll
  static void compileTheCaller() throws IOException {
    Programs.assumeInstalled("cc");
    libraries =
        List.of(
            library("fashion-cnn", "int8"), library("fashion-cnn", "original"),
            library("transformers/fashion-rows", "int8"),
                library("transformers/fashion-rows", "original"),
            library("shared_state", "original"), library("varying_sizes", "original"));
    Files.copy(libraries.get(0).resolveSibling("fashion_cnn.h"), folder.resolve("fleetc.h"));
    Path examples = Examples.SOURCES.resolve("c");
    caller = folder.resolve("caller");
    Programs.run(
        "cc",
        "-g",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-pthread",
        "-I" + folder,
        "-I" + examples,
        "src/test/c/overlapping_calls.c",
        examples.resolve("pool.c"),
        "-ldl",
        "-o",
        caller);
  }

  @ParameterizedTest
  @ValueSource(strings = {"helgrind", "memcheck"})
  void valgrindFindsNothingInCallsThatOverlap(String tool) {
    assertThat(Programs.run(valgrind(tool), caller, "rightly", libraries))
        .isEqualTo("ok\n".repeat(libraries.size()));
  }

  @ParameterizedTest
  @CsvSource({
    "helgrind, with-one-workspace, Possible data race",
    "memcheck, with-short-inputs, Invalid read"
  })
  void valgrindWouldFindAFaultInALibrarysCode(String tool, String mistake, String report) {
    Programs.Result result =
        Programs.attempt(
            valgrind(tool), "--exit-on-first-error=yes", caller, mistake, libraries.get(0));
    assertThat(result.status()).as(result.output()).isEqualTo(FOUND_ERRORS);
    assertThat(result.output()).contains(report, "fleetc_fashion_cnn.");
  }

  @Test
  void weightsAreMappedReadOnlyAndNothingWritableIsExecutable() {
    Programs.assumeInstalled("readelf");
    List<Mapping> mappings = mappings(Programs.run(caller, "and-show-mappings", libraries));
    assertThat(mappings).noneMatch(mapping -> mapping.rights.contains("wx"));
    assertThat(mappings).filteredOn(mapping -> mapping.file.equals("[stack]")).hasSize(1);

    for (Path library : libraries) {
      Matcher section =
          Pattern.compile("\\.lrodata +PROGBITS +\\S+ (\\S+) (\\S+)")
              .matcher(Programs.run("readelf", "-W", "--sections", library));
      assertThat(section.find()).isTrue();
      long start = hex(section.group(1));
      long end = start + hex(section.group(2));
      assertThat(mappings)
          .anyMatch(
              m ->
                  library.toString().equals(m.file)
                      && m.rights.equals("r--p")
                      && m.offset <= start
                      && end <= m.offset + m.bytes);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"batch_static", "server_static"})
  void aStaticLibraryKeepsItsProgramsStackAndWeightsSafe(String program) {
    Programs.assumeInstalled("readelf");
    assertThat(Programs.run("readelf", "-W", "--segments", "--sections", Examples.program(program)))
        .doesNotContain("RWE")
        .containsPattern("GNU_STACK .* RW ")
        .containsPattern("\\.lrodata .* Al? ");
  }

  private static List<String> valgrind(String tool) {
    Programs.assumeInstalled("valgrind");
    List<String> command =
        new ArrayList<>(
            List.of("valgrind", "-q", "--tool=" + tool, "--error-exitcode=" + FOUND_ERRORS));
    // By default memcheck lets a vector load hang over the end of a block.
    command.add(tool.equals("memcheck") ? "--partial-loads-ok=no" : "--history-level=none");
    return command;
  }

  private static List<Mapping> mappings(String maps) {
    return MAPPING
        .matcher(maps)
        .results()
        .map(
            m ->
                new Mapping(
                    m.group(3), hex(m.group(4)), hex(m.group(2)) - hex(m.group(1)), m.group(5)))
        .toList();
  }

  private static long hex(String digits) {
    return Long.parseUnsignedLong(digits, 16);
  }

  private static Path library(String model, String variant) {
    return Examples.model(model)
        .resolve("1/%s/%s/lib%s.so".formatted(PLAIN, variant, model.replaceAll("\\W", "_")));
  }
}
