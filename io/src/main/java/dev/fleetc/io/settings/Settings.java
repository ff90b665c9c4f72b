package dev.fleetc.io.settings;

import dev.fleetc.io.output.Json;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * One model's settings, after all layers are merged.
 *
 * @param inputs sizes by input name; each is a number, or a name for a dynamic size
 * @param outputs empty for the model's own
 * @param tags those of a SavedModel's graph; empty for the one that serves
 * @param versions {@link #LATEST}, {@link #ALL}, or names of versions
 * @param ranges a path below the model's folder, or empty
 * @param maxTop1Drop null unless it is given
 */
public record Settings(
    Map<String, List<String>> inputs,
    List<String> outputs,
    List<String> tags,
    List<String> versions,
    List<String> targets,
    List<String> variants,
    boolean skip,
    String calibration,
    String ranges,
    double minSqnrDb,
    Double maxTop1Drop,
    List<Spec> specs) {

  /** A method for the functions whose name, or whose source node's, matches the expression. */
  public record Spec(String match, String method) {
    public static final String NONE = "none";
  }

  public static final List<String> LATEST = List.of("latest");
  public static final List<String> ALL = List.of("all");

  private static final Settings DEFAULTS =
      new Settings(
          Map.of(),
          List.of(),
          List.of(),
          LATEST,
          List.of(Names.HOST),
          List.of(Variant.ORIGINAL.toString(), Variant.INT8.toString()),
          false,
          "auto",
          "",
          20,
          null,
          List.of());

  /** Merges layers over the defaults. A later one wins, key by key. */
  public static Settings of(List<Layer> layers) {
    Map<String, Object> values = Json.toMap(DEFAULTS);
    layers.forEach(layer -> values.putAll(layer.values()));
    return Json.fromMap(values, Settings.class);
  }

  /** The settings that a variant's bytes depend on, as one text. */
  public String affecting(Variant variant) {
    List<Object> relevant = new ArrayList<>(List.of(inputs, outputs));
    relevant.addAll(tags);
    if (variant != Variant.ORIGINAL) {
      relevant.addAll(Arrays.asList(calibration, ranges, minSqnrDb, maxTop1Drop, specs));
    }
    return Json.text(relevant);
  }

  /** What these settings ask of the quantizer that this release cannot do. */
  public Optional<String> missingQuantization() {
    List<String> missing = new ArrayList<>();
    if (!List.of("auto", "min-max").contains(calibration)) {
      missing.add("the calibration method " + calibration);
    }
    if (!ranges.isEmpty()) {
      missing.add("quantization.ranges");
    }
    if (maxTop1Drop != null) {
      missing.add("quantization.max_top1_drop");
    }
    specs.stream()
        .map(Spec::method)
        .filter(method -> !method.equals(Spec.NONE) && !Variant.named(method).isImplemented())
        .forEach(method -> missing.add("the method " + method + " in quantization.specs"));
    return missing.stream().findFirst().map(what -> what + " is not implemented in this release");
  }
}
