package dev.fleetc.compiler.quantize;

import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Rewriter;
import dev.fleetc.compiler.ir.ScalarFn;
import dev.fleetc.compiler.ir.Signature;
import dev.fleetc.compiler.ir.Tensor;
import dev.fleetc.compiler.quantize.Ranges.Range;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;

/** Finds the range of every tensor that the int8 variant of an optimized model may quantize. */
public final class Calibration {
  private Calibration() {}

  /** Why the model has no int8 variant, where it holds nothing to quantize. */
  public static Optional<String> reasonToSkip(Model model) {
    return new Layers(model.main().graph()).candidates().isEmpty()
        ? Optional.of(
            "nothing to quantize: no product or convolution outside ifs and whiles has constant f32 weights")
        : Optional.empty();
  }

  /** A flat model with the same inputs, which gives the minimum and maximum of each such tensor. */
  public static Model probe(Model model) {
    Signature main = model.main();
    Layers layers = new Layers(main.graph());
    Map<Node, List<Node>> extremes = new HashMap<>();
    Graph probed =
        Rewriter.rewrite(
            main.graph(),
            (b, old, copy) -> {
              if (layers.activations().contains(old)) {
                // Tensors of one size, whatever their shapes, then share their two functions.
                Node flat = b.reshape(copy, List.of(copy.type().count()));
                extremes.put(
                    old,
                    List.of(
                        b.reduce(ScalarFn.MIN, flat, List.of(0)),
                        b.reduce(ScalarFn.MAX, flat, List.of(0))));
              }
              return copy;
            });
    List<Node> results =
        layers.activations().stream().flatMap(tensor -> extremes.get(tensor).stream()).toList();
    List<String> names =
        IntStream.range(0, results.size())
            .mapToObj(i -> (i % 2 == 0 ? "min" : "max") + i / 2)
            .toList();
    Graph graph = new Graph(probed.nodes(), results, probed.constraints()).withoutDeadCode();
    return new Model(List.of(new Signature(main.name(), main.inputs(), names, graph)));
  }

  /** Runs a probe on a shard of the samples. One that gives a NaN or an infinity is left out. */
  public static Ranges measure(Engine.Session probe, Samples samples) throws IOException {
    Ranges[] merged = {Ranges.EMPTY};
    samples.forEach(sample -> merged[0] = merged[0].merge(of(sample.name(), sample.runOn(probe))));
    return merged[0];
  }

  private static Ranges of(String sample, List<Tensor> extremes) {
    List<Range> ranges =
        IntStream.range(0, extremes.size() / 2)
            .mapToObj(
                i ->
                    new Range(
                        (float) extremes.get(2 * i).getDouble(0),
                        (float) extremes.get(2 * i + 1).getDouble(0)))
            .toList();
    return ranges.stream().allMatch(Range::isFinite)
        ? new Ranges(ranges, SampleCount.ONE_USED)
        : new Ranges(List.of(), SampleCount.leavingOut(sample));
  }
}
