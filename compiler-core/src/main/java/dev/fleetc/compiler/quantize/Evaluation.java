package dev.fleetc.compiler.quantize;

import com.google.common.collect.LinkedHashMultiset;
import com.google.common.collect.Multiset;
import dev.fleetc.compiler.interpret.Interpreter;
import dev.fleetc.compiler.ir.Dim;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Tensor;
import dev.fleetc.compiler.quantize.Samples.Sample;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** One comparison of a variant with the original, sample by sample, keeping only sums. */
final class Evaluation {
  private final List<Noise> outputs;
  private final Multiset<Map<String, Dim>> sizes = LinkedHashMultiset.create();
  private SampleCount count = SampleCount.NONE;

  Evaluation(Graph graph, Engine.Session original, Engine.Session variant, Samples samples)
      throws IOException {
    outputs = Stream.generate(Noise::new).limit(graph.results().size()).toList();
    samples.forEach(
        sample -> {
          List<Tensor> reference = sample.runOn(original);
          if (!isUsable(sample, reference)) {
            count = count.plus(SampleCount.leavingOut(sample.name()));
            return;
          }
          List<Tensor> found = sample.runOn(variant);
          for (int i = 0; i < outputs.size(); i++) {
            outputs.get(i).add(reference.get(i), found.get(i));
          }
          sizes.add(Interpreter.bind(graph, sample.inputs()));
          count = count.plus(SampleCount.ONE_USED);
        });
    count.requireSome("the accuracy gate");
  }

  /** Infinities pass: masks and logarithms have them. */
  static boolean isUsable(Sample sample, List<Tensor> reference) {
    return Stream.concat(sample.inputs().stream(), reference.stream())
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

  /** A contraction's multiply-adds in the average call. */
  double multiplyAdds(Node contraction) {
    Dim work = contraction.multiplyAdds();
    return sizes.entrySet().stream()
            .mapToDouble(entry -> (double) work.evaluate(entry.getElement()) * entry.getCount())
            .sum()
        / sizes.size();
  }
}
