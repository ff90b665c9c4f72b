package dev.fleetc.runners;

import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import org.apache.beam.runners.direct.DirectOptions;
import org.apache.beam.runners.direct.DirectRunner;
import org.apache.beam.runners.flink.FlinkPipelineOptions;
import org.apache.beam.sdk.options.PipelineOptions;
import org.apache.beam.sdk.options.PipelineOptionsFactory;

/**
 * The runner that Beam's options on a command line choose, with presets that suit a build.
 *
 * @param isCluster whether the workers are other machines, on which the job outlives its launcher
 */
public record Runner(PipelineOptions options, boolean isCluster) {
  /** The options of Beam's that a build is likely to be given, for suggestions. */
  public static final Set<String> COMMON_OPTIONS =
      Set.of("--flinkMaster", "--parallelism", "--targetParallelism", "--jobName");

  private static final String RUNNER = "--runner=";
  private static final List<String> EMBEDDED_FLINK = List.of("[auto]", "[local]", "[collection]");

  /** Throws {@link IllegalArgumentException} for an option that Beam does not know. */
  public static Runner of(List<String> arguments, boolean wait) {
    arguments.stream()
        .filter(given -> given.startsWith(RUNNER))
        .map(given -> given.substring(RUNNER.length()))
        .filter(
            name -> !name.matches("(?i)(org\\.apache\\.beam\\.[\\w.]+\\.)?(direct|flink)(runner)?"))
        .forEach(
            name -> {
              throw new IllegalArgumentException(
                  "--runner must be DirectRunner or FlinkRunner in this release, not " + name);
            });
    for (String given : arguments) {
      if (given.matches("--(targetP|p)arallelism\\b.*")
          && !given.matches(".*=[1-9]\\d{0,4}|--parallelism=-1")) {
        throw new IllegalArgumentException(given + ": give a whole number from 1 to 99999");
      }
    }
    PipelineOptions options =
        PipelineOptionsFactory.fromArgs(arguments.toArray(String[]::new)).withValidation().create();
    Predicate<String> unset =
        name -> arguments.stream().noneMatch(given -> (given + "=").startsWith("--" + name + "="));
    int processors = Runtime.getRuntime().availableProcessors();
    if (options.getRunner().equals(DirectRunner.class)) {
      if (!unset.test("flinkMaster")) {
        throw new IllegalArgumentException("--flinkMaster needs --runner=FlinkRunner");
      }
      DirectOptions direct = options.as(DirectOptions.class);
      // These checks encode every element again. The tests of the transforms keep them.
      direct.setEnforceEncodability(false);
      direct.setEnforceImmutability(false);
      if (unset.test("targetParallelism")) {
        // Flink's name for it would otherwise be taken, and ignored.
        int parallelism = options.as(FlinkPipelineOptions.class).getParallelism();
        direct.setTargetParallelism(parallelism > 0 ? parallelism : processors);
      }
      return new Runner(options, false);
    }

    FlinkPipelineOptions flink = options.as(FlinkPipelineOptions.class);
    boolean cluster = !EMBEDDED_FLINK.contains(flink.getFlinkMaster());
    if (!cluster && unset.test("parallelism")) {
      flink.setParallelism(processors);
    }
    if (!wait) {
      flink.setAttachedMode(false);
    }
    return new Runner(options, cluster);
  }
}
