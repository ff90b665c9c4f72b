package dev.fleetc.transforms.steps;

import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.quantize.Gate;
import dev.fleetc.compiler.quantize.Report;
import dev.fleetc.io.output.Json;
import dev.fleetc.io.output.Manifest;
import dev.fleetc.io.repository.ModelVersion;
import dev.fleetc.io.tensorflow.WarmupRequests;
import dev.fleetc.transforms.records.Job;
import dev.fleetc.transforms.records.Verdict;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Quantizes a calibrated job as far as the accuracy gate allows. */
public final class Gatekeeper {
  private Gatekeeper() {}

  public static Job run(Build build, Job job, Ledger ledger) {
    return Guard.run(
        job,
        scratch -> {
          Progress.current().working("quantizing", Jobs.name(job));
          ModelVersion version = Jobs.version(job.getSource());
          Model model = ModelStore.get(build.cache(), job.getOptimized());
          boolean apart = !version.evaluation().isEmpty();
          List<String> files = apart ? version.evaluation() : version.calibration();
          Specs specs = Specs.apply(version.settings().specs(), model);
          Gate.Result result =
              Gate.run(
                  model,
                  Calibrator.ranges(job.getStatistics()),
                  new SampleSet(build, files, model.main(), scratch).all(),
                  new HostEngine(job, ledger, scratch),
                  version.settings().minSqnrDb(),
                  specs.keptInFloat()::contains);
          Report report = result.report();
          List<String> warnings = warnings(report);
          warnings.addAll(specs.warnings());
          Job.Builder next =
              job.toBuilder()
                  .clearShards()
                  .clearSampleCounts()
                  .clearStatistics()
                  .addAllWarnings(warnings)
                  .setVerdict(
                      verdict(
                          report,
                          apart
                              ? "evaluation/"
                              : files.get(0).endsWith(WarmupRequests.PATH)
                                  ? WarmupRequests.PATH
                                  : "calibration/",
                          warnings));
          return Importer.finish(build, next, result.model(), result.model());
        });
  }

  private static Verdict verdict(Report report, String samples, List<String> warnings) {
    Map<String, Double> decibels = new LinkedHashMap<>();
    List<String> notes = new ArrayList<>(warnings);
    for (Report.Output output : report.outputs()) {
      if (output.judged()) {
        decibels.put(output.name(), Math.round(100 * output.sqnrDb()) / 100.0);
      } else {
        notes.add(
            "the samples do not exercise the output '" + output.name() + "', so it was not judged");
      }
    }
    String judgedOn = report.evaluation().used() + " calls of " + samples;
    Verdict.Builder verdict =
        Verdict.newBuilder()
            .setQuantizedMacFraction(report.quantizedMacFraction())
            .setIntegerMacFraction(report.integerMacFraction())
            .setAccuracyJson(
                Json.text(new Manifest.Accuracy(judgedOn, report.minSqnrDb(), decibels, notes)));
    report.contractions().stream()
        .filter(contraction -> !contraction.reason().isEmpty())
        .forEach(
            contraction -> verdict.putFloatReasons(contraction.source(), contraction.reason()));
    return verdict.build();
  }

  private static List<String> warnings(Report report) {
    List<String> warnings = new ArrayList<>();
    Stream.of(report.calibration(), report.evaluation())
        .filter(count -> count.leftOut() > 0)
        .map(
            count ->
                "samples left out for a NaN or an infinity ("
                    + count.leftOut()
                    + "): "
                    + String.join(", ", count.leftOutNames()))
        .distinct()
        .forEach(warnings::add);
    if (report.outputs().stream().noneMatch(Report.Output::judged)) {
      warnings.add("int8 was not evaluated: the model has no float output with a signal");
    }
    if (report.quantizedMacFraction() == 0) {
      warnings.add("int8 keeps every function in float; report.html gives the reasons");
    }
    return warnings;
  }
}
