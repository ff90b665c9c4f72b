package dev.fleetc.compiler.codegen;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.fleetc.compiler.execute.NativeModel;
import dev.fleetc.compiler.execute.TestLibraries;
import dev.fleetc.compiler.interpret.Interpreter;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.DType;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.ScalarFn;
import dev.fleetc.compiler.ir.Signature;
import dev.fleetc.compiler.ir.Tensor;
import dev.fleetc.compiler.ir.Type;
import dev.fleetc.compiler.link.Backend;
import dev.fleetc.compiler.link.ObjectCache;
import dev.fleetc.compiler.pass.Lifter;
import dev.fleetc.compiler.target.Target;
import dev.fleetc.compiler.target.Targets;
import java.nio.file.Path;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class TranscendentalsTest {
  private static final int COUNT = 20_011;
  private static final double ULPS = 4;
  private static final double[] SPECIAL = {
    0,
    -0.0,
    1,
    -1,
    2,
    -2,
    3,
    -3,
    0.5,
    -0.5,
    1e-40,
    88.7,
    88.8,
    -87,
    -104,
    3e38,
    -3e38,
    Double.NaN,
    Double.POSITIVE_INFINITY,
    Double.NEGATIVE_INFINITY
  };
  private static final List<ScalarFn> FUNCTIONS =
      List.of(
          ScalarFn.EXP, ScalarFn.LOG, ScalarFn.TANH, ScalarFn.ERF, ScalarFn.LOGISTIC, ScalarFn.POW);

  static List<Target> targets() {
    return Targets.all();
  }

  @ParameterizedTest
  @MethodSource("targets")
  void areWithinFourUnitsInTheLastPlace(Target target, @TempDir Path folder) {
    assumeTrue(TestLibraries.canRun(target), "needs qemu-user");
    Type type = Type.of(DType.F32, COUNT);
    Builder b = new Builder();
    Node x = b.parameter(type);
    Node y = b.parameter(type);
    Graph graph =
        b.build(
            FUNCTIONS.stream().map(f -> f.arity() == 1 ? b.map(f, x) : b.map(f, x, y)).toList());
    Random random = new Random(1);
    int n = SPECIAL.length;
    List<Tensor> inputs =
        List.of(
            Tensor.ofDoubles(
                type,
                i ->
                    i < n * n
                        ? SPECIAL[i / n]
                        : random.nextGaussian() * Math.exp(random.nextGaussian() * 3)),
            Tensor.ofDoubles(
                type, i -> i < n * n ? SPECIAL[i % n] : random.nextInt(81) / 4.0 - 10));
    List<String> names = FUNCTIONS.stream().map(ScalarFn::toString).toList();
    Model lifted =
        Lifter.lift(new Model(List.of(new Signature("main", List.of("x", "y"), names, graph))));
    List<Tensor> expected = Interpreter.run(graph, inputs);
    try (NativeModel library =
        TestLibraries.open(
            new Backend(target, ObjectCache.inMemory(), Kernels::of), lifted, folder)) {
      List<Tensor> actual = library.run(inputs);
      for (int f = 0; f < FUNCTIONS.size(); f++) {
        for (int i = 0; i < COUNT; i++) {
          float want = (float) expected.get(f).getDouble(i);
          float got = (float) actual.get(f).getDouble(i);
          boolean flushed = got == 0 && Math.abs(want) < 0x1p-125;
          if (!flushed && Float.compare(got, want) != 0) {
            assertThat(Math.abs((double) got - want) / Math.ulp(want))
                .as(
                    "%s(%s, %s) = %s, not %s",
                    names.get(f), inputs.get(0).getDouble(i), inputs.get(1).getDouble(i), got, want)
                .isLessThanOrEqualTo(ULPS);
          }
        }
      }
    }
  }
}
