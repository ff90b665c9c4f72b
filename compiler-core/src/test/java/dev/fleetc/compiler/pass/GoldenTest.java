package dev.fleetc.compiler.pass;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import com.google.common.collect.Iterables;
import dev.fleetc.compiler.interpret.Interpreter;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Parser;
import dev.fleetc.compiler.ir.Printer;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Each pass has a file in src/test/golden: a graph, and below it what the pass makes of that. With
 * -Dgolden.renew the lower half is written anew, provided that it computes what the upper one does.
 */
class GoldenTest {
  private static final Path FOLDER = Path.of("src/test/golden");
  private static final String DIVIDER = "\n# ---- gives\n";
  private static final boolean RENEW = System.getProperty("golden.renew") != null;

  static Stream<Named<Passes.Pass>> passes() {
    return Stream.of(
            Passes.OPTIMIZATION,
            Passes.QUANTIZED,
            List.of(
                Passes.UNPAD,
                Passes.MULTIPLIERS,
                Passes.ATTENTION,
                Passes.CONCATS,
                Passes.LIFT,
                Passes.SIBLINGS))
        .flatMap(List::stream)
        .distinct()
        .map(pass -> Named.of(pass.name(), pass));
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("passes")
  void aPassGivesItsGoldenGraph(Passes.Pass pass) throws IOException {
    Path file = file(pass);
    assertThat(file).as("every pass needs a graph that it changes").exists();
    String written = Files.readString(file).replace("\r\n", "\n");
    String upper = written.split(DIVIDER, 2)[0];
    Graph before = Parser.parseGraph(upper.replaceAll("(?m)^#.*", ""));
    Graph after = Passes.apply(pass, before);

    assertThat(Printer.print(after))
        .as("the pass must change this graph")
        .isNotEqualTo(Printer.print(before));
    for (int seed = 0; seed < 4; seed++) {
      assertSameResults(after, before, seed);
    }
    String whole = upper + DIVIDER + Printer.print(after);
    if (RENEW) {
      Files.writeString(file, whole);
    } else {
      assertThat(whole)
          .as("if this is better, renew %s with -Dgolden.renew", file)
          .isEqualTo(written);
    }
  }

  @Test
  void everyFileHasItsPass() throws IOException {
    try (Stream<Path> files = Files.list(FOLDER)) {
      assertThat(files).isSubsetOf(passes().map(pass -> file(pass.getPayload())).toList());
    }
  }

  private static Path file(Passes.Pass pass) {
    return FOLDER.resolve(pass.name().replace(' ', '-') + ".ir");
  }

  private static void assertSameResults(Graph after, Graph before, int seed) {
    Random random = new Random(seed);
    List<Tensor> inputs = new ArrayList<>();
    for (Node parameter : before.parameters()) {
      Type type =
          Type.of(
              parameter.dtype(),
              parameter.dims().stream().mapToLong(size -> size.estimate(2)).toArray());
      inputs.add(
          type.dtype().isFloat()
              ? Tensor.ofDoubles(type, i -> random.nextGaussian())
              : Tensor.ofLongs(
                  type, i -> type.dtype() == DType.BOOL ? seed % 2 : random.nextInt(100)));
    }
    Tensor found = Iterables.getOnlyElement(Interpreter.run(after, inputs));
    Tensor expected = Iterables.getOnlyElement(Interpreter.run(before, inputs));
    assertThat(found.type()).isEqualTo(expected.type());
    for (int i = 0; i < expected.count(); i++) {
      assertThat(found.getDouble(i)).isCloseTo(expected.getDouble(i), within(1e-5));
    }
  }
}
