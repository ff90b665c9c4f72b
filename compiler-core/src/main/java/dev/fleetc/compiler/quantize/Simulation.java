package dev.fleetc.compiler.quantize;

import com.google.common.collect.Lists;
import com.google.common.math.IntMath;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.DType;
import dev.fleetc.compiler.ir.Dim;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.ScalarFn;
import dev.fleetc.compiler.ir.Signature;
import dev.fleetc.compiler.ir.Tensor;
import dev.fleetc.compiler.ir.Type;
import dev.fleetc.compiler.quantize.Samples.Sample;
import java.io.IOException;
import java.math.RoundingMode;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;

/**
 * Measures the noise that each layer alone puts on the outputs. One float model serves for all of
 * them: an extra input switches the rounding of each activation and of each layer's weights on.
 */
final class Simulation {
  /** With more layers than this, neighbours are switched together and share the blame. */
  private static final int MAX_TRIALS = 256;

  private static final double MULTIPLY_ADD_BUDGET = 4e11;
  private static final int MIN_SAMPLES = 2;
  private static final int MAX_SAMPLES = 64;

  private final Layers layers;
  private final Scheme scheme;
  private final List<List<Layer>> trials;

  /** The position in the extra input of each activation's switch, and of each layer's. */
  private final Map<Object, Integer> switches = new HashMap<>();

  Simulation(Layers layers, Scheme scheme) {
    this.layers = layers;
    this.scheme = scheme;
    List<Layer> all = layers.candidates();
    this.trials = Lists.partition(all, IntMath.divide(all.size(), MAX_TRIALS, RoundingMode.UP));
    Stream.concat(layers.activations().stream(), all.stream())
        .forEach(switched -> switches.put(switched, switches.size()));
  }

  /** For each layer, the ratio of noise to signal that it causes in each output. */
  Map<Layer, double[]> measure(Engine engine, Samples samples, SampleCount count, Workload workload)
      throws IOException {
    int outputs = layers.graph().results().size();
    List<List<Noise>> noise =
        trials.stream().map(trial -> Stream.generate(Noise::new).limit(outputs).toList()).toList();
    try (Engine.Session session = engine.load(model())) {
      affordable(samples, count, workload.total())
          .forEach(sample -> runTrials(session, sample, noise));
    }
    Map<Layer, double[]> ratios = new HashMap<>();
    for (int i = 0; i < trials.size(); i++) {
      int size = trials.get(i).size();
      double[] shares = noise.get(i).stream().mapToDouble(n -> n.ratio() / size).toArray();
      trials.get(i).forEach(layer -> ratios.put(layer, shares));
    }
    return ratios;
  }

  /** As many samples as the budget allows, evenly spread. */
  private Samples affordable(Samples samples, SampleCount count, double work) {
    double budget = MULTIPLY_ADD_BUDGET / (2 * work * (trials.size() + 1));
    long wanted = Math.max(MIN_SAMPLES, Math.min(MAX_SAMPLES, (long) budget));
    long total = count.used() + count.leftOut();
    AtomicLong position = new AtomicLong();
    return visitor ->
        samples.forEach(
            sample -> {
              if (position.getAndIncrement() * wanted % total < wanted) {
                visitor.accept(sample);
              }
            });
  }

  private void runTrials(Engine.Session session, Sample sample, List<List<Noise>> noise)
      throws IOException {
    List<Tensor> reference = switchedOn(sample, List.of()).runOn(session);
    if (!Evaluation.isUsable(reference)) {
      return;
    }
    for (int trial = 0; trial < trials.size(); trial++) {
      List<Tensor> found = switchedOn(sample, trials.get(trial)).runOn(session);
      for (int output = 0; output < found.size(); output++) {
        noise.get(trial).get(output).add(reference.get(output), found.get(output));
      }
    }
  }

  private Sample switchedOn(Sample sample, List<Layer> trial) {
    Set<Integer> on = new HashSet<>();
    trial.forEach(
        layer -> on.addAll(List.of(switches.get(layer), switches.get(layer.activation()))));
    List<Tensor> inputs = new ArrayList<>(sample.inputs());
    inputs.add(0, Tensor.ofLongs(switchesType(), i -> on.contains(i) ? 1 : 0));
    return new Sample(sample.name(), inputs);
  }

  private Type switchesType() {
    return Type.of(DType.BOOL, switches.size());
  }

  private Model model() {
    Graph graph = layers.graph();
    Map<Node, Layer> byContraction = new HashMap<>();
    layers.candidates().forEach(layer -> byContraction.put(layer.contraction(), layer));
    Builder b = new Builder();
    graph.constraints().forEach(b::require);
    Node input = b.parameter(switchesType());
    Map<Node, Node> values = new HashMap<>();
    for (Node old : graph.nodes()) {
      if (old.op() instanceof Op.WriteState) {
        continue; // Every trial starts from the initial state.
      }
      b.source(old.source());
      List<Node> operands = new ArrayList<>(Lists.transform(old.operands(), values::get));
      Layer layer = byContraction.get(old);
      if (layer != null && !layers.mayDropFloat(layer.activation())) {
        operands.set(0, rounded(b, input, layer, operands.get(0), scheme.grid(layer.activation())));
      }
      Node value = b.add(old.op(), operands, old.type());
      if (layer != null) {
        Node errors = b.constant(scheme.weights(layer).errors());
        Node drift = b.add(old.op(), List.of(operands.get(0), errors), old.type());
        value = choose(b, input, layer, b.map(ScalarFn.ADD, value, drift), value);
      }
      if (layers.activations().contains(old) && layers.mayDropFloat(old)) {
        value = rounded(b, input, old, value, scheme.grid(old));
      }
      values.put(old, value);
    }
    Graph simulated = b.build(Lists.transform(graph.results(), values::get));
    return new Model(
        List.of(
            new Signature(
                "simulation",
                names("input", simulated.parameters()),
                names("output", simulated.results()),
                simulated)));
  }

  private Node rounded(Builder b, Node input, Object switched, Node x, Grid grid) {
    return choose(b, input, switched, grid.dequantize(b, grid.quantize(b, x)), x);
  }

  /** The position is a constant and no attribute, so that equal layers stay one function. */
  private Node choose(Builder b, Node input, Object switched, Node ifOn, Node ifOff) {
    Node on = b.take(input, b.size(Dim.of(switches.get(switched))), 0);
    return b.map(ScalarFn.SELECT, on, ifOn, ifOff);
  }

  private static List<String> names(String prefix, List<Node> nodes) {
    return Builder.axes(nodes.size()).stream().map(i -> prefix + i).toList();
  }
}
