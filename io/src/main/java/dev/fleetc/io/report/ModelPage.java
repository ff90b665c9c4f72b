package dev.fleetc.io.report;

import static dev.fleetc.io.report.Html.badge;
import static dev.fleetc.io.report.Html.table;
import static dev.fleetc.io.report.Html.tag;

import com.google.common.collect.Lists;
import dev.fleetc.io.output.ArtifactRow;
import dev.fleetc.io.output.Manifest;
import dev.fleetc.io.output.OutputLayout;
import dev.fleetc.io.settings.Variant;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** A version's {@code report.html}: each variant's size and accuracy, and its functions. */
public final class ModelPage {
  /** A published artifact. */
  public record Artifact(Manifest manifest, boolean stale) {}

  private ModelPage() {}

  /**
   * Renders at least one artifact, all of one version.
   *
   * @param absent the artifacts of that version that the latest run skipped, or failed to build
   */
  public static String render(List<Artifact> published, List<ArtifactRow> absent) {
    List<Artifact> artifacts =
        published.stream()
            .sorted(
                Comparator.comparing(
                    a -> !a.manifest.variant().equals(Variant.ORIGINAL.toString())))
            .toList();
    Manifest first = artifacts.get(0).manifest;
    // Targets differ in their kernels alone, so one manifest stands for each variant.
    Map<String, Manifest> variants = new LinkedHashMap<>();
    artifacts.stream()
        .sorted(Comparator.comparing(Artifact::stale))
        .forEach(a -> variants.putIfAbsent(a.manifest.variant(), a.manifest));
    return Html.page(
        first.model() + " " + first.version(),
        tag(
            "header",
            tag("p.kicker", "fleetc model report"),
            tag("h1", first.model(), tag("small", "version ", first.version())),
            tag("p.dim", "source ", tag("code", first.sourceDigest()))),
        tag("div.cards", variants.values().stream().map(ModelPage::card).toList()),
        table(
            "Not built",
            List.of("Target", "Variant", "Status", "Reason"),
            absent.stream()
                .map(
                    r ->
                        List.of(
                            r.target(),
                            r.variant(),
                            badge(r.status(), r.status()),
                            tag("span.prose", r.reason())))),
        table(
            "Artifacts",
            List.of("Target", "Variant", "State", "#Library", "Verification"),
            artifacts.stream().map(ModelPage::artifact)),
        variants.values().stream().map(ModelPage::accuracy).toList(),
        table(
            "Inputs and outputs",
            List.of("Signature", "Direction", "Name", "Type"),
            first.signatures().stream()
                .flatMap(
                    s ->
                        Stream.concat(
                            ports(s, "input", s.inputs()), ports(s, "output", s.outputs())))),
        Html.search(),
        Lists.reverse(variants.values().stream().map(ModelPage::functions).toList()));
  }

  private static Html card(Manifest manifest) {
    Manifest.Accuracy accuracy = manifest.accuracy();
    return tag(
        "div.card.plain",
        tag("b", manifest.variant()),
        tag("strong", Units.bytes(manifest.libraryBytes())),
        accuracy == null
            ? "the model's own precision"
            : Units.percent(manifest.integerMacFraction())
                + " of multiply-adds in integers"
                + accuracy
                    .worstDb()
                    .map(db -> " · " + Units.decibels(db) + " at worst")
                    .orElse(""));
  }

  private static List<Object> artifact(Artifact artifact) {
    Manifest manifest = artifact.manifest;
    return List.of(
        manifest.target(),
        Html.link(
            String.join("/", manifest.target(), manifest.variant(), OutputLayout.MANIFEST),
            manifest.variant()),
        artifact.stale ? badge(ArtifactRow.FAILED, "stale") : badge(ArtifactRow.BUILT, "current"),
        Units.bytes(manifest.libraryBytes()),
        tag("span.prose", manifest.verification()));
  }

  private static Html accuracy(Manifest manifest) {
    Manifest.Accuracy accuracy = manifest.accuracy();
    if (accuracy == null) {
      return Html.NOTHING;
    }
    return tag(
        "div",
        table(
            "Accuracy of " + manifest.variant(),
            List.of("Output", "#Signal to noise", "#Gate", "Judged on"),
            accuracy.sqnrDb().entrySet().stream()
                .map(
                    output ->
                        List.of(
                            tag("code", output.getKey()),
                            tag("b", Units.decibels(output.getValue())),
                            Units.decibels(accuracy.minSqnrDb()),
                            accuracy.judgedOn()))),
        accuracy.notes().stream().map(note -> tag("p.note", note)).toList());
  }

  private static Stream<List<Object>> ports(
      Manifest.Entry entry, String direction, List<Manifest.Port> ports) {
    return ports.stream()
        .map(
            p ->
                List.of(entry.name(), direction, tag("code", p.name()), tag("code", p.typeText())));
  }

  private static Html functions(Manifest manifest) {
    long most =
        manifest.functions().stream()
            .mapToLong(Manifest.FunctionCall::multiplyAdds)
            .reduce(1, Math::max);
    return table(
        "Functions of " + manifest.variant() + " on " + manifest.target(),
        List.of("Function", "Source node", "Precision", "Kernel", "#Multiply-adds", "", "Note"),
        manifest.functions().stream()
            .map(
                f ->
                    List.of(
                        tag("code", f.name()),
                        tag("span.prose.dim", f.source()),
                        badge(
                            f.precision().equals("int8") ? "integer" : ArtifactRow.UNCHANGED,
                            f.precision()),
                        f.slow() ? badge(ArtifactRow.SKIPPED, f.path() + ", slow") : f.path(),
                        f.multiplyAdds() == 0 ? "" : Units.count(f.multiplyAdds()),
                        f.multiplyAdds() == 0
                            ? ""
                            : Html.bar((double) f.multiplyAdds() / (double) most),
                        tag("span.prose", f.note()))));
  }
}
