package dev.fleetc.transforms.steps;

import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.pass.Lifter;
import dev.fleetc.io.settings.Names;
import dev.fleetc.io.settings.Settings;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** What {@code quantization.specs} says of a model's contractions. */
record Specs(Set<String> keptInFloat, List<String> warnings) {
  /** A contraction goes by its source node's name, and by its function's in the original. */
  static Specs apply(List<Settings.Spec> specs, Model optimized) {
    List<Node> calls =
        specs.isEmpty()
            ? List.of()
            : Lifter.calls(Lifter.lift(optimized)).stream()
                .filter(call -> ((Op.Call) call.op()).function().contraction().isPresent())
                .toList();
    Set<String> keptInFloat = new HashSet<>();
    List<String> warnings = new ArrayList<>();
    for (Settings.Spec spec : specs) {
      Predicate<String> matches = Pattern.compile(spec.match()).asMatchPredicate();
      List<String> sources =
          calls.stream().filter(call -> names(call).anyMatch(matches)).map(Node::source).toList();
      if (sources.isEmpty()) {
        String nearest = Names.nearest(spec.match(), calls.stream().flatMap(Specs::names).toList());
        warnings.add(
            "the spec `"
                + spec.match()
                + "` matches no product or convolution; the nearest is `"
                + nearest
                + "`");
      } else if (spec.method().equals(Settings.Spec.NONE)) {
        keptInFloat.addAll(sources);
      } else {
        sources.forEach(keptInFloat::remove);
      }
    }
    return new Specs(keptInFloat, warnings);
  }

  private static Stream<String> names(Node call) {
    return Stream.of(call.source(), ((Op.Call) call.op()).name());
  }
}
