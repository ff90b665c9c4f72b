package dev.fleetc.compiler.random;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Lists;
import dev.fleetc.compiler.target.Target;
import dev.fleetc.compiler.target.Targets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Each target gets graphs of its own. For a longer search, set {@code -Dfleetc.graphs} (for each
 * target) and {@code -Dfleetc.seed} (the first). {@code Printer.print(new
 * RandomGraph(seed).graph())} shows a graph that failed.
 */
class RandomGraphsTest {
  private static final int GRAPHS = Integer.getInteger("fleetc.graphs", 15);
  private static final int FIRST_SEED = Integer.getInteger("fleetc.seed", 0);
  private static final int PER_LIBRARY = 50;

  static List<Target> targets() {
    return Targets.all();
  }

  @ParameterizedTest
  @MethodSource("targets")
  void compiledCodeAgreesWithTheInterpreter(Target target, @TempDir Path folder) {
    int first = FIRST_SEED + GRAPHS * targets().indexOf(target);
    List<String> faults = new ArrayList<>();
    for (List<Integer> seeds :
        Lists.partition(IntStream.range(first, first + GRAPHS).boxed().toList(), PER_LIBRARY)) {
      List<Comparison.Case> cases =
          seeds.stream()
              .map(RandomGraph::new)
              .map(g -> new Comparison.Case(g.signature(), g.calls(), g::tolerance))
              .toList();
      faults.addAll(Comparison.faults(cases, target, folder));
    }
    assertThat(String.join("\n", faults)).as(target.name()).isEmpty();
  }
}
