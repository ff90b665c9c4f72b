package dev.fleetc.build.link;

import com.google.common.collect.Iterables;
import dev.fleetc.build.Blobs;
import dev.fleetc.build.Fingerprints;
import dev.fleetc.build.IrDump;
import dev.fleetc.build.ModelStore;
import dev.fleetc.build.Progress;
import dev.fleetc.build.Records;
import dev.fleetc.build.Task;
import dev.fleetc.build.compile.Calls;
import dev.fleetc.build.compile.HostEngine;
import dev.fleetc.build.quantize.Verdict;
import dev.fleetc.build.records.LiftedVariant;
import dev.fleetc.build.records.Outcome;
import dev.fleetc.build.records.Source;
import dev.fleetc.build.records.Status;
import dev.fleetc.build.records.VariantBuild;
import dev.fleetc.build.samples.SampleSet;
import dev.fleetc.compiler.ModelException;
import dev.fleetc.compiler.execute.NativeModel;
import dev.fleetc.compiler.interpret.Interpreter;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Signature;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.Encoding;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.link.ArtifactName;
import dev.fleetc.compiler.link.Selftest;
import dev.fleetc.compiler.pass.Lifter;
import dev.fleetc.compiler.quantize.analysis.Method;
import dev.fleetc.compiler.quantize.gate.Report;
import dev.fleetc.compiler.target.Target;
import dev.fleetc.compiler.target.Targets;
import dev.fleetc.io.output.Manifest;
import dev.fleetc.io.output.Manifest.FunctionCall;
import dev.fleetc.io.output.Manifest.Provenance;
import dev.fleetc.io.output.ManifestBuilder;
import dev.fleetc.io.output.QuantizationFile;
import dev.fleetc.io.settings.Export;
import dev.fleetc.io.settings.RangesFile;
import dev.fleetc.io.storage.FileNames;
import dev.fleetc.io.storage.Json;
import dev.fleetc.io.storage.Location;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.stream.IntStream;

/** Links one artifact, tries it, and stages its files and its manifest. */
public final class Linker {
  private final Task task;
  private final LiftedVariant record;
  private final VariantBuild variant;
  private final Outcome artifact;
  private final Target target;
  private final ArtifactName name;
  private final Path scratch;
  private final Model lifted;
  private final Optional<Verdict> verdict;

  /** Why an export that is asked for cannot be written, by its name. */
  private final Map<String, String> exportsSkipped = new TreeMap<>();

  private boolean gaveNumbers;

  private Linker(Task task, LiftedVariant record, Path scratch) throws IOException {
    this.task = task;
    this.record = record;
    this.scratch = scratch;
    variant = record.getBuild();
    artifact = Iterables.getOnlyElement(Records.pending(variant));
    target = Targets.named(artifact.getTarget()).orElseThrow();
    name =
        new ArtifactName(
            variant.getSource().getModel(),
            variant.getSource().getVersion(),
            target.name(),
            variant.getVariant());
    lifted = ModelStore.get(task.cache(), record.getLifted());
    verdict = blob(record.getVerdict(), Verdict.class);
  }

  /** The same variant once for each of its targets. */
  public static List<LiftedVariant> perTarget(LiftedVariant record) {
    VariantBuild variant = record.getBuild();
    return variant.getOrdersList().stream()
        .map(
            order ->
                record.toBuilder()
                    .clearCode()
                    .setBuild(variant.toBuilder().clearOrders().addOrders(order))
                    .build())
        .toList();
  }

  /** Settles a variant that is for one target, as built or as failed. */
  public static void run(Task task, LiftedVariant record) {
    if (Records.isExport(record.getBuild().getOrders(0).getTarget())) {
      StableHloExport.run(task, record);
      return;
    }
    task.attempt(record.getBuild(), scratch -> new Linker(task, record, scratch.folder()).link())
        .forEach(task::settle);
  }

  private Outcome link() throws IOException {
    Progress.current().working("linking", Records.name(artifact));
    Source source = variant.getSource();
    List<String> samples =
        source.getCalibrationCount() == 0
            ? source.getEvaluationList()
            : source.getCalibrationList();
    List<Trial> trials =
        Trial.of(
            lifted,
            new SampleSet(task.build(), Records.version(source), samples, lifted.main(), scratch)
                .first());
    Map<String, Dim> sizes =
        trials.stream()
            .filter(trial -> trial.signature() == 0)
            .map(trial -> Interpreter.bind(lifted.main().graph(), trial.inputs()))
            .findFirst()
            .orElse(Map.of());
    List<FunctionCall> calls =
        Calls.describe(
            lifted, target, sizes, verdict.map(v -> v.report().layers()).orElse(List.of()));
    task.use(variant, target, "artifact", lifted, calls);
    // Profiles then know a quantized layer by the name that the reports give it.
    Model named = Lifter.withNames(lifted, calls.stream().map(FunctionCall::name).toList());
    IrDump dump = new IrDump(task.build(), source);
    dump.functions(named, name, target);
    List<Path> files = new ArrayList<>(gateFiles());
    Optional<OnnxRuntimeExport> export = onnxRuntimeExport();
    files.addAll(
        task.functions()
            .backendFor(lifted, target)
            .link(named, name, export.map(OnnxRuntimeExport::operation), scratch));
    if (export.isPresent()) {
      files.addAll(export.get().write(scratch));
    }
    dump.assembly(named, name, target);
    Path library = scratch.resolve(name.sharedLibrary());
    String verification = verify(library, trials);
    if (task.build().request().getSelftest()) {
      List<Selftest.Call> stored =
          resultsHere(new HostEngine(task, variant, scratch), lifted, target, library, trials);
      files.add(Selftest.write(task.functions().backend(target), lifted, name, stored, scratch));
    }
    Manifest manifest = manifest(stage(files), Files.size(library), verification, calls);
    task.build().staged(artifact, FileNames.MANIFEST).write(Json.bytes(manifest));
    return artifact.toBuilder()
        .setStatus(Status.BUILT)
        .setLifted(record.getLifted())
        .setGaveNumbers(gaveNumbers)
        .addAllWarnings(Records.warningsOf(manifest))
        .addAllSkips(Records.skipsOf(manifest))
        .addAllCacheEntries(task.withCacheEntries(variant).getCacheEntriesList())
        .build();
  }

  private Optional<OnnxRuntimeExport> onnxRuntimeExport() {
    if (!Records.version(variant.getSource()).settings().asksFor(Export.ONNXRUNTIME)) {
      return Optional.empty();
    }
    try {
      return Optional.of(new OnnxRuntimeExport(name, lifted, Records.provenance(variant)));
    } catch (ModelException unsupported) {
      exportsSkipped.put(Export.ONNXRUNTIME.toString(), unsupported.getMessage());
      return Optional.empty();
    }
  }

  private List<Path> gateFiles() throws IOException {
    List<Path> files = new ArrayList<>();
    if (verdict.isPresent()) {
      files.add(
          Files.write(
              scratch.resolve(QuantizationFile.NAME),
              Json.bytes(QuantizationFile.of(verdict.get().report()))));
      if (!verdict.get().ranges().isEmpty()) {
        files.add(
            Files.writeString(
                scratch.resolve(FileNames.RANGES), RangesFile.print(verdict.get().ranges())));
      }
    }
    return files;
  }

  /** Gives each file's digest, by name. */
  private SortedMap<String, String> stage(List<Path> files) {
    SortedMap<String, String> digests = new TreeMap<>();
    for (Path file : files) {
      String fileName = file.getFileName().toString();
      digests.put(fileName, Location.of(file).digest().orElseThrow());
      task.build().staged(artifact, fileName).copyFrom(file);
    }
    return digests;
  }

  private Manifest manifest(
      SortedMap<String, String> files,
      long libraryBytes,
      String verification,
      List<FunctionCall> calls) {
    Provenance provenance = Records.provenance(variant);
    Optional<Report> report = verdict.map(Verdict::report);
    return new ManifestBuilder(name, Fingerprints.sourceDigest(provenance), provenance)
        .signatures(
            lifted.signatures().stream().map(Linker::describe).toList(),
            variant.getSignaturesLeftOutList())
        .files(files, libraryBytes)
        .macFractions(
            report
                .map(Report::quantizedMacFraction)
                .orElseGet(() -> Calls.share(calls, method -> true)),
            report
                .map(gated -> Calls.integerShare(gated, target))
                .orElseGet(() -> Calls.share(calls, Method::isInteger)))
        .verification(verification + references())
        .accuracy(verdict.map(Verdict::accuracy).orElse(null))
        .functions(calls, sourceLines(calls))
        .exports(Records.version(variant.getSource()).settings().linkedExports(), exportsSkipped)
        .build();
  }

  /** The line of Python that made each call's source node, where the model says. */
  private Map<String, String> sourceLines(List<FunctionCall> calls) {
    Map<?, ?> all = blob(variant.getSourceLines(), Map.class).orElse(Map.of());
    Map<String, String> lines = new TreeMap<>();
    calls.stream()
        .map(FunctionCall::source)
        .filter(all::containsKey)
        .forEach(node -> lines.put(node, (String) all.get(node)));
    return lines;
  }

  private String references() {
    return variant.getReferencesAgreedCount() == 0 || verdict.isPresent()
        ? ""
        : "; on the worker, the model gives the outputs of "
            + String.join(", ", variant.getReferencesAgreedList());
  }

  private <T> Optional<T> blob(String digest, Class<T> type) {
    return digest.isEmpty() ? Optional.empty() : Optional.of(Blobs.get(task.cache(), digest, type));
  }

  private String verify(Path file, List<Trial> trials) throws IOException {
    if (!Targets.runsHere(target)) {
      return "not run: the worker's processor does not run this target";
    }
    if (trials.isEmpty()) {
      NativeModel.open(file).close();
    }
    // Why no call of a signature has succeeded so far.
    Map<Integer, String> untried = new TreeMap<>();
    IntStream.range(0, lifted.signatures().size())
        .forEach(i -> untried.put(i, "no small inputs fit its sizes"));
    Optional<Model> reference =
        record.getReference().isEmpty()
            ? Optional.empty()
            : Optional.of(ModelStore.get(task.cache(), record.getReference()));
    List<String> outcomes = new ArrayList<>();
    for (Trial trial :
        trials.stream().flatMap(t -> t.withComparable(reference).stream()).toList()) {
      // Loaded anew, so that each trial starts from the initial state.
      try (NativeModel library = NativeModel.open(file)) {
        Optional<List<Tensor>> found = trial.results(library);
        outcomes.add(trial.judge(found, reference));
        if (found.isEmpty() && untried.containsKey(trial.signature())) {
          // A refused call leaves the state as it was.
          trial
              .refusal(library)
              .ifPresent(
                  why ->
                      untried.put(
                          trial.signature(), "it refuses " + trial.description() + ": " + why));
          for (Trial other : trial.alternatives(lifted).toList()) {
            found = other.results(library);
            if (found.isPresent()) {
              outcomes.add(other.judge(found, reference));
              break;
            }
          }
        }
        found.ifPresent(results -> untried.remove(trial.signature()));
        gaveNumbers |= found.orElse(List.of()).stream().anyMatch(Linker::hasNumber);
      }
    }
    untried.forEach(
        (index, why) ->
            outcomes.add(
                Records.UNVERIFIED
                    + "signature '"
                    + lifted.signatures().get(index).name()
                    + "': "
                    + why));
    return String.join("; ", outcomes);
  }

  /**
   * The trials' results: from the library itself where it runs here, and else from the same model
   * for this worker.
   */
  private static List<Selftest.Call> resultsHere(
      HostEngine engine, Model lifted, Target target, Path library, List<Trial> trials)
      throws IOException {
    Path runnable = Targets.runsHere(target) ? library : engine.link(lifted, "selftest");
    List<Selftest.Call> calls = new ArrayList<>();
    for (Trial trial : trials) {
      try (NativeModel model = NativeModel.open(runnable)) {
        trial
            .results(model)
            .ifPresent(
                outputs ->
                    calls.add(new Selftest.Call(trial.signature(), trial.inputs(), outputs)));
      }
    }
    return calls;
  }

  private static boolean hasNumber(Tensor result) {
    return result.dtype().isFloat()
        && IntStream.range(0, result.count()).anyMatch(i -> !Double.isNaN(result.getDouble(i)));
  }

  static Manifest.Entry describe(Signature signature) {
    return new Manifest.Entry(
        signature.name(),
        ports(signature.inputs(), signature.inputEncodings(), signature.graph().parameters()),
        ports(signature.outputs(), signature.outputEncodings(), signature.graph().results()));
  }

  private static List<Manifest.Port> ports(
      List<String> names, List<Encoding> encodings, List<Node> nodes) {
    return IntStream.range(0, names.size())
        .mapToObj(i -> Manifest.Port.of(names.get(i), nodes.get(i).type(), encodings.get(i)))
        .toList();
  }
}
