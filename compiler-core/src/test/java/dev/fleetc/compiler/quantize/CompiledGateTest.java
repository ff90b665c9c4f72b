package dev.fleetc.compiler.quantize;

import static dev.fleetc.compiler.ir.DType.F32;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.fleetc.compiler.codegen.Kernels;
import dev.fleetc.compiler.execute.NativeModel;
import dev.fleetc.compiler.execute.TestLibraries;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.Tensor;
import dev.fleetc.compiler.ir.Type;
import dev.fleetc.compiler.link.Backend;
import dev.fleetc.compiler.link.ObjectCache;
import dev.fleetc.compiler.pass.Lifter;
import dev.fleetc.compiler.pass.Passes;
import dev.fleetc.compiler.random.Dice;
import dev.fleetc.compiler.target.Targets;
import java.io.IOException;
import java.lang.ref.WeakReference;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Calibration and the gate as a build runs them: on optimized models, in compiled code. */
class CompiledGateTest {
  private final Backend backend = new Backend(Targets.host(), ObjectCache.inMemory(), Kernels::of);

  @TempDir Path folder;

  @Test
  void compiledCodeReachesTheInterpretersVerdict() throws IOException {
    Net net = new Net(1);
    Node x = GateTest.withOutlier(net, "outlier", net.dense("first", net.input(8, 16), 16));
    Model model = net.model(net.dense("last", net.relu(x), 16));
    Samples samples = Net.gaussian(model, 6);
    Gate.Result result = gate(model, samples);
    assertThat(Net.leftInFloat(result)).containsExactly("outlier");
    assertThat(result.report().outputs().get(0).sqnrDb())
        .isCloseTo(Net.gate(model).report().outputs().get(0).sqnrDb(), within(0.5));
  }

  @Test
  void aNaNAnywhereInASampleReachesTheProbesOutputs() throws IOException {
    Net net = new Net(1);
    Model model = net.model(net.dense("a", net.input(19, 7), 4));
    Samples samples =
        Net.samples(
            134, i -> List.of(Tensor.ofDoubles(Type.of(F32, 19, 7), k -> k == i ? Double.NaN : k)));
    Report report = gate(model, samples).report();
    assertThat(report.calibration().leftOut()).isEqualTo(133);
    assertThat(report.evaluation().used()).isEqualTo(1);
  }

  @Test
  void noSampleIsKept() throws IOException {
    Net net = new Net(1);
    Model model = net.model(GateTest.withOutlier(net, "outlier", net.input(8, 16)));
    List<WeakReference<Tensor>> handedOut = new ArrayList<>();
    List<Long> alive = new ArrayList<>();
    Samples samples =
        Net.samples(
            200,
            i -> {
              if (i == 199) {
                System.gc();
                alive.add(handedOut.stream().filter(input -> input.get() != null).count());
              }
              Tensor input = new Dice(i).gaussian(Type.of(F32, 8, 16), 1);
              handedOut.add(new WeakReference<>(input));
              return List.of(input);
            });
    gate(model, samples);
    assertThat(alive)
        .as("in calibration, counting work, simulation and two evaluations")
        .hasSize(5)
        .allMatch(n -> n <= 2);
  }

  @Test
  void aRetrainedModelNeedsNoNewFunction() throws IOException {
    Model first = Net.gate(Passes.optimize(QuantizerTest.imageModel(1))).model();
    Model retrained = Passes.optimize(QuantizerTest.imageModel(2));
    Samples positive =
        Net.samples(2, i -> List.of(Tensor.ofDoubles(Type.of(F32, 1, 3, 8, 8), k -> k % 17)));
    Gate.Result second = gate(retrained, positive);
    assertThat(second.report().integerMacFraction()).isEqualTo(1);
    assertThat(functions(second.model())).isEqualTo(functions(first));
  }

  private static List<Function> functions(Model model) {
    return Lifter.calls(Lifter.lift(model)).stream()
        .map(call -> ((Op.Call) call.op()).function())
        .toList();
  }

  private Gate.Result gate(Model model, Samples samples) throws IOException {
    return Gate.run(model, Net.ranges(model, samples, this::load), samples, this::load, 20);
  }

  private Engine.Session load(Model model) {
    NativeModel library = TestLibraries.open(backend, Lifter.lift(model), folder);
    return new Engine.Session() {
      @Override
      public List<Tensor> run(List<Tensor> inputs) {
        return library.run(inputs);
      }

      @Override
      public void close() {
        library.close();
      }
    };
  }
}
