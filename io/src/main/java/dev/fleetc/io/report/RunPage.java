package dev.fleetc.io.report;

import static dev.fleetc.io.report.Html.badge;
import static dev.fleetc.io.report.Html.table;
import static dev.fleetc.io.report.Html.tag;

import dev.fleetc.io.output.ArtifactRow;
import dev.fleetc.io.output.OutputLayout;
import dev.fleetc.io.output.Summary;
import java.util.Comparator;
import java.util.List;

/** A run's {@code index.html}: the counts, then what failed, then everything else. */
public final class RunPage {
  private RunPage() {}

  public static String render(Summary summary, List<ArtifactRow> rows) {
    Summary.Artifacts counts = summary.artifacts();
    Summary.Functions functions = summary.functions();
    return Html.page(
        "fleetc run " + summary.run(),
        tag(
            "header",
            tag("p.kicker", "fleetc run"),
            tag("h1", summary.run()),
            tag(
                "p.dim",
                String.join(
                    " · ",
                    summary.scope().repository(),
                    String.join(", ", summary.scope().targets()),
                    String.join(", ", summary.scope().variants()),
                    Units.time(summary.elapsed())))),
        tag(
            "div.cards",
            card(ArtifactRow.BUILT, counts.built(), "built"),
            card(ArtifactRow.UNCHANGED, counts.unchanged(), "unchanged"),
            card(ArtifactRow.SKIPPED, counts.skipped(), "skipped"),
            card(ArtifactRow.FAILED, counts.failed(), "failed"),
            card("plain", functions.compiled(), "functions compiled"),
            card("plain", functions.cached(), "from the cache")),
        Html.search(),
        table(
            "Failures",
            List.of("Model", "#Version", "Code", "Message"),
            summary.failures().stream()
                .map(
                    f ->
                        List.of(
                            tag("b", f.model()),
                            f.version(),
                            badge(ArtifactRow.FAILED, f.code()),
                            tag("span.prose", f.message())))),
        remarks("Warnings", summary.warnings()),
        table(
            "Artifacts",
            List.of(
                "Model",
                "#Version",
                "Target",
                "Variant",
                "Status",
                "#Library",
                "#Integer",
                "#SQNR",
                "Why it was built"),
            rows.stream()
                .filter(ArtifactRow::hasLibrary)
                .sorted(Comparator.comparing(ArtifactRow::status))
                .map(RunPage::artifact)),
        remarks("Skipped", summary.skips()));
  }

  private static List<Object> artifact(ArtifactRow row) {
    String report = String.join("/", "../..", row.model(), row.version(), OutputLayout.REPORT);
    return List.of(
        Html.link(report, row.model()),
        row.version(),
        row.target(),
        row.variant(),
        badge(row.status(), row.status()),
        Units.bytes(row.libraryBytes()),
        row.sqnrDb() == null ? "" : Units.percent(row.integerMacFraction()),
        row.sqnrDb() == null ? "" : Units.decibels(row.sqnrDb()),
        tag("span.dim", row.reason()));
  }

  private static Html remarks(String title, List<Summary.Remark> remarks) {
    return table(
        title,
        List.of("Model", "#Version", "Reason"),
        remarks.stream().map(r -> List.of(r.model(), r.version(), tag("span.prose", r.message()))));
  }

  private static Html card(String kind, long count, String label) {
    return tag("div.card." + (count == 0 ? "zero" : kind), tag("strong", count), label);
  }
}
