package dev.fleetc.compiler.quantize.gate;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.Lists;
import com.google.common.collect.Multiset;
import com.google.common.math.LongMath;
import com.google.common.primitives.Longs;
import dev.fleetc.compiler.ModelException;
import dev.fleetc.compiler.TimeLimit;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.quantize.analysis.Layers;
import dev.fleetc.compiler.quantize.analysis.Method;
import dev.fleetc.compiler.quantize.sample.Engine;
import dev.fleetc.compiler.quantize.sample.Samples;
import dev.fleetc.compiler.quantize.sensitivity.GradientProbe;
import dev.fleetc.compiler.quantize.sensitivity.Option;
import dev.fleetc.compiler.quantize.sensitivity.SwitchedModel;
import dev.fleetc.compiler.quantize.weights.Plan;
import java.io.IOException;
import java.math.RoundingMode;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.SplittableRandom;

/**
 * Finds the noise that each layer alone puts on the outputs, under each of its methods: by
 * gradients or, where those cannot tell, by switching the layers one at a time.
 */
final class Sensitivity {
  private static final double MULTIPLY_ADD_BUDGET = 4e11;
  private static final int MIN_SAMPLES = 2;
  private static final int MAX_SAMPLES = 64;

  /** What a call of the gradient probe costs, in calls of the model. */
  private static final int PASS_COST = 16;

  /** Few samples get several draws of cotangents, until there are so many passes. */
  private static final int MIN_PASSES = 8;

  private static final double MAX_KEPT_BYTES = 2e9;

  /** Gradients miss the noise that jumps, as through a floor. They must explain this share. */
  private static final double MIN_EXPLAINED = 0.05;

  private final Layers layers;
  private final Map<Method, Plan> plans;
  private final Engine engine;
  private final Engine.Session original;
  private final Evaluator evaluator;

  /** For each method, its plan holds the layers to which it is open. All have the same inputs. */
  Sensitivity(
      Layers layers,
      Map<Method, Plan> plans,
      Engine engine,
      Engine.Session original,
      Evaluator evaluator) {
    this.layers = layers;
    this.plans = plans;
    this.engine = engine;
    this.original = original;
    this.evaluator = evaluator;
  }

  /**
   * For each option, the ratio of noise to signal that it causes in each judged signal.
   *
   * @param measured of the plan with every layer under its first method, on all of the samples
   */
  Map<Option, double[]> measure(Survey survey, Samples all, Evaluation measured)
      throws IOException {
    Optional<Map<Option, double[]>> estimated;
    try {
      estimated =
          byGradients(all, survey.work(), measured)
              .filter(ratios -> explains(ratios, survey, measured));
    } catch (ModelException e) {
      // The probe is several times the model's size, and may exceed a limit or the memory. A fault
      // of the model's own comes up again with the switches.
      TimeLimit.check();
      estimated = Optional.empty();
    }
    return estimated.isPresent() ? estimated.get() : bySwitches(all, survey.work());
  }

  Optional<Map<Option, double[]>> byGradients(Samples all, double work, Evaluation measured)
      throws IOException {
    List<Integer> signals = measured.judged();
    // A state carries noise into later calls, which no gradient of one call sees.
    Optional<GradientProbe> found =
        evaluator.hasState() || signals.isEmpty()
            ? Optional.empty()
            : GradientProbe.of(
                layers, plans, signals.stream().map(evaluator::outputOf).distinct().toList());
    if (found.isEmpty()) {
      return Optional.empty();
    }
    // The noise of a whole output is the sum of its parts', so it needs no pass of its own.
    List<Integer> probed = signals.stream().filter(s -> !isSumOfParts(s, signals)).toList();
    Map<Option, double[]> noise = new HashMap<>();
    plans.forEach(
        (method, plan) ->
            plan.layers()
                .keySet()
                .forEach(
                    id ->
                        noise.put(new Option(id, method), new double[measured.signals().size()])));
    Multiset<Integer> passes = runPasses(found.get(), all, work, probed, noise);
    if (!passes.containsAll(probed)) {
      return Optional.empty();
    }
    for (double[] squares : noise.values()) {
      probed.forEach(signal -> squares[signal] /= passes.count(signal));
      for (int signal : signals) {
        if (!probed.contains(signal)) {
          evaluator.partsOf(signal).forEach(part -> squares[signal] += squares[part]);
        }
      }
      for (int signal : signals) {
        double power = measured.signals().get(signal).signal() / (double) all.count();
        squares[signal] = Noise.limited(squares[signal] / power);
      }
    }
    return Optional.of(noise);
  }

  private boolean isSumOfParts(int signal, List<Integer> judged) {
    List<Integer> parts = evaluator.partsOf(signal);
    return !parts.isEmpty() && judged.containsAll(parts);
  }

  /** Adds each pass's squared errors to {@code sums}, and counts the passes of each signal. */
  private Multiset<Integer> runPasses(
      GradientProbe probe,
      Samples all,
      double work,
      List<Integer> signals,
      Map<Option, double[]> sums)
      throws IOException {
    double workOfEach = work * PASS_COST * signals.size();
    Samples samples = affordable(all, workOfEach);
    // Where even the fewest samples are past the budget, the signals take turns on them.
    long turns =
        workOfEach * MIN_SAMPLES > MULTIPLY_ADD_BUDGET && signals.size() >= 2 * MIN_SAMPLES
            ? samples.count()
            : 1;
    int draws =
        (int) LongMath.divide(MIN_PASSES, samples.count() * signals.size(), RoundingMode.UP);
    SplittableRandom random = new SplittableRandom(1);
    Multiset<Integer> passes = HashMultiset.create();
    int[] turn = {0};
    try (Engine.Session session = probe.load(engine)) {
      samples.forEach(
          sample -> {
            turn[0] += sample.derived() ? 0 : 1;
            List<Integer> due =
                signals.stream().filter(s -> (signals.indexOf(s) + turn[0]) % turns == 0).toList();
            Optional<List<Tensor>> reference = evaluator.answer(original, sample);
            if (reference.isEmpty() || probe.keptBytes(sample) > MAX_KEPT_BYTES) {
              return;
            }
            for (int signal : due) {
              double[] slopes = evaluator.slopes(signal, sample, reference.get());
              int output = evaluator.outputOf(signal);
              for (int draw = 0; draw < draws; draw++) {
                Map<Option, Double> noise =
                    probe.noise(session, sample, reference.get(), output, slopes, random);
                if (noise.values().stream().allMatch(Double::isFinite)) {
                  noise.forEach((option, squares) -> sums.get(option)[signal] += squares);
                  passes.add(signal, sample.derived() ? 0 : 1);
                }
              }
            }
          });
    }
    return passes;
  }

  Map<Option, double[]> bySwitches(Samples all, double work) throws IOException {
    SwitchedModel switched = new SwitchedModel(layers, plans);
    List<List<Option>> trials = switched.trials();
    Samples samples = affordable(all, work * (trials.size() + 1));
    List<Evaluation> found = new ArrayList<>();
    try (Engine.Session session = engine.load(switched.model())) {
      // A state belongs to one trial, so those cannot take turns.
      for (List<List<Option>> together :
          Lists.partition(trials, evaluator.hasState() ? 1 : trials.size())) {
        found.addAll(
            evaluator.compare(
                original,
                together.stream()
                    .map(
                        trial ->
                            new Evaluator.Contender(session, List.of(switched.switchesOf(trial))))
                    .toList(),
                samples));
      }
    }
    Map<Option, double[]> ratios = new HashMap<>();
    for (int i = 0; i < trials.size(); i++) {
      int size = trials.get(i).size();
      double[] shares =
          found.get(i).signals().stream().mapToDouble(n -> n.ratio() / size).toArray();
      trials.get(i).forEach(option -> ratios.put(option, shares));
    }
    return ratios;
  }

  private boolean explains(Map<Option, double[]> ratios, Survey survey, Evaluation measured) {
    List<double[]> first =
        layers.all().stream()
            .map(layers::id)
            .map(id -> ratios.get(new Option(id, survey.choice(id).first())))
            .filter(Objects::nonNull)
            .toList();
    return measured.judged().stream()
        .allMatch(
            signal ->
                first.stream().mapToDouble(own -> own[signal]).sum()
                    >= MIN_EXPLAINED * measured.signals().get(signal).ratio());
  }

  private static Samples affordable(Samples all, double workOfEach) {
    return all.spread(
        Longs.constrainToRange(
            (long) (MULTIPLY_ADD_BUDGET / workOfEach), MIN_SAMPLES, MAX_SAMPLES));
  }
}
