package dev.fleetc.cli;

import static dev.fleetc.cli.BuildOptions.require;

import com.google.common.collect.Lists;
import com.google.common.collect.Sets;
import dev.fleetc.compiler.ModelException;
import dev.fleetc.io.output.ArtifactRow;
import dev.fleetc.io.output.Json;
import dev.fleetc.io.output.OutputLayout;
import dev.fleetc.io.output.Summary;
import dev.fleetc.io.repository.ModelVersion;
import dev.fleetc.io.settings.Glob;
import dev.fleetc.io.settings.Names;
import dev.fleetc.pipeline.BuildFleet;
import dev.fleetc.runners.Runner;
import dev.fleetc.transforms.records.Job;
import dev.fleetc.transforms.records.Status;
import dev.fleetc.transforms.steps.Build;
import dev.fleetc.transforms.steps.Jobs;
import dev.fleetc.transforms.steps.Planner;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.beam.sdk.Pipeline;
import org.apache.beam.sdk.PipelineResult;
import org.apache.beam.sdk.io.FileSystems;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Spec;
import picocli.CommandLine.Unmatched;

@Command(
    name = "build",
    description =
        "Compiles a repository's models, and publishes a library for each target and variant.",
    sortOptions = false,
    customSynopsis = "fleetc build --repository URI --output URI [options] [Beam options]",
    footer = {
      "%nAny other --name=value goes to Beam, such as --parallelism=8 or --flinkMaster=HOST:PORT.",
      "%nExample:%n  fleetc build --repository examples/models --output out --targets host,arm64"
    },
    exitCodeListHeading = "%nExit status:%n",
    exitCodeList = {
      "0:Everything is published, or skipped for a stated reason.",
      "1:Some models failed. All others are published.",
      "2:The command line or the fleet's settings are wrong. Nothing is written.",
      "3:The runner or a store failed. Trying again may help."
    })
final class BuildCommand implements Callable<Integer> {
  /** The launcher sets this where standard error is a terminal, which Java cannot find out. */
  private static final String TERMINAL_PROPERTY = "fleetc.terminal";

  private static final Pattern UNKNOWN_TO_BEAM =
      Pattern.compile("missing a property named '([^']*)'");

  @Spec private CommandSpec spec;
  @Mixin private BuildOptions options;

  @Option(names = "--dry-run", description = "Says what would be built, and why. Writes nothing.")
  private boolean dryRun;

  @Option(
      names = "--runner",
      paramLabel = "NAME",
      description = "DirectRunner (the default) or FlinkRunner.")
  private String runnerName;

  @Option(names = "--no-wait", description = "Returns once the job is submitted to a cluster.")
  private boolean noWait;

  @Option(names = Logging.VERBOSE, description = "Shows the runner's log, and stack traces.")
  boolean verbose;

  @Unmatched private List<String> beamArguments = new ArrayList<>();

  @Override
  public Integer call() {
    Runner runner;
    Build build;
    List<ModelVersion> versions;
    try {

      runner = runner();
      require(
          !noWait || runner.isCluster(),
          "--no-wait needs a cluster (--runner=FlinkRunner --flinkMaster=HOST:PORT); a local job ends with this process");
      FileSystems.setDefaultPipelineOptions(runner.options());
      build = Build.of(options.request(runner.isCluster()));
      require(
          !build.targets(build.fleet().general()).contains(Names.HOST),
          "this processor says nothing about a cluster's: name the targets with --targets");
      versions = selection(build);
    } catch (IllegalArgumentException | ModelException e) {
      throw new ParameterException(spec.commandLine(), e.getMessage(), e);
    }
    return dryRun ? explain(build, versions) : execute(build, runner, versions);
  }

  private Runner runner() {
    List<String> arguments = new ArrayList<>();
    for (String word : beamArguments) {
      int last = arguments.size() - 1;
      if (word.startsWith("--")) {
        arguments.add(word);
      } else {
        require(
            last >= 0 && !arguments.get(last).contains("="), "unexpected argument `" + word + "`");
        arguments.set(last, arguments.get(last) + "=" + word);
      }
    }
    if (runnerName != null) {
      arguments.add("--runner=" + runnerName);
    }
    try {
      return Runner.of(arguments, !noWait);
    } catch (IllegalArgumentException e) {
      Matcher unknown = UNKNOWN_TO_BEAM.matcher(e.getMessage());
      if (!unknown.find()) {
        throw e;
      }
      String typed = "--" + unknown.group(1);
      Set<String> known = Sets.union(spec.optionsMap().keySet(), Runner.COMMON_OPTIONS);
      throw new IllegalArgumentException(
          "unknown option `" + typed + "`; the nearest is `" + Names.nearest(typed, known) + "`",
          e);
    }
  }

  /**
   * Lists the repository here too, so that a slip of the finger costs no job and writes nothing.
   */
  private List<ModelVersion> selection(Build build) {
    List<ModelVersion> all = build.discoverAll();
    require(
        !all.isEmpty(),
        "--repository: "
            + build.request().getRepository()
            + " holds no model, such as NAME/1/model.onnx");
    List<String> names = Lists.transform(all, ModelVersion::model);
    List<String> complaints =
        build.request().getModelsList().stream()
            .filter(glob -> names.stream().noneMatch(new Glob(glob)::matches))
            .map(
                glob ->
                    "--models: `"
                        + glob
                        + "` matches no model; the nearest is `"
                        + Names.nearest(glob.replace("*", ""), names)
                        + "`")
            .toList();
    List<ModelVersion> selected = build.select(all);
    require(!selected.isEmpty(), String.join("; ", complaints));
    complaints.forEach(
        text -> spec.commandLine().getErr().println("warning: " + Terminal.printable(text)));
    return selected;
  }

  private int explain(Build build, List<ModelVersion> versions) {
    List<Job> jobs =
        versions.stream()
            .flatMap(version -> new Planner(build, Jobs.source(version)).plan().stream())
            .toList();
    PrintWriter out = spec.commandLine().getOut();
    Terminal.table(
        out,
        List.of("MODEL", "#VERSION", "TARGET", "VARIANT", "ACTION", "WHY"),
        Lists.transform(
            jobs,
            job ->
                List.of(
                    job.getSource().getModel(),
                    job.getSource().getVersion(),
                    job.getOrders(0).getTarget(),
                    job.getVariant(),
                    switch (job.getStatus()) {
                      case OPEN -> "build";
                      case UNCHANGED -> "keep";
                      case SKIPPED -> "skip";
                      default -> "fail";
                    },
                    job.getStatus() == Status.UNCHANGED
                        ? "unchanged"
                        : job.hasCause()
                            ? job.getCause().getMessage()
                            : job.getOrders(0).getReason())));
    long open = jobs.stream().filter(job -> job.getStatus() == Status.OPEN).count();
    out.println(
        "\n" + open + " of " + jobs.size() + " artifacts would be built; nothing was written");
    return jobs.stream().anyMatch(job -> job.getStatus() == Status.FAILED)
        ? Main.MODELS_FAILED
        : Main.OK;
  }

  private int execute(Build build, Runner runner, List<ModelVersion> versions) {
    PrintWriter out = spec.commandLine().getOut();
    String run = build.request().getRun();
    OutputLayout output = build.output();
    Pipeline pipeline = Pipeline.create(runner.options());
    pipeline.apply(new BuildFleet(build.request()));
    if (noWait) {
      pipeline.run();
      out.println("submitted run " + run + "; its summary will be " + output.summary(run));
      return Main.OK;
    }
    int artifacts =
        versions.stream()
            .map(ModelVersion::settings)
            .mapToInt(s -> s.variants().size() * build.targets(s).size())
            .sum();
    boolean live = Boolean.getBoolean(TERMINAL_PROPERTY) && !verbose;
    try (ProgressDisplay progress =
        new ProgressDisplay(spec.commandLine().getErr(), live, artifacts)) {
      progress.start();
      PipelineResult.State state = pipeline.run().waitUntilFinish();
      if (state != PipelineResult.State.DONE) {
        throw new IllegalStateException("the job ended as " + state);
      }
    }
    Summary summary =
        Json.read(output.summary(run), Summary.class)
            .orElseThrow(() -> new IllegalStateException("the job left no " + output.summary(run)));
    ClosingTable.print(
        out, summary, ArtifactRow.TABLE.read(output.artifactRows(run)), output.index(run));
    return summary.failures().isEmpty() ? Main.OK : Main.MODELS_FAILED;
  }
}
