package dev.fleetc.compiler.quantize.gate;

import com.google.common.primitives.Doubles;
import dev.fleetc.compiler.quantize.analysis.Method;
import dev.fleetc.compiler.quantize.analysis.Policy;
import dev.fleetc.compiler.quantize.sensitivity.Option;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;

/**
 * Chooses the layers that step back to a more precise method, taking the noise of layers to add up.
 */
final class MixedPrecision {
  /**
   * A layer that steps back costs more than its own gain: its input is kept in float, and it and
   * its neighbours need new code. This is that cost, as a share of the average layer's.
   */
  private static final double OVERHEAD = 0.25;

  /** What size counts beside speed, in a variant that has both. */
  private static final double SIZE_WEIGHT = 0.25;

  /**
   * Noise beyond this share of the signal grows more slowly than the sum of its parts. That it
   * stays below its prediction then does not mean that the small parts do.
   */
  private static final double SATURATING = 0.1;

  /** A round aims past the gate by at most 2 dB. */
  private static final double MAX_HEADROOM = 1.6;

  private final Survey survey;
  private final Map<Option, double[]> noise;
  private final Policy policy;
  private final double allWeights;
  private final double overhead;
  private int rounds;

  /** The upper bound of the worst ratio that was predicted for the last plan. */
  private double promised = Double.POSITIVE_INFINITY;

  /** {@code noise} is what {@link Sensitivity#measure} gives. */
  MixedPrecision(Survey survey, Map<Option, double[]> noise, Policy policy) {
    this.survey = survey;
    this.noise = noise;
    this.policy = policy;
    allWeights = (double) survey.weights();
    overhead =
        OVERHEAD
            / (double)
                survey.entries().stream().filter(entry -> entry.choice().isPresent()).count();
  }

  /** The steps back that are still open to layers under these methods. */
  static List<Option> steps(Survey survey, Map<Integer, Method> plan) {
    return plan.entrySet().stream()
        .flatMap(
            now ->
                survey.choice(now.getKey()).ladder().stream()
                    .filter(method -> method.compareTo(now.getValue()) > 0)
                    .map(method -> new Option(now.getKey(), method)))
        .toList();
  }

  /**
   * The next methods, after these were measured and failed. A round takes at most half of the steps
   * that are left, since a prediction that far out is poor, and later rounds take ever more, so
   * that the number of builds is logarithmic.
   */
  Map<Integer, Method> next(Map<Integer, Method> failed, Evaluation measured) {
    Map<Integer, Method> plan = new LinkedHashMap<>(failed);
    int least = 1 << (rounds++ / 2);
    int most = Math.max(least, steps(survey, plan).size() / 2);
    List<Integer> judged = measured.judged();
    double allowed = allowed(measured);
    // For each signal, what turns predicted noise into a multiple of the allowed one.
    double[] weights = new double[measured.signals().size()];
    for (int signal : judged) {
      double ratio = measured.signals().get(signal).ratio();
      double total = total(plan, signal);
      double predicted = ratio > SATURATING ? Math.min(ratio, total) : total;
      weights[signal] = measured.upperRatio(signal) / predicted / allowed;
    }
    for (int taken = 0; taken < most; taken++) {
      List<Integer> failing = failing(plan, judged, weights);
      List<Option> steps = steps(survey, plan);
      if (steps.isEmpty() || (failing.isEmpty() && taken >= least)) {
        break;
      }
      List<Integer> signals = failing.isEmpty() ? judged : failing;
      Option best =
          Collections.max(
              steps, Comparator.comparingDouble(step -> gain(plan, step, signals, weights)));
      plan.put(best.layer(), best.method());
    }
    undoNeedless(plan, failed, least, trial -> failing(trial, judged, weights).isEmpty());
    promised =
        allowed * judged.stream().mapToDouble(s -> weights[s] * total(plan, s)).max().orElse(1);
    return plan;
  }

  /**
   * The ratio of noise to aim for. A bound from few samples moves from build to build, so the aim
   * lies past the gate by as much as the last build fell short of its prediction.
   */
  private double allowed(Evaluation measured) {
    double miss = Doubles.constrainToRange(measured.worstRatio() / promised, 1, MAX_HEADROOM);
    double gate =
        policy.checksNoise()
            ? StrictMath.pow(10, -policy.minSqnrDb() / 10) / miss
            : Double.MAX_VALUE;
    return measured.changesAnswers(policy) ? Math.min(gate, measured.worstRatio() / 2) : gate;
  }

  /**
   * A late, large step can make earlier ones needless. Those are taken back, the dearest first,
   * while at least {@code least} layers stay changed.
   */
  private void undoNeedless(
      Map<Integer, Method> plan,
      Map<Integer, Method> failed,
      int least,
      Predicate<Map<Integer, Method>> passes) {
    List<Integer> changed =
        plan.keySet().stream()
            .filter(layer -> plan.get(layer) != failed.get(layer))
            .sorted(
                Comparator.comparingDouble(
                    layer -> worth(layer, plan.get(layer)) - worth(layer, failed.get(layer))))
            .toList();
    int spare = changed.size() - least;
    for (int layer : changed) {
      Method taken = plan.get(layer);
      for (Method method : survey.choice(layer).ladder()) {
        if (method.compareTo(failed.get(layer)) >= (spare > 0 ? 0 : 1)) {
          plan.put(layer, method);
          if (method == taken || passes.test(plan)) {
            break;
          }
        }
      }
      spare -= plan.get(layer) == failed.get(layer) ? 1 : 0;
    }
  }

  private List<Integer> failing(Map<Integer, Method> plan, List<Integer> judged, double[] weights) {
    return judged.stream().filter(s -> weights[s] * total(plan, s) > 1).toList();
  }

  private double total(Map<Integer, Method> plan, int signal) {
    return plan.entrySet().stream().mapToDouble(e -> noise(e.getKey(), e.getValue(), signal)).sum();
  }

  /** The noise that a step takes away, for what it gives up. */
  private double gain(
      Map<Integer, Method> plan, Option step, List<Integer> signals, double[] weights) {
    int layer = step.layer();
    return signals.stream().mapToDouble(s -> weights[s] * relief(plan, step, s)).sum()
        / (worth(layer, plan.get(layer)) - worth(layer, step.method()));
  }

  private double relief(Map<Integer, Method> plan, Option step, int signal) {
    return noise(step.layer(), plan.get(step.layer()), signal)
        - noise(step.layer(), step.method(), signal);
  }

  private double worth(int layer, Method method) {
    Survey.Entry entry = survey.entries().get(layer);
    return method.speedGain * (entry.work() / Math.max(1, survey.work()) + overhead)
        + SIZE_WEIGHT * method.sizeGain * ((double) entry.weights() / allWeights + overhead);
  }

  private double noise(int layer, Method method, int signal) {
    return method == Method.FLOAT ? 0 : noise.get(new Option(layer, method))[signal];
  }
}
