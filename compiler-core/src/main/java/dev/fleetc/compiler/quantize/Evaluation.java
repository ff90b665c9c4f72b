package dev.fleetc.compiler.quantize;

import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Tensor;
import java.io.IOException;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** One comparison of a variant with the original, sample by sample, keeping only sums. */
final class Evaluation {
  private final List<Noise> outputs;

  private SampleCount count = SampleCount.NONE;

  Evaluation(Graph graph, Engine.Session original, Engine.Session variant, Samples samples)
      throws IOException {
    outputs = Stream.generate(Noise::new).limit(graph.results().size()).toList();
    samples.forEach(
        sample -> {
          List<Tensor> reference = sample.runOn(original);
          // Both see every sample, since they may have state.
          List<Tensor> found = sample.runOn(variant);
          if (!isUsable(reference)) {
            count = count.plus(SampleCount.leavingOut(sample.name()));
            return;
          }

          for (int i = 0; i < outputs.size(); i++) {
            outputs.get(i).add(reference.get(i), found.get(i));
          }

          count = count.plus(SampleCount.ONE_USED);
        });
    count.requireSome("the accuracy gate");
  }

  /** Infinities pass: masks and logarithms have them. */
  static boolean isUsable(List<Tensor> reference) {
    return reference.stream()
        .noneMatch(t -> IntStream.range(0, t.count()).anyMatch(i -> Double.isNaN(t.getDouble(i))));
  }

  SampleCount count() {
    return count;
  }

  Noise output(int index) {
    return outputs.get(index);
  }

  /**
   * The outputs that the gate goes by: those that the samples exercise. Where that is none, the
   * model may just count in small units, so it is all that are not always zero.
   */
  List<Integer> judged() {
    boolean anyExercised = outputs.stream().anyMatch(Noise::isExercised);
    return IntStream.range(0, outputs.size())
        .filter(i -> anyExercised ? output(i).isExercised() : output(i).hasSignal())
        .boxed()
        .toList();
  }
}
