package dev.fleetc.compiler.quantize;

import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Chooses the layers that step back to float, taking the noise of layers to add up. */
final class Retreat {
  /**
   * A float layer costs more than its multiply-adds: its input is kept in float, and it and its
   * neighbours need new code. This is that cost, as a share of the average layer's work.
   */
  private static final double OVERHEAD = 0.25;

  private final Map<Layer, double[]> noise;
  private final Map<Layer, Double> costs = new HashMap<>();
  private final double allowedRatio;
  private int rounds;

  /** {@code noise} is what {@link Simulation#measure} gives. */
  Retreat(List<Layer> layers, Map<Layer, double[]> noise, Workload workload, double minSqnrDb) {
    this.noise = noise;
    this.allowedRatio = StrictMath.pow(10, -minSqnrDb / 10);
    layers.forEach(layer -> costs.put(layer, workload.of(layer.contraction())));
    double overhead = 1 + OVERHEAD * layers.stream().mapToDouble(costs::get).average().orElse(0);
    costs.replaceAll((layer, work) -> work + overhead);
  }

  /**
   * The layers that stay quantized, after a variant with these ones was measured and failed. A
   * round drops at most half of them, since a prediction that far out is poor, and later rounds
   * drop ever more, so that the number of builds is logarithmic.
   */
  List<Layer> from(List<Layer> quantized, Evaluation measured) {
    int least = 1 << (rounds++ / 2);
    int most = Math.max(least, quantized.size() / 2);
    Map<Integer, Double> corrections = new HashMap<>();
    for (int output : measured.judged()) {
      corrections.put(output, measured.output(output).ratio() / total(quantized, output));
    }
    List<Layer> kept = new ArrayList<>(quantized);
    for (int dropped = 0; dropped < most && !kept.isEmpty(); dropped++) {
      List<Integer> failing =
          measured.judged().stream()
              .filter(output -> corrections.get(output) * total(kept, output) > allowedRatio)
              .toList();
      if (failing.isEmpty() && dropped >= least) {
        break;
      }
      List<Integer> outputs = failing.isEmpty() ? measured.judged() : failing;
      kept.remove(
          Collections.max(kept, Comparator.comparingDouble(l -> gain(l, outputs, corrections))));
    }
    return kept;
  }

  /** The noise that a layer takes with it, for the work that it gives up. */
  private double gain(Layer layer, List<Integer> outputs, Map<Integer, Double> corrections) {
    return outputs.stream().mapToDouble(o -> corrections.get(o) * noise.get(layer)[o]).sum()
        / costs.get(layer);
  }

  private double total(List<Layer> layers, int output) {
    return layers.stream().mapToDouble(layer -> noise.get(layer)[output]).sum();
  }
}
