package dev.fleetc.cli;

import com.google.common.base.Splitter;
import com.google.protobuf.ByteString;
import dev.fleetc.compiler.target.Targets;
import dev.fleetc.io.output.OutputLayout;
import dev.fleetc.io.settings.Names;
import dev.fleetc.io.store.Location;
import dev.fleetc.transforms.records.BuildRequest;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.Stream;
import picocli.CommandLine.Option;

/** The flags that say what to build, and their translation into a request. */
final class BuildOptions {
  private static final DateTimeFormatter RUN_TIME =
      DateTimeFormatter.ofPattern("yyyyMMdd'T'HHmmss'Z'", Locale.ROOT).withZone(ZoneOffset.UTC);

  @Option(
      names = "--repository",
      required = true,
      paramLabel = "URI",
      description = "A folder of models, or one model's file.")
  private String repository;

  @Option(
      names = "--output",
      required = true,
      paramLabel = "URI",
      description = "The folder for artifacts and reports.")
  private String output;

  @Option(
      names = "--targets",
      paramLabel = "LIST",
      description =
          "Names from `fleetc targets`, `host` or `all`. Default: host; on a cluster, name them.")
  private List<String> targets = List.of();

  @Option(
      names = "--variants",
      paramLabel = "LIST",
      description =
          "Of original, int8, int8-dynamic, int8-weights and int4-weights, or `all`. Default: original,int8.")
  private List<String> variants = List.of();

  @Option(
      names = "--models",
      paramLabel = "GLOBS",
      description = "Only the models whose whole names match, such as 'vision/*,*-small'.")
  private List<String> models = List.of();

  @Option(
      names = "--config",
      paramLabel = "FILE",
      description = "Settings for the whole fleet, under `defaults:` and `models:`.")
  private String config;

  @Option(names = "--cache", paramLabel = "URI", description = "Default: OUTPUT/_cache.")
  private String cache;

  @Option(
      names = "--run-id",
      paramLabel = "NAME",
      description = "The run's folder under _runs. Default: the time and a random suffix.")
  private String run;

  @Option(
      names = "--strict",
      description = "A signature that cannot be compiled fails its model, and is not left out.")
  private boolean strict;

  @Option(
      names = "--selftest",
      description = "Adds a static program, `selftest`, to each artifact's folder.")
  private boolean selftest;

  @Option(
      names = "--dump-ir",
      paramLabel = "URI",
      description =
          "Writes each model after every pass, and its functions down to assembly, into this folder.")
  private String dumpIr;

  /** Throws {@link IllegalArgumentException} or {@link ModelException} for a wrong flag. */
  BuildRequest request(boolean onCluster) {
    Instant now = Instant.now();
    String nonce = UUID.randomUUID().toString().substring(0, 8);
    Location source = location("--repository", repository);
    Location destination = location("--output", output);
    Location store =
        cache == null ? new OutputLayout(destination).defaultCache() : location("--cache", cache);
    require(
        !source.isLocal() || Files.exists(Path.of(source.uri())),
        "--repository: " + source + " does not exist");
    require(
        Stream.of(destination, store)
            .noneMatch(other -> source.pathTo(other).equals(Optional.of(""))),
        "--output and --cache must not be the repository itself");
    Stream.of(destination, store)
        .forEach(
            folder ->
                require(
                    !folder.isLocal() || !Files.isRegularFile(Path.of(folder.uri())),
                    folder + " is a file; --output and --cache name folders"));
    require(
        run == null || OutputLayout.isRunName(run),
        "--run-id must be a folder's name of up to 80 characters, without / or a leading dot, and not latest.json");
    BuildRequest.Builder request =
        BuildRequest.newBuilder()
            .setRepository(source.uri())
            .setOutput(destination.uri())
            .setCache(store.uri())
            .setRun(run == null ? RUN_TIME.format(now) + "-" + nonce : run)
            .setNonce(nonce)
            .setStrict(strict)
            .setSelftest(selftest)
            .setStartedMillis(now.toEpochMilli())
            .addAllModels(
                Splitter.on(',').trimResults().omitEmptyStrings().split(String.join(",", models)))
            .addAllTargets(targets.isEmpty() ? targets : Names.targets(targets))
            .addAllVariants(variants.isEmpty() ? variants : Names.variants(variants))
            .setHostTarget(onCluster ? "" : Targets.host().name());
    require(models.isEmpty() || request.getModelsCount() > 0, "--models is empty");

    if (dumpIr != null) {
      Location dump = location("--dump-ir", dumpIr);
      // Its numbered folders would be taken for versions.
      require(source.pathTo(dump).isEmpty(), "--dump-ir must lie outside the repository");
      request.setDumpIr(dump.uri());
    }
    if (config != null) {
      Optional<byte[]> text = location("--config", config).readBytes();
      require(text.isPresent(), "--config: " + config + " is missing, or cannot be read");
      request.setConfigName(config).setConfig(ByteString.copyFrom(text.orElseThrow()));
    }
    return request.build();
  }

  static void require(boolean condition, String complaint) {
    if (!condition) {
      throw new IllegalArgumentException(complaint);
    }
  }

  private static Location location(String flag, String text) {
    require(!text.isBlank(), flag + " is empty");
    return Location.of(text);
  }
}
