package dev.fleetc.compiler.quantize.gate;

import com.google.common.collect.Streams;
import com.google.common.primitives.Doubles;
import dev.fleetc.compiler.TimeLimit;
import dev.fleetc.compiler.execute.RefusedCallException;
import dev.fleetc.compiler.interpret.Interpreter;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Signature;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.quantize.analysis.ValueKinds;
import dev.fleetc.compiler.quantize.sample.Engine;
import dev.fleetc.compiler.quantize.sample.Evidence;
import dev.fleetc.compiler.quantize.sample.Examples;
import dev.fleetc.compiler.quantize.sample.SampleCount;
import dev.fleetc.compiler.quantize.sample.Samples;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Runs variants beside the original, and judges each output as its reader would: numbers by their
 * noise, classes in place, and lists by matching.
 */
final class Evaluator {
  /** A variant that is ready to run, and the inputs that it takes after the sample's. */
  record Contender(Engine.Session session, List<Tensor> extraInputs) {}

  /** The first calls wait until the means have seen them all, unless they are too large to hold. */
  private static final int FIRST_CALLS = 32;

  private static final long FIRST_ELEMENTS = 1 << 22;

  /** A numeric output on one scale. */
  private record Numbers(int output, OutputParts parts, Noise.Scale scale) {}

  /** A sample, and the original's answer unless it refused a made-up one. */
  private record Answered(
      Samples.Sample sample, Optional<List<Tensor>> reference, boolean isUsable) {
    Answered(Samples.Sample sample, Optional<List<Tensor>> reference) {
      this(
          sample,
          reference,
          reference.filter(all -> all.stream().noneMatch(Evaluator::hasNaN)).isPresent());
    }
  }

  private final Signature signature;
  private final boolean hasState;
  private final boolean madeUp;
  private final boolean clips;
  private final GateMetrics metrics;
  private final List<Numbers> numbers = new ArrayList<>();
  private final List<Integer> classes = new ArrayList<>();
  private final Map<List<Dim>, List<ItemMatcher.Member>> lists = new LinkedHashMap<>();
  private final List<String> signalNames = new ArrayList<>();

  /** For each signal, the numbers that it is the whole or a part of. */
  private final List<Numbers> owners = new ArrayList<>();

  Evaluator(Model model, Evidence evidence, GateMetrics metrics, boolean clips) {
    signature = model.main();
    hasState = !model.state().isEmpty();
    madeUp = evidence == Evidence.MADE_UP;
    this.metrics = metrics;
    this.clips = clips;
    Graph graph = signature.graph();
    ValueKinds kinds = new ValueKinds(graph);
    List<Integer> besideLists = new ArrayList<>();
    for (int i = 0; i < graph.results().size(); i++) {
      Node result = graph.results().get(i);
      ValueKinds.Kind kind = kinds.of(result);
      if (kind == ValueKinds.Kind.LIST) {
        int output = i;
        ItemMatcher.axis(graph, result)
            .ifPresentOrElse(axis -> addList(output, axis), () -> besideLists.add(output));
      } else if (kind == ValueKinds.Kind.CLASS) {
        classes.add(i);
      } else if (kind == ValueKinds.Kind.NUMBER || result.dtype().isFloat()) {
        addNumbers(i);
      }
    }
    // Beside a list, such an output is its length, which matching has judged.
    for (int output : lists.isEmpty() ? besideLists : List.<Integer>of()) {
      if (result(output).dtype().isFloat()) {
        addNumbers(output);
      } else {
        classes.add(output);
      }
    }
    if (madeUp) {
      // On random inputs every decision is a close one.
      classes.clear();
      lists.clear();
    }
  }

  List<String> signalNames() {
    return signalNames;
  }

  List<String> agreementNames() {
    return Stream.concat(
            classes.stream().map(signature.outputs()::get),
            lists.values().stream()
                .map(
                    members ->
                        members.stream()
                            .map(member -> signature.outputs().get(member.output()))
                            .collect(Collectors.joining(" with "))))
        .toList();
  }

  int outputOf(int signal) {
    return owners.get(signal).output;
  }

  /** The signals of which this one is the whole; none for a part, or an output of one piece. */
  List<Integer> partsOf(int signal) {
    Numbers own = owners.get(signal);
    return signal == owners.indexOf(own)
        ? IntStream.rangeClosed(signal + 1, owners.lastIndexOf(own)).boxed().toList()
        : List.of();
  }

  /** How much an error in each element of a signal's output counts in that signal. */
  double[] slopes(int signal, Samples.Sample sample, List<Tensor> reference) {
    Numbers own = owners.get(signal);
    return new NoiseMeter(result(own.output), own.parts, own.scale, isBatched(own.output))
        .slopes(
            reference.get(own.output),
            Interpreter.bind(signature.graph(), sample.inputs()),
            signal - owners.indexOf(own));
  }

  boolean hasState() {
    return hasState;
  }

  /** One evaluation for each variant. The original runs once for all. */
  List<Evaluation> compare(Engine.Session original, List<Contender> variants, Samples some)
      throws IOException {
    if (hasState) {
      original.reset();
      variants.forEach(variant -> variant.session.reset());
    }
    Comparison comparison = new Comparison(variants);
    some.forEach(sample -> comparison.add(new Answered(sample, answer(original, sample))));
    return comparison.finish();
  }

  /** The state of one call of {@link #compare}. */
  private final class Comparison {
    private final List<Contender> variants;
    private final List<Evaluation> sums;
    private final GateMetrics.Sheet marks;
    private final List<NoiseMeter> meters =
        numbers.stream()
            .map(n -> new NoiseMeter(result(n.output), n.parts, n.scale, isBatched(n.output)))
            .toList();
    private final List<ItemMatcher> matchers =
        lists.values().stream().map(ItemMatcher::new).toList();
    private final List<Answered> waiting = new ArrayList<>();
    private long waitingElements;
    private boolean warm;
    private SampleCount count = SampleCount.NONE;

    Comparison(List<Contender> variants) {
      this.variants = variants;
      sums = Stream.generate(Evaluator.this::blank).limit(variants.size()).toList();
      marks = metrics.sheet(variants.size());
    }

    void add(Answered call) {
      count = count.plus(call.sample.counted(call.isUsable()));
      if (call.reference.isEmpty()) {
        return;
      }
      List<Tensor> reference = call.reference.get();
      if (call.isUsable()) {
        Map<String, Dim> sizes = Interpreter.bind(signature.graph(), call.sample.inputs());
        matchers.forEach(matcher -> matcher.learn(reference));
        for (int i = 0; !warm && i < meters.size(); i++) {
          meters.get(i).learn(reference.get(numbers.get(i).output), sizes);
        }
      }
      if (warm) {
        judge(call);
        return;
      }
      waiting.add(call);
      waitingElements +=
          Stream.concat(reference.stream(), call.sample.inputs().stream())
              .mapToLong(Tensor::count)
              .sum();
      if (waiting.size() >= (waitingElements > FIRST_ELEMENTS ? 2 : FIRST_CALLS)) {
        judgeWaiting();
      }
    }

    List<Evaluation> finish() {
      judgeWaiting();
      return Streams.zip(
              sums.stream(),
              marks.pairs().stream(),
              (sum, pairs) ->
                  new Evaluation(sum.signals(), sum.agreements(), sum.top1(), pairs, count))
          .toList();
    }

    private void judgeWaiting() {
      waiting.forEach(this::judge);
      waiting.clear();
      warm = true;
    }

    private void judge(Answered call) {
      TimeLimit.check();
      List<Tensor> reference = call.reference.orElseThrow();
      List<BiConsumer<List<Tensor>, Evaluation>> checks =
          call.isUsable() ? checks(call.sample, reference) : List.of();
      // A padded copy has no labels, and nothing that is made up is evidence for a metric.
      boolean marked = call.isUsable() && !madeUp && !call.sample.derived();
      if (marked) {
        marks.addOriginal(call.sample, reference);
      }
      // With state, both must see every sample.
      for (int i = 0; (call.isUsable() || hasState) && i < variants.size(); i++) {
        List<Tensor> found = run(variants.get(i), call.sample, reference);
        Evaluation sum = sums.get(i);
        checks.forEach(check -> check.accept(found, sum));
        if (marked) {
          marks.addVariant(i, call.sample, found, reference);
        }
      }
    }

    /** Each adds some of a variant's results for this call to its evaluation. */
    private List<BiConsumer<List<Tensor>, Evaluation>> checks(
        Samples.Sample sample, List<Tensor> reference) {
      List<BiConsumer<List<Tensor>, Evaluation>> checks = new ArrayList<>();
      Map<String, Dim> sizes = Interpreter.bind(signature.graph(), sample.inputs());
      int signals = 0;
      for (int i = 0; i < meters.size(); i++) {
        int output = numbers.get(i).output;
        int from = signals;
        signals += meters.get(i).signals();
        int to = signals;
        var check = meters.get(i).expect(reference.get(output), sizes, !warm);
        checks.add(
            (found, sum) -> check.accept(found.get(output), sum.signals().subList(from, to)));
      }
      for (int i = 0; i < classes.size(); i++) {
        int place = i;
        checks.add(
            (found, sum) ->
                compareClasses(classes.get(place), reference, found, sum.agreements().get(place)));
      }
      for (int i = 0; i < matchers.size(); i++) {
        int place = classes.size() + i;
        var check = matchers.get(i).expect(reference);
        checks.add((found, sum) -> check.accept(found, sum.agreements().get(place)));
      }
      sample
          .labels()
          .ifPresent(
              labels -> checks.add((found, sum) -> sum.top1().add(labels, reference, found)));
      return checks;
    }
  }

  private void addNumbers(int output) {
    OutputParts parts = new OutputParts(result(output));
    for (Noise.Scale scale :
        NoiseMeter.holdsScores(result(output))
            ? List.of(Noise.Scale.SCORE, Noise.Scale.LOGIT)
            : List.of(Noise.Scale.PLAIN)) {
      Numbers own = new Numbers(output, parts, scale);
      numbers.add(own);
      owners.addAll(Collections.nCopies(1 + parts.sources().size(), own));
      String name = signature.outputs().get(output);
      String suffix = scale == Noise.Scale.LOGIT ? ", as logits" : "";
      signalNames.add(name + suffix);
      int number = 0;
      for (String source : parts.sources()) {
        signalNames.add(
            name + ", part " + ++number + (source.isEmpty() ? "" : " from " + source) + suffix);
      }
    }
  }

  private void addList(int output, int axis) {
    List<Dim> dims = result(output).dims();
    lists
        .computeIfAbsent(
            List.of(Dim.product(dims.subList(0, axis)), dims.get(axis)),
            unused -> new ArrayList<>())
        .add(new ItemMatcher.Member(output, axis));
  }

  private Node result(int output) {
    return signature.graph().results().get(output);
  }

  private boolean isBatched(int output) {
    return result(output).rank() > 0
        && Examples.batch(signature.graph()).equals(Optional.of(result(output).dim(0)));
  }

  private Evaluation blank() {
    return new Evaluation(
        numbers.stream()
            .flatMap(
                n ->
                    Stream.generate(() -> Noise.of(n.scale, madeUp, clips))
                        .limit(1L + n.parts.sources().size()))
            .toList(),
        Stream.generate(Agreement::new).limit((long) classes.size() + lists.size()).toList(),
        new Top1(),
        List.of(),
        SampleCount.NONE);
  }

  private void compareClasses(
      int output, List<Tensor> references, List<Tensor> results, Agreement agreement) {
    Tensor reference = references.get(output);
    Tensor found = results.get(output);
    int rows = isBatched(output) ? (int) reference.type().dim(0).value() : 1;
    int width = Math.max(reference.count(), found.count()) / Math.max(1, rows);
    int both = Math.min(reference.count(), found.count());
    for (int row = 0; row < rows; row++) {
      agreement.add(
          IntStream.range(row * width, Math.min(both, (row + 1) * width))
              .filter(i -> reference.bits(i) == found.bits(i))
              .count(),
          width);
    }
  }

  /** The original's results, unless it refuses a made-up sample. */
  Optional<List<Tensor>> answer(Engine.Session original, Samples.Sample sample) {
    try {
      return Optional.of(sample.runOn(original));
    } catch (RefusedCallException e) {
      if (madeUp && e.blamesInputs()) {
        return Optional.empty();
      }
      throw e;
    }
  }

  /** Noise can push an index out of its table. A refused call then has nothing right. */
  private static List<Tensor> run(
      Contender variant, Samples.Sample sample, List<Tensor> reference) {
    try {
      return sample.runOn(variant.session, variant.extraInputs.toArray(Tensor[]::new));
    } catch (RefusedCallException e) {
      if (!e.blamesInputs()) {
        throw e;
      }
      return reference.stream()
          .map(
              t ->
                  t.dtype().isFloat()
                      ? Tensor.ofDoubles(t.type(), i -> Double.NaN)
                      : t.dtype() == DType.STRING
                          ? Tensor.ofStrings(t.type(), i -> new byte[t.getString(i).length + 1])
                          : Tensor.ofBits(t.type(), i -> t.bits(i) ^ 1))
          .toList();
    }
  }

  /** Infinities pass: masks and logarithms have them. */
  private static boolean hasNaN(Tensor tensor) {
    // The least of some numbers is a NaN if any is.
    return tensor.count() > 0 && Double.isNaN(Doubles.min(tensor.toDoubles()));
  }
}
