package dev.fleetc.io.output;

import com.google.common.base.Splitter;
import dev.fleetc.compiler.ErrorCode;
import dev.fleetc.compiler.ModelException;
import dev.fleetc.io.store.Listed;
import dev.fleetc.io.store.Location;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;

/** Where everything lies in an output folder. */
public record OutputLayout(Location root) {
  /** The version of every stored format in the output. */
  public static final int FORMAT_VERSION = 1;

  public static final String MANIFEST = "manifest.json";
  public static final String REPORT = "report.html";

  /** Numeric order, for numbers of any length without leading zeros. */
  public static final Comparator<String> VERSION_ORDER =
      Comparator.comparingInt(String::length).thenComparing(Comparator.naturalOrder());

  private static final String RUNS = "_runs";
  private static final String CACHE = "_cache";
  static final String CURRENT = "current.json";
  private static final String LATEST = "latest.json";
  private static final String STAGING = ".staging-";
  private static final int MAX_NAME_LENGTH = 240;
  private static final Pattern WAY_TO_MANIFEST =
      Pattern.compile("[0-9]+(/[^/]+(/[^/]+(/manifest\\.json)?)?)?");

  /** Refuses a name that would collide with the output's own files, or not fit a file's name. */
  public static void checkModelName(String model) {
    List<String> steps = Splitter.on('/').splitToList(model);
    if (List.of(RUNS, CACHE, "").contains(steps.get(0))
        || steps.contains(CURRENT)
        || steps.contains(REPORT)) {
      throw ModelException.of(
          ErrorCode.INVALID_MODEL, "the name `%s` is reserved in the output; rename it", model);
    }
    if (model.length() > MAX_NAME_LENGTH) {
      throw ModelException.of(
          ErrorCode.LIMIT_EXCEEDED,
          "the model's name is past the limit of %d characters",
          MAX_NAME_LENGTH);
    }
  }

  public static boolean isRunName(String name) {
    return name.matches("[^/.\\p{Cc}][^/\\p{Cc}]{0,79}") && !name.equals(LATEST);
  }

  public Location defaultCache() {
    return root.resolve(CACHE);
  }

  public Location artifact(String model, String version, String target, String variant) {
    return root.resolve(String.join("/", model, version, target, variant));
  }

  /** The folder in which a manifest belongs. */
  public Location folderOf(Manifest manifest) {
    return artifact(manifest.model(), manifest.version(), manifest.target(), manifest.variant());
  }

  public Location report(String model, String version) {
    return root.resolve(model).resolve(version).resolve(REPORT);
  }

  public Location current(String model) {
    return root.resolve(model).resolve(CURRENT);
  }

  public Location runs() {
    return root.resolve(RUNS);
  }

  public Location run(String name) {
    return runs().resolve(name);
  }

  /** Where a run's files wait until they are published. It is there until the run has finished. */
  public Location staging(String run, String nonce) {
    return run(run).resolve(STAGING + nonce);
  }

  /** The nonce of a staging folder; nothing for any other name. */
  static Optional<String> nonceOf(String name) {
    return name.startsWith(STAGING)
        ? Optional.of(name.substring(STAGING.length()))
        : Optional.empty();
  }

  /** All that builds have published, and whatever else lies among it. */
  List<Listed> published() {
    return root.listing(path -> !path.equals(RUNS) && !path.equals(CACHE));
  }

  public Location summary(String run) {
    return run(run).resolve("summary.json");
  }

  public Location artifactRows(String run) {
    return run(run).resolve("artifacts.avro");
  }

  public Location functionRows(String run) {
    return run(run).resolve("functions.avro");
  }

  public Location index(String run) {
    return run(run).resolve("index.html");
  }

  public Location latest() {
    return root.resolve(RUNS).resolve(LATEST);
  }

  /** A model's manifests, whichever run wrote them. */
  public List<Location> manifests(String model) {
    Location folder = root.resolve(model);
    return folder.list(WAY_TO_MANIFEST.asMatchPredicate()).stream()
        .filter(path -> path.endsWith(MANIFEST))
        .map(folder::resolve)
        .toList();
  }
}
