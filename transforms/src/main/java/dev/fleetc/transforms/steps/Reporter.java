package dev.fleetc.transforms.steps;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.collect.Sets;
import com.google.common.collect.Streams;
import dev.fleetc.io.output.ArtifactRow;
import dev.fleetc.io.output.FunctionRow;
import dev.fleetc.io.output.Json;
import dev.fleetc.io.output.Manifest;
import dev.fleetc.io.output.Manifest.FunctionCall;
import dev.fleetc.io.output.OutputLayout;
import dev.fleetc.io.output.Summary;
import dev.fleetc.io.report.RunPage;
import dev.fleetc.io.settings.Settings;
import dev.fleetc.io.store.StoreException;
import dev.fleetc.transforms.records.BuildRequest;
import dev.fleetc.transforms.records.Receipt;
import dev.fleetc.transforms.records.Usage;
import java.time.Instant;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.avro.AvroRuntimeException;

/** Writes a run's reports from the receipts of all its steps, and {@code latest.json} last. */
public final class Reporter {
  private static final Comparator<Usage> ORDER =
      Comparator.comparing(Usage::getModel)
          .thenComparing(Usage::getVersion, OutputLayout.VERSION_ORDER)
          .thenComparing(Usage::getTarget)
          .thenComparing(Usage::getVariant)
          .thenComparing(Usage::getPurpose);

  private Reporter() {}

  public static void run(Build build, Iterable<Receipt> receipts) {
    Receipt.Builder all = Receipt.newBuilder();
    receipts.forEach(all::mergeFrom);
    BuildRequest request = build.request();
    String run = request.getRun();
    List<ArtifactRow> rows =
        all.getArtifactRowsJsonList().stream()
            .map(json -> Jobs.parse(json, ArtifactRow.class))
            .sorted(ArtifactRow.ORDER)
            .toList();
    // Sets, so that a function counts once although two workers raced to compile it.
    Set<String> compiled = Set.copyOf(all.getCompiledList());
    List<String> calls =
        all.getUsagesList().stream().flatMap(usage -> usage.getKeysList().stream()).toList();
    Set<String> distinct = Set.copyOf(calls);
    Settings general = build.fleet().general();
    Summary summary =
        Summary.of(
            run,
            Instant.ofEpochMilli(request.getStartedMillis()),
            new Summary.Scope(
                request.getRepository(),
                request.getModelsCount() == 0 ? List.of("*") : request.getModelsList(),
                build.targets(general),
                general.variants()),
            rows,
            new Summary.Functions(
                calls.size(),
                Sets.union(distinct, compiled).size(),
                compiled.size(),
                Sets.intersection(
                        Sets.difference(distinct, compiled), Set.copyOf(all.getFoundInCacheList()))
                    .size()),
            all.getWarningsJsonList().stream()
                .sorted()
                .map(json -> Jobs.parse(json, Summary.Remark.class))
                .toList());

    OutputLayout output = build.output();
    List<ArtifactRow> before = rowsOfLatestRun(output);
    ArtifactRow.TABLE.write(output.artifactRows(run), rows.stream());
    FunctionRow.TABLE.write(
        output.functionRows(run),
        all.getUsagesList().stream().sorted(ORDER).flatMap(usage -> rows(run, usage, compiled)));
    output.index(run).write(RunPage.render(summary, rows, before).getBytes(UTF_8));
    build.staging().deleteFolder();
    output.summary(run).write(Json.bytes(summary));
    output.latest().write(Json.bytes(summary));
  }

  private static Stream<FunctionRow> rows(String run, Usage usage, Set<String> compiled) {
    return Streams.zip(
        usage.getKeysList().stream(),
        usage.getCallsJsonList().stream().map(json -> Jobs.parse(json, FunctionCall.class)),
        (key, call) -> row(run, usage, call, compiled.contains(key)));
  }

  private static FunctionRow row(String run, Usage usage, FunctionCall call, boolean compiled) {
    Optional<Manifest.Rounding> rounding = Optional.ofNullable(call.rounding());
    Optional<Manifest.Rounding> grid = rounding.filter(r -> r.inputScale() > 0);
    return new FunctionRow(
        run,
        usage.getModel(),
        usage.getVersion(),
        usage.getTarget(),
        usage.getVariant(),
        usage.getPurpose(),
        call.name(),
        call.source(),
        call.digest(),
        call.precision(),
        call.multiplyAdds(),
        call.path(),
        call.slow(),
        call.note(),
        compiled,
        call.weightBytes(),
        grid.map(Manifest.Rounding::inputScale).orElse(null),
        grid.map(Manifest.Rounding::inputZeroPoint).orElse(null),
        rounding.map(Manifest.Rounding::leastWeightScale).orElse(null),
        rounding.map(Manifest.Rounding::greatestWeightScale).orElse(null),
        rounding.map(Manifest.Rounding::sqnrDb).orElse(null));
  }

  /** The comparison is a courtesy, so an earlier run that is damaged or deleted counts as none. */
  private static List<ArtifactRow> rowsOfLatestRun(OutputLayout output) {
    try {
      return Json.read(output.latest(), Summary.class)
          .map(Summary::run)
          .filter(OutputLayout::isRunName)
          .map(run -> ArtifactRow.TABLE.read(output.artifactRows(run)))
          .orElse(List.of());
    } catch (StoreException | AvroRuntimeException e) {
      return List.of();
    }
  }
}
