package dev.fleetc.build.samples;

import com.google.common.collect.Iterables;
import dev.fleetc.build.Build;
import dev.fleetc.compiler.ErrorCode;
import dev.fleetc.compiler.ModelException;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Signature;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.quantize.sample.Call;
import dev.fleetc.compiler.quantize.sample.CallFile;
import dev.fleetc.compiler.quantize.sample.Samples;
import dev.fleetc.io.frontend.tensorflow.WarmupRequests;
import dev.fleetc.io.repository.ModelVersion;
import dev.fleetc.io.repository.Repository;
import dev.fleetc.io.samples.SampleFile;
import dev.fleetc.io.samples.SampleFormat;
import dev.fleetc.io.samples.SampleReader;
import dev.fleetc.io.samples.table.Limits;
import dev.fleetc.io.samples.table.TableCalls;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** Files of samples as calls of a signature, one call in memory at a time. */
public final class SampleSet {
  /** A whole data set saved as one array is one call, and no call to try a library with. */
  private static final Limits OF_A_TRIAL = new Limits(64 << 20);

  private final List<List<String>> groups;
  private final String signature;
  private final Map<String, Type> inputs;
  private final SampleReader reader;

  /** The files are the version's for calibration, or those for evaluation. */
  public SampleSet(
      Build build, ModelVersion version, List<String> files, Signature signature, Path scratch) {
    this.groups = SampleFormat.groups(files);
    this.signature = signature.name();
    this.inputs = CallFile.inputsOf(signature);
    List<Type> outputs = signature.graph().results().stream().map(Node::type).toList();
    this.reader =
        new SampleReader(build.repository().root(), inputs, outputs, version.settings(), scratch);
  }

  /**
   * The number of calls in each file, where all images count as one file, and so does ONNX's test
   * data. This checks every file against the signature.
   */
  public List<Long> counts() throws IOException {
    List<Long> counts = new ArrayList<>();
    for (List<String> group : groups) {
      try (CallFile file = open(group, Limits.DEFAULT)) {
        counts.add(file.count());
      }
    }
    return counts;
  }

  /** A sentence on each part of the files that is not used, such as labels without numbers. */
  public List<String> remarks() throws IOException {
    List<String> remarks = new ArrayList<>();
    for (List<String> group : groups) {
      if (SampleFormat.of(group.get(0)).filter(SampleFormat::hasRows).isPresent()) {
        try (CallFile file = open(group, Limits.DEFAULT)) {
          remarks.addAll(((TableCalls) file).remarks());
        }
      }
    }
    return remarks;
  }

  /**
   * Why the samples cannot calibrate. Warm-up requests, test data and pictures may lie in a
   * repository for another purpose, so where they do not fit the model, that is no failure.
   */
  public Optional<String> shortage() throws IOException {
    if (groups.isEmpty()) {
      return Optional.empty();
    }
    if (SampleFormat.areSpread(groups.get(0))) {
      return misfit();
    }
    try (CallFile file = open(groups.get(0), Limits.DEFAULT)) {
      return file.shortage();
    }
  }

  /** Why images or ONNX's test data do not fit the model. */
  public Optional<String> misfit() throws IOException {
    if (groups.isEmpty() || !SampleFormat.areSpread(groups.get(0))) {
      return Optional.empty();
    }
    try (CallFile file = open(groups.get(0), Limits.DEFAULT)) {
      // Opening a table has checked its first row.
      file.read(0, file instanceof TableCalls ? 0 : 1, call -> {});
      return Optional.empty();
    } catch (ModelException e) {
      if (e.code() != ErrorCode.INVALID_SAMPLES) {
        throw e;
      }
      return Optional.of(e.getMessage());
    }
  }

  /** The calls of all files, numbered through, for what {@link #counts} gave. */
  public Samples all(List<Long> counts) {
    return Samples.of(total(counts), reader(counts));
  }

  /** The same, kept on this worker under a name that stands for all that decides them. */
  Samples kept(String name, List<Long> counts) {
    return RecentSamples.SHARED.of(name, total(counts), reader(counts));
  }

  private static long total(List<Long> counts) {
    return counts.stream().mapToLong(Long::longValue).sum();
  }

  private Samples.Reader reader(List<Long> counts) {
    return (from, to, visitor) -> {
      long start = 0;
      for (int i = 0; i < counts.size(); i++) {
        long first = Math.max(0, from - start);
        long end = Math.min(counts.get(i), to - start);
        if (first < end) {
          long[] index = {start + first};
          try (CallFile file = open(groups.get(i), Limits.DEFAULT)) {
            file.read(first, end, call -> visitor.accept(sample(index[0]++, call)));
          }
        }
        start += counts.get(i);
      }
    };
  }

  /**
   * The first call of the first file, if there is one, it fits the signature, and it is not huge.
   */
  public Optional<Samples.Sample> first() throws IOException {
    List<Samples.Sample> found = new ArrayList<>();
    for (List<String> group : Iterables.limit(groups, 1)) {
      try (CallFile file = open(group, OF_A_TRIAL)) {
        if (!(file instanceof SampleFile arrays)
            || bytes(arrays.types()) <= (double) OF_A_TRIAL.callBytes()) {
          file.read(0, Math.min(1, file.count()), call -> found.add(sample(0, call)));
        }
      } catch (ModelException e) {
        // Bad samples are the quantized variant's failure, not the original's.
        return Optional.empty();
      }
    }
    return found.stream().findFirst();
  }

  private CallFile open(List<String> group, Limits limits) throws IOException {
    String name = group.get(0);
    return name.endsWith(Repository.WARMUP_REQUESTS)
        ? new WarmupRequests(name, reader.local(name), signature, inputs)
        : reader.open(group, limits);
  }

  private static double bytes(List<Type> types) {
    return types.stream()
        .mapToDouble(type -> (double) type.count().value() * type.dtype().bytes())
        .sum();
  }

  private static Samples.Sample sample(long index, Call call) {
    return new Samples.Sample(
        index, call.name(), call.inputs(), call.labels(), call.namedLabels(), /* derived= */ false);
  }
}
