package dev.fleetc.build.samples;

import dev.fleetc.build.Build;
import dev.fleetc.build.Records;
import dev.fleetc.build.records.FloatVariant;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.quantize.analysis.Policy;
import dev.fleetc.compiler.quantize.analysis.Variant;
import dev.fleetc.compiler.quantize.sample.Evidence;
import dev.fleetc.compiler.quantize.sample.Examples;
import dev.fleetc.compiler.quantize.sample.Samples;
import dev.fleetc.io.repository.ModelVersion;
import dev.fleetc.io.repository.Repository;
import dev.fleetc.io.storage.Digests;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;

/**
 * A variant's samples, by what they are for.
 *
 * @param fitting the samples that ranges and corrections come from
 * @param judging the samples that the gate judges by
 * @param origin where the judging samples come from, in words
 * @param warnings a sentence on each folder that holds too little to be used
 */
public record SampleRoles(
    Samples fitting, Samples judging, Evidence evidence, String origin, List<String> warnings) {
  private static final int MADE_UP_CALLS = 4;

  public static SampleRoles of(Build build, FloatVariant variant, Model model, Path scratch)
      throws IOException {
    ModelVersion version = Records.version(variant.getBuild().getSource());
    Policy policy =
        version.settings().policy(Variant.named(variant.getBuild().getVariant()), List.of());
    int examples = variant.getCalibrationExamples();
    String name =
        Digests.ofParts(
            List.of(
                build.cache().work().toString(),
                Digests.of(variant.getBuild().getSource().toByteArray()),
                variant.getOptimized(),
                variant.getBuild().getProvenance().getSamples()));
    Samples calibration =
        new SampleSet(build, version, version.calibration(), model.main(), scratch)
            .kept(name + " calibration", variant.getSampleCountsList())
            .withPaddedCopies();
    boolean warmup =
        version.calibration().stream().anyMatch(file -> file.endsWith(Repository.WARMUP_REQUESTS));
    String place = warmup ? Repository.WARMUP_REQUESTS : "calibration/";
    Evidence evidence = examples < Examples.AMPLE ? Evidence.THIN : Evidence.AMPLE;
    List<String> warnings = new ArrayList<>();
    if (version.calibration().stream().anyMatch(file -> file.contains("calibration/"))) {
      shortage(place, examples, policy)
          .ifPresent(why -> warnings.add(why + ", so it was not used"));
    }
    if (!version.evaluation().isEmpty()) {
      Optional<String> shortage = shortage("evaluation/", variant.getEvaluationExamples(), policy);
      if (shortage.isEmpty()) {
        SampleSet evaluation =
            new SampleSet(build, version, version.evaluation(), model.main(), scratch);
        return new SampleRoles(
            calibration,
            evaluation.kept(name + " evaluation", evaluation.counts()),
            evidence,
            "of evaluation/",
            warnings);
      }
      warnings.add(shortage.get() + ", so it was not used");
    }
    // Random inputs would lie outside the ranges that the user knows.
    if (calibration.count() == 0 && policy.checksNoise() && !policy.wantsRanges()) {
      return new SampleRoles(
          Samples.NONE,
          SyntheticInputs.calls(model.main().graph(), MADE_UP_CALLS),
          Evidence.MADE_UP,
          "made up",
          warnings);
    }
    String origin = "held back from " + place;
    if (calibration.count() == 1) {
      origin =
          calibration.isIndivisible(model, examples)
              ? "of " + place + ", which also calibrated"
              : "of rows " + origin;
    }
    return new SampleRoles(
        calibration.notHeldBack(model), calibration.heldBack(model), evidence, origin, warnings);
  }

  /** Why a folder with so many different examples counts as none. */
  public static Optional<String> shortage(String folder, int examples, Policy policy) {
    return examples >= Examples.LEAST || !policy.checksNoise()
        ? Optional.empty()
        : Optional.of(
            String.format(
                Locale.ROOT,
                "%s holds %d different example%s, not counting constant ones, and at least %d are wanted",
                folder,
                examples,
                examples == 1 ? "" : "s",
                Examples.LEAST));
  }
}
