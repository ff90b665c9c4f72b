package dev.fleetc.compiler.quantize.gate;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import com.google.common.collect.Lists;
import com.google.common.collect.Maps;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.ScalarFn;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.pass.Lifter;
import dev.fleetc.compiler.quantize.analysis.Method;
import dev.fleetc.compiler.quantize.calibrate.Calibration;
import dev.fleetc.compiler.quantize.calibrate.RowSampler;
import dev.fleetc.compiler.quantize.sample.Engine;
import dev.fleetc.compiler.quantize.sample.Evidence;
import dev.fleetc.compiler.quantize.sample.Samples;
import dev.fleetc.compiler.quantize.sensitivity.GradientProbe;
import dev.fleetc.compiler.quantize.sensitivity.Option;
import dev.fleetc.compiler.quantize.weights.GroupQuantizer;
import dev.fleetc.compiler.quantize.weights.LayerGroup;
import dev.fleetc.compiler.quantize.weights.Plan;
import java.io.IOException;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** What gradients predict, against what switching each layer measures. */
class SensitivityTest {
  private static final List<Method> METHODS =
      List.of(Method.STATIC, Method.DYNAMIC, Method.WEIGHTS8);

  /** A model with every layer rounded plainly under each method, and its noise as int8. */
  private record Trial(
      Map<Method, Plan> plans, Sensitivity sensitivity, Samples samples, Evaluation measured) {
    static Trial of(Model model, int calls) throws IOException {
      Gate gate = new Gate(model);
      Samples samples = Net.gaussian(model, calls);
      List<LayerGroup> groups =
          gate.prepare(
                  Net.INT8,
                  Net.statistics(model, samples, Net.INTERPRETER),
                  Map.of(),
                  samples,
                  Evidence.AMPLE)
              .groups();
      Map<Method, Plan> plans =
          Maps.toMap(
              List.of(Method.values()),
              method ->
                  Plan.merge(
                      Lists.transform(
                          groups,
                          group ->
                              new GroupQuantizer(group)
                                  .quantize(
                                      Set.of(),
                                      Optional.empty(),
                                      member ->
                                          member.choice().ladder().contains(method)
                                              ? method
                                              : Method.FLOAT))));
      Engine.Session original = Net.INTERPRETER.load(gate.original());
      Engine.Session candidate = Net.INTERPRETER.load(gate.candidate(plans.get(Method.STATIC)));
      Evaluator evaluator = gate.evaluator(Evidence.AMPLE);
      return new Trial(
          plans,
          new Sensitivity(gate.layers(), plans, Net.INTERPRETER, original, evaluator),
          samples,
          evaluator
              .compare(original, List.of(new Evaluator.Contender(candidate, List.of())), samples)
              .get(0));
    }
  }

  @Test
  void gradientsPredictEachLayersNoiseInEachSignal() throws IOException {
    Net net = new Net(1);
    Node image = net.relu(net.conv("first", net.input(1, 4, 4, 8), 8, 1));
    Node deep =
        net.conv("depthwise", net.b.map(ScalarFn.TANH, net.conv("second", image, 8, 1)), 8, 8);
    Node rows = net.b.reshape(net.b.map(ScalarFn.ADD, image, deep), Dim.list(16, 8));
    Node scores = net.b.map(ScalarFn.LOGISTIC, net.dense("scores", rows, 16));
    Trial trial =
        Trial.of(net.model(net.b.concat(List.of(scores, net.dense("boxes", rows, 16)), 1)), 24);
    Map<Option, double[]> predicted =
        trial.sensitivity.byGradients(trial.samples, 1, trial.measured).orElseThrow();
    Map<Option, double[]> switched = trial.sensitivity.bySwitches(trial.samples, 1);
    assertThat(predicted.keySet()).isEqualTo(switched.keySet()).hasSize(4 * METHODS.size() + 1);
    assertThat(trial.measured.judged()).hasSize(3);
    switched.forEach(
        (option, ratios) -> {
          for (int signal : trial.measured.judged()) {
            assertThat(Noise.decibels(predicted.get(option)[signal]))
                .as("%s in signal %d", option, signal)
                .isCloseTo(Noise.decibels(ratios[signal]), within(2.0));
          }
        });
  }

  @Test
  void partsOfALargeModelTakeTurnsOnItsSamples() throws IOException {
    Net net = new Net(1);
    Node x = net.relu(net.dense("first", net.input(32, 32), 32));
    List<Node> parts = Stream.of("a", "b", "c", "d").map(name -> net.dense(name, x, 32)).toList();
    Trial trial = Trial.of(net.model(net.b.concat(parts, 1)), 8);
    Map<Option, double[]> predicted =
        trial.sensitivity.byGradients(trial.samples, 1e12, trial.measured).orElseThrow();
    Option first = new Option(0, Method.STATIC);
    double[] switched = trial.sensitivity.bySwitches(trial.samples, 1).get(first);
    assertThat(trial.measured.judged()).hasSize(5);
    for (int signal : trial.measured.judged()) {
      assertThat(Noise.decibels(predicted.get(first)[signal]))
          .isCloseTo(Noise.decibels(switched[signal]), within(2.0));
    }
  }

  @Test
  void anEmbeddingIsWeighedByTheRowsThatAreRead() throws IOException {
    Net net = new Net(1);
    Node tokens = net.b.map(ScalarFn.MUL, net.b.map(ScalarFn.ABS, net.input(12)), 100);
    Node rows = net.b.take(net.random(1, 1024, 16), tokens, 0);
    Trial trial = Trial.of(net.model(net.dense("head", rows, 16)), 16);
    Option embedding = new Option(0, Method.WEIGHTS8);
    assertThat(
            Noise.decibels(
                trial
                    .sensitivity
                    .byGradients(trial.samples, 1, trial.measured)
                    .orElseThrow()
                    .get(embedding)[0]))
        .isCloseTo(
            Noise.decibels(trial.sensitivity.bySwitches(trial.samples, 1).get(embedding)[0]),
            within(1.0));
  }

  @Test
  void noiseThatOnlyJumpsIsFoundBySwitching() throws IOException {
    Net net = new Net(1);
    Node x = net.withOutlier("outlier", net.dense("first", net.input(8, 16), 16));
    Model model =
        net.model(net.dense("last", net.b.map(ScalarFn.FLOOR, net.b.map(ScalarFn.MUL, x, 16)), 16));
    assertThat(Net.notStatic(Net.plainGate(model, Net.INT8, Net.INTERPRETER)))
        .containsExactly("outlier");
  }

  @Test
  void probesOfOtherSizesNeedNoFunctionBesideTheOriginals() throws IOException {
    assertThat(furtherFunctions(9, 12)).isNotEmpty().isEqualTo(furtherFunctions(20, 32));
  }

  private static Set<Function> furtherFunctions(int side, int channels) throws IOException {
    Net net = new Net(1);
    Node x = net.relu(net.conv("a", net.input(1, side, side, 8), channels, 1));
    Model model = net.model(net.conv("c", net.relu(net.conv("b", x, channels, channels)), 8, 1));
    Set<Function> found = new HashSet<>();
    Gate gate = new Gate(model);
    found.addAll(functions(Calibration.probe(gate.layers())));
    found.addAll(functions(new RowSampler(gate.layers()).probe()));
    GradientProbe.of(gate.layers(), Trial.of(model, 2).plans, List.of(0))
        .orElseThrow()
        .load(
            probe -> {
              found.addAll(functions(probe));
              return Net.INTERPRETER.load(probe);
            })
        .close();
    found.removeAll(functions(gate.original()));
    return found;
  }

  private static List<Function> functions(Model model) {
    return Lifter.calls(Lifter.lift(model)).stream()
        .map(call -> ((Op.Call) call.op()).function())
        .toList();
  }
}
