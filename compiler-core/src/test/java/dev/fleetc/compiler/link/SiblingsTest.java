package dev.fleetc.compiler.link;

import static dev.fleetc.compiler.ir.tensor.DType.F32;
import static dev.fleetc.compiler.ir.tensor.DType.U8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.fleetc.compiler.codegen.Kernels;
import dev.fleetc.compiler.codegen.kernel.Kernel;
import dev.fleetc.compiler.execute.NativeModel;
import dev.fleetc.compiler.execute.Profile;
import dev.fleetc.compiler.execute.TestLibraries;
import dev.fleetc.compiler.interpret.Interpreter;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.ScalarFn;
import dev.fleetc.compiler.ir.Signature;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.ir.weights.BlockProduct;
import dev.fleetc.compiler.ir.weights.CompactWeights;
import dev.fleetc.compiler.pass.Lifter;
import dev.fleetc.compiler.target.Target;
import dev.fleetc.compiler.target.Targets;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** All numbers here are whole, and a block's greatest is 127, so that every sum is exact. */
class SiblingsTest {
  private static final int DEPTH = 32;

  private final Random random = new Random(1);
  private final Builder b = new Builder();
  private final Node x = b.parameter(new Type(F32, List.of(Dim.symbol("n"), Dim.of(DEPTH))));

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void siblingsAgreeWithTheInterpreter(boolean fourBits, @TempDir Path folder) {
    Node gate = b.map(ScalarFn.AT_MOST, b.map(ScalarFn.ABS, product(x, 128, fourBits)), 99);
    Node gated = b.map(ScalarFn.MUL, product(x, 128, fourBits), gate);
    Node third = product(x, 192, fourBits);
    // The same sizes and kernels on another input must not take the rows that were rounded last.
    Node negated = b.map(ScalarFn.NEG, x);
    Graph graph =
        b.build(
            List.of(
                gated, third, product(negated, 192, fourBits), product(negated, 192, fourBits)));
    Model lifted = lift(graph);
    assertThat(groupSizes(lifted)).containsExactly(3, 2);

    try (NativeModel library =
        TestLibraries.open(TestLibraries.backend(Targets.host()), lifted, folder)) {
      for (int rows : new int[] {0, 1, 17, 601}) {
        List<Tensor> inputs = inputs(rows);
        assertAgrees(library, graph, inputs);
        assertThat(library.profile(0, inputs, 2, Duration.ofMillis(1)).rows())
            .extracting(Profile.Row::runs)
            .isEqualTo(Collections.nCopies(rows == 0 ? 0 : 6, 1L));
      }
    }
  }

  /**
   * From six rows on, Arm's tiles round the input into another layout, unless a zero point is too
   * large for them. So the third sibling can use neither neighbour's rows.
   */
  @ParameterizedTest
  @ValueSource(strings = {"arm64-dotprod", "arm64-i8mm"})
  void siblingsShareRowsOnArmsTiles(String name, @TempDir Path folder) {
    Target target = Targets.named(name).orElseThrow();
    Graph graph =
        b.build(Stream.of(8, 3, 200, 8).map(zeroPoint -> fourBits(x, 64, zeroPoint)).toList());
    Model lifted = lift(graph);
    assertThat(groupSizes(lifted, target)).containsExactly(4);

    try (NativeModel library = TestLibraries.open(TestLibraries.backend(target), lifted, folder)) {
      for (int rows : new int[] {1, 5, 17, 301}) {
        assertAgrees(library, graph, inputs(rows));
      }
    }
  }

  @Test
  void aProductMovesUpPastLightWorkAlone() {
    Node query = b.reduce(ScalarFn.MAX, product(x, 64, false), List.of(1));
    Node key = product(x, 64, false);
    Node deeper = product(key, DEPTH, false);

    assertThat(groupSizes(lift(b.build(List.of(query, deeper, product(x, 64, false))))))
        .containsExactly(2);
  }

  @Test
  void aProductThatReadsAnotherTasksShareWaitsForIt() {
    Node gate = product(x, 64, false);
    Node reversed = b.slice(gate, 1, Dim.of(63), -1, Dim.of(64));
    Node gated = b.map(ScalarFn.MUL, product(x, 64, false), reversed);

    assertThat(groupSizes(lift(b.build(List.of(gated))))).isEmpty();
  }

  @Test
  void productsOfOtherMethodsStayApart() {
    Graph graph =
        b.build(List.of(product(x, 64, true), product(x, 64, true), product(x, 64, false)));

    assertThat(groupSizes(lift(graph))).containsExactly(2);
  }

  private List<Tensor> inputs(int rows) {
    return List.of(
        Tensor.ofLongs(
            Type.of(F32, rows, DEPTH), i -> i % DEPTH == 0 ? 127 : random.nextInt(-9, 9)));
  }

  private static void assertAgrees(NativeModel library, Graph graph, List<Tensor> inputs) {
    List<Tensor> expected = Interpreter.run(graph, inputs);
    for (int threads : new int[] {1, 2, 5}) {
      List<Tensor> found = library.run(0, inputs, threads);
      for (int i = 0; i < expected.size(); i++) {
        assertThat(values(found.get(i))).isEqualTo(values(expected.get(i)));
      }
    }
  }

  private Node product(Node input, int columns, boolean fourBits) {
    return fourBits ? fourBits(input, columns, 8) : floats(input, columns);
  }

  private Node floats(Node input, int columns) {
    Type type = Type.of(F32, input.dim(1).value(), columns);
    return b.dot(input, b.constant(Tensor.ofLongs(type, i -> random.nextInt(-8, 8))));
  }

  private Node fourBits(Node input, int columns, int zeroPoint) {
    Tensor nibbles = Tensor.ofLongs(Type.of(U8, DEPTH, columns), i -> random.nextInt(16));
    return b.dot(
        BlockProduct.round(b, input, DEPTH),
        CompactWeights.nibbles(b, floats(input, columns), nibbles, DEPTH, i -> 1, i -> zeroPoint));
  }

  /** Without the signs of zeros. */
  private static double[] values(Tensor tensor) {
    return IntStream.range(0, tensor.count()).mapToDouble(i -> tensor.getDouble(i) + 0.0).toArray();
  }

  private static Model lift(Graph graph) {
    List<String> outputs = Builder.axes(graph.results().size()).stream().map(i -> "y" + i).toList();
    return Lifter.lift(
        new Model(List.of(new Signature("main", List.of("x"), outputs, graph.withoutDeadCode()))));
  }

  private static List<Integer> groupSizes(Model lifted) {
    return groupSizes(lifted, Targets.host());
  }

  private static List<Integer> groupSizes(Model lifted, Target target) {
    Map<Function, Kernel> kernels = new HashMap<>();
    for (Node call : Lifter.calls(lifted)) {
      kernels.computeIfAbsent(((Op.Call) call.op()).function(), f -> Kernels.of(f, target));
    }
    Linearization plan = new Linearization(lifted.main().graph(), kernels, Set.of());
    return Siblings.find(plan.actions, kernels).stream().map(s -> s.products().size()).toList();
  }
}
