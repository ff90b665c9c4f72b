package dev.fleetc.compiler.codegen;

import static dev.fleetc.compiler.ir.ScalarFn.ADD;
import static dev.fleetc.compiler.ir.ScalarFn.EQ;
import static dev.fleetc.compiler.ir.ScalarFn.LT;
import static dev.fleetc.compiler.ir.ScalarFn.MUL;
import static dev.fleetc.compiler.ir.ScalarFn.NOT;
import static dev.fleetc.compiler.ir.ScalarFn.SELECT;
import static dev.fleetc.compiler.ir.tensor.DType.F32;
import static org.assertj.core.api.Assertions.assertThat;

import dev.fleetc.compiler.execute.NativeModel;
import dev.fleetc.compiler.execute.TestLibraries;
import dev.fleetc.compiler.interpret.Interpreter;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.CompositeKind;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.Signature;
import dev.fleetc.compiler.ir.attention.ByteRounding;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.pass.Lifter;
import dev.fleetc.compiler.pass.fusion.AttentionRounding;
import dev.fleetc.compiler.target.Target;
import dev.fleetc.compiler.target.Targets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.function.BiFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The attention kernel against the interpreter, which runs the graph as it was before fusing. */
class AttentionTest {
  private static final double BARRED = Double.NEGATIVE_INFINITY;
  private static final Dim N = Dim.symbol("n");
  private static final Dim T = Dim.symbol("t");

  /** Queries and keys: decoding, few rows, several blocks of rows and of keys, and no key. */
  private static final int[][] LENGTHS = {{1, 131}, {3, 5}, {53, 141}, {23, 9}, {17, 0}, {11, 141}};

  /** What one element of an input is replaced with. Input 3 is the mask. */
  private record Spoil(int input, double value) {}

  private static final List<Spoil> SPOILS =
      List.of(
          new Spoil(0, Double.NaN),
          new Spoil(1, Double.POSITIVE_INFINITY),
          new Spoil(1, 1e12),
          new Spoil(2, Double.NaN),
          new Spoil(3, Double.POSITIVE_INFINITY));

  private record Call(int signature, List<Tensor> inputs, Tensor expected) {}

  private static final Model MODEL =
      new Model(
          List.of(
              signature("torch", 2, 3, 5, 19, AttentionTest::torch),
              signature("jax", 2, 1, 18, 3, AttentionTest::jax)));

  private static final Model ROUNDED =
      MODEL.mapGraphs(graph -> AttentionRounding.run(graph, Set.of("")));

  private static final List<Call> CALLS = calls(MODEL, 9);
  private static final List<Call> ROUNDED_CALLS = calls(ROUNDED, ByteRounding.LEAST_ROWS);

  static List<Target> targets() {
    return TestLibraries.thoroughlyTested();
  }

  @ParameterizedTest
  @MethodSource("targets")
  void agreesWithItsBody(Target target, @TempDir Path folder) {
    Model lifted = Lifter.lift(MODEL);
    try (NativeModel library = TestLibraries.open(TestLibraries.backend(target), lifted, folder)) {
      for (Call call : CALLS) {
        Tensor actual = library.run(call.signature(), call.inputs(), 1).get(0);
        assertClose(actual, call.expected(), "call " + CALLS.indexOf(call));
        if (Targets.runsHere(target)) {
          assertThat(library.run(call.signature(), call.inputs(), 3).get(0)).isEqualTo(actual);
        }
      }
    }
  }

  /** The last bit of a power can tip a weight to the next byte, which moves one row a little. */
  @ParameterizedTest
  @MethodSource("targets")
  void integerProductsAgreeWithTheirBody(Target target, @TempDir Path folder) {
    Model lifted = Lifter.lift(ROUNDED);
    try (NativeModel library = TestLibraries.open(TestLibraries.backend(target), lifted, folder)) {
      for (Call call : ROUNDED_CALLS) {
        Tensor actual = library.run(call.signature(), call.inputs(), 1).get(0);
        String name = "call " + ROUNDED_CALLS.indexOf(call);
        assertThat(misses(actual, call.expected(), 0.02)).as(name).isEmpty();
        assertThat(misses(actual, call.expected(), 1e-5))
            .as(name)
            .hasSizeLessThanOrEqualTo(actual.count() / 100);
        if (Targets.runsHere(target)) {
          assertThat(library.run(call.signature(), call.inputs(), 3).get(0)).isEqualTo(actual);
        }
      }
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1})
  void roundingKeeps35DecibelsAndLeavesFewRowsAlone(int signature) {
    Spoil none = new Spoil(-1, 0);
    int[] few = {ByteRounding.LEAST_ROWS - 1, 20};
    assertClose(
        call(ROUNDED, new Random(2), signature, few, none).expected(),
        call(MODEL, new Random(2), signature, few, none).expected(),
        "few rows");
    int[] many = {ByteRounding.LEAST_ROWS, 140};
    Tensor exact = call(MODEL, new Random(2), signature, many, none).expected();
    Tensor rounded = call(ROUNDED, new Random(2), signature, many, none).expected();
    double signal = 0;
    double noise = 0;
    for (int i = 0; i < exact.count(); i++) {
      signal += Math.pow(exact.getDouble(i), 2);
      noise += Math.pow(exact.getDouble(i) - rounded.getDouble(i), 2);
    }
    assertThat(10 * Math.log10(signal / noise)).isBetween(35.0, 60.0);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void nothingOfQueriesTimesKeysIsStored(boolean rounded) {
    List<Node> calls = Lifter.calls(Lifter.lift(rounded ? ROUNDED : MODEL));
    assertThat(calls)
        .filteredOn(call -> name(call).startsWith("attention"))
        .hasSameSizeAs(MODEL.signatures());
    assertThat(calls).noneMatch(call -> call.type().count().exactQuotient(N.times(T)).isPresent());
  }

  @Test
  void aMaskOfKeysIsComputedOnceForAllQueries() {
    Builder b = new Builder();
    Dim batch = Dim.symbol("batch");
    Node x = b.parameter(new Type(F32, List.of(batch, T, Dim.of(8))));
    Node present = b.parameter(new Type(DType.I64, List.of(batch, T)));
    Node mask = b.map(MUL, b.map(ADD, b.convert(present, F32), -1), 1e9);
    Node products = b.dot(x, b.transpose(x, List.of(0, 2, 1)));
    Node scores = b.map(ADD, products, b.reshape(mask, List.of(batch, Dim.ONE, T)));
    Graph graph = b.build(List.of(b.dot(softmax(b, scores), x)));
    Model model = new Model(List.of(new Signature("main", List.of("x", "m"), List.of("y"), graph)));
    assertThat(Lifter.calls(Lifter.lift(model)))
        .filteredOn(call -> name(call).startsWith("attention"))
        .singleElement()
        .satisfies(call -> assertThat(call.operands()).allMatch(operand -> operand.dtype() == F32));
  }

  @Test
  void bothProductsAreCounted() {
    Node call =
        Lifter.calls(Lifter.lift(MODEL)).stream()
            .filter(c -> name(c).equals("attention_1"))
            .findFirst()
            .orElseThrow();
    Op.Call op = (Op.Call) call.op();
    assertThat(op.function().multiplyAdds().substitute(Function.bind(op.sizes())))
        .isEqualTo(N.times(T).times(6 * (5 + 19)));
  }

  @Test
  void layersKeepTheirNames() {
    Builder b = new Builder();
    Node x = b.parameter(Type.of(F32, 170, 8));
    Node mixed = b.dot(softmax(b, b.dot(x, b.transpose(x, List.of(1, 0)))), x);
    Node y = b.dot(mixed, b.constant(Tensor.ofDoubles(Type.of(F32, 8, 8), i -> i)));
    assertThat(names(b, y)).containsExactly("attention_1", "dot_3");
  }

  @Test
  void weightsThatAreReadElsewhereOrCutShortAreStored() {
    Builder b = new Builder();
    Node x = b.parameter(Type.of(F32, 170, 8));
    Node weights = softmax(b, b.dot(x, b.transpose(x, List.of(1, 0))));
    Node reread = b.concat(List.of(b.dot(weights, x), weights), 1);
    Node cut =
        b.dot(b.slice(weights, 1, Dim.ZERO, 1, Dim.of(69)), b.slice(x, 0, Dim.ZERO, 1, Dim.of(69)));
    assertThat(names(b, reread)).contains("softmax_1");
    assertThat(names(b, cut)).contains("softmax_1");
  }

  /** Repeated heads, scaled keys, an added causal mask, and zeros for rows that see no key. */
  private static Node torch(Builder b, List<Node> x) {
    Node keys = repeated(b, b.map(MUL, x.get(1), 0.5));
    Node products = b.dot(x.get(0), b.transpose(keys, List.of(0, 2, 1)));
    Node mask = b.map(SELECT, causal(b), x.get(3), b.scalar(F32, BARRED));
    Node weights = softmax(b, b.map(ADD, products, mask));
    Node isNan = b.map(NOT, b.map(EQ, weights, weights));
    Node guarded = b.map(SELECT, isNan, b.scalar(F32, 0), weights);
    return b.transpose(b.dot(guarded, repeated(b, x.get(2))), List.of(1, 0, 2));
  }

  /** A finite mask that is selected, and the weights on the right of the second product. */
  private static Node jax(Builder b, List<Node> x) {
    List<Integer> swap = List.of(0, 2, 1);
    Node scaled = b.map(MUL, b.dot(x.get(0), b.transpose(x.get(1), swap)), 0.25);
    Node masked = b.map(SELECT, causal(b), b.map(ADD, scaled, x.get(3)), b.scalar(F32, -1e9));
    return b.dot(b.transpose(x.get(2), swap), b.transpose(softmax(b, masked), swap));
  }

  /** Query i sees the keys before 3 i, so the first sees none. A lone query sees them all. */
  private static Node causal(Builder b) {
    Node lone = b.size(Dim.of(2).minus(N).max(Dim.ZERO).times(T));
    Node end = b.map(ADD, b.map(MUL, b.iota(List.of(N, T), 0), 3), lone);
    return b.map(LT, b.iota(List.of(N, T), 1), end);
  }

  private static Node repeated(Builder b, Node x) {
    Node apart = b.reshape(x, List.of(x.dim(0), Dim.ONE, T, x.dim(2)));
    return b.reshape(
        b.broadcast(apart, List.of(x.dim(0), Dim.of(3), T, x.dim(2))),
        List.of(x.dim(0).times(3), T, x.dim(2)));
  }

  private static Node softmax(Builder b, Node x) {
    return b.composite(CompositeKind.SOFTMAX, List.of(x.rank() - 1), x);
  }

  private static Signature signature(
      String name,
      int groups,
      int sharing,
      int depth,
      int width,
      BiFunction<Builder, List<Node>, Node> body) {
    Builder b = new Builder();
    List<Node> inputs =
        Stream.of(
                List.of(Dim.of((long) groups * sharing), N, Dim.of(depth)),
                List.of(Dim.of(groups), T, Dim.of(depth)),
                List.of(Dim.of(groups), T, Dim.of(width)),
                List.of(T))
            .map(dims -> b.parameter(new Type(F32, dims)))
            .toList();
    return new Signature(
        name,
        List.of("q", "k", "v", "mask"),
        List.of("y"),
        b.build(List.of(body.apply(b, inputs))));
  }

  private static List<Call> calls(Model model, int rows) {
    Random random = new Random(1);
    List<Call> calls = new ArrayList<>();
    for (int s = 0; s < MODEL.signatures().size(); s++) {
      for (int[] lengths : LENGTHS) {
        calls.add(call(model, random, s, lengths, new Spoil(-1, 0)));
      }
      for (Spoil spoil : SPOILS) {
        calls.add(call(model, random, s, new int[] {rows, 53}, spoil));
        calls.add(call(model, random, s, new int[] {2, 19}, spoil));
      }
    }
    return calls;
  }

  /** The spoiled element is the last, so that it lies among the keys that could be left out. */
  private static Call call(Model model, Random random, int signature, int[] lengths, Spoil spoil) {
    Graph graph = model.signatures().get(signature).graph();
    Map<String, Dim> sizes = Map.of("n", Dim.of(lengths[0]), "t", Dim.of(lengths[1]));
    List<Tensor> inputs = new ArrayList<>();
    for (Node parameter : graph.parameters()) {
      Type type = parameter.type().mapDims(size -> size.substitute(sizes));
      long spoiled = inputs.size() == spoil.input() ? type.count().value() - 1 : -1;
      boolean isMask = inputs.size() == 3;
      inputs.add(
          Tensor.ofDoubles(
              type,
              i ->
                  i == spoiled
                      ? spoil.value()
                      : isMask && i % 7 == 1 ? BARRED : random.nextGaussian()));
    }
    return new Call(signature, inputs, Interpreter.run(graph, inputs).get(0));
  }

  private static void assertClose(Tensor actual, Tensor expected, String name) {
    assertThat(misses(actual, expected, 1e-5)).as(name).isEmpty();
  }

  private static List<String> misses(Tensor actual, Tensor expected, double tolerance) {
    assertThat(actual.type()).isEqualTo(expected.type());
    return IntStream.range(0, actual.count())
        .filter(i -> Double.compare(actual.getDouble(i), expected.getDouble(i)) != 0)
        .filter(i -> !(Math.abs(actual.getDouble(i) - expected.getDouble(i)) < tolerance))
        .mapToObj(i -> i + ": " + actual.getDouble(i) + " for " + expected.getDouble(i))
        .toList();
  }

  private static List<String> names(Builder b, Node result) {
    Signature signature =
        new Signature("main", List.of("x"), List.of("y"), b.build(List.of(result)));
    return Lifter.calls(Lifter.lift(new Model(List.of(signature)))).stream()
        .map(AttentionTest::name)
        .toList();
  }

  private static String name(Node call) {
    return ((Op.Call) call.op()).name();
  }
}
