package dev.fleetc.compiler.quantize.gate;

import static dev.fleetc.compiler.ir.tensor.DType.F32;
import static dev.fleetc.compiler.ir.tensor.DType.I8;
import static dev.fleetc.compiler.ir.tensor.DType.U8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.fleetc.compiler.interpret.Interpreter;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.ScalarFn;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.pass.Passes;
import dev.fleetc.compiler.quantize.analysis.Method;
import dev.fleetc.compiler.quantize.analysis.NamePattern;
import dev.fleetc.compiler.quantize.analysis.Policy;
import dev.fleetc.compiler.quantize.range.RangeMethod;
import dev.fleetc.compiler.quantize.sample.Samples;
import dev.fleetc.compiler.random.Dice;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Each method, on each kind of layer. */
class MethodsTest {
  private static final Dim BATCH = Dim.symbol("batch");
  private final Net net = new Net(1);
  private final Builder b = net.b;

  /** An embedding, a padded, a depthwise and a grouped convolution, and a batched product. */
  static Model mixedModel() {
    Net net = new Net(1);
    Builder b = net.b;
    Node words = b.parameter(new Type(DType.I64, List.of(BATCH, Dim.of(4), Dim.of(4))));
    b.source("embedding");
    Node x = b.take(net.random(1, 512, 32), words, 0);
    x = net.relu(net.conv("depthwise", net.relu(net.conv("full", x, 16, 1)), 16, 16));
    x = b.transpose(net.conv("grouped", x, 32, 2), List.of(1, 0, 2, 3));
    b.source("batched");
    return Passes.optimize(net.model(b.dot(x, net.random(0.2, 4, 32, 24))));
  }

  static Samples mixedSamples() {
    return Net.samples(
        6,
        i ->
            List.of(
                Tensor.ofLongs(
                    Type.of(DType.I64, 1 + i % 3, 4, 4), k -> (k * 37L + i * 101L) % 512)));
  }

  @ParameterizedTest
  @CsvSource({
    "STATIC,   int8-weights int8 int8 int8 int8,                                 30, 50",
    "DYNAMIC,  int8-weights int8-dynamic none int8-dynamic int8-dynamic,         30, 50",
    "WEIGHTS8, int8-weights int8-weights none int8-weights int8-weights,         36, 55",
    "DYNAMIC4, int4-weights int4-dynamic none int8-dynamic int4-dynamic,         14, 30",
    "WEIGHTS4, int4-weights int4-weights none int4-weights int4-weights,         14, 30"
  })
  void eachLayerTakesTheNearestMethodThatSuitsIt(
      Method method, String methods, double leastDb, double mostDb) throws IOException {
    LocalGate.Result result =
        Net.gate(mixedModel(), Policy.of(method, 5), mixedSamples(), Net.INTERPRETER);

    assertThat(String.join(" ", Net.methods(result))).isEqualTo(methods);
    assertThat(Net.sqnr(result)).isBetween(leastDb, mostDb);
    assertThat(result.report().integerMacFraction() > 0.9).isEqualTo(method.isInteger());
    assertThat(result.report().quantizedMacFraction()).isGreaterThan(0.9);
    assertThat(
            Net.nodes(
                result, n -> n.op() instanceof Op.Constant && n.type().count().value() > 1000))
        .extracting(Node::dtype)
        .isSubsetOf(I8, U8);
    assertThat(result.report().layers())
        .extracting(Report.Row::function)
        .containsExactly(
            "gather_1",
            "conv_with_bias_and_relu_1",
            "depthwise_conv_with_bias_and_relu_1",
            "conv_with_bias_1",
            "dot_1");
  }

  @Test
  void aDynamicRowOwesNothingToItsNeighbours() throws IOException {
    Model model = net.model(net.dense("a", net.input(2, 32), 8));
    Graph variant = Net.gate(model, Policy.of(Method.DYNAMIC, 20)).model().main().graph();
    Function<Double, Tensor> beside =
        other ->
            Interpreter.run(
                    variant,
                    List.of(
                        Tensor.ofDoubles(
                            Type.of(F32, 2, 32), k -> Math.sin(k) * (k < 32 ? 1 : other))))
                .get(0);

    assertThat(beside.apply(1e6).bytes().limit(32)).isEqualTo(beside.apply(0.0).bytes().limit(32));
    assertThat(beside.apply(0.0).getDouble(8)).isFinite();
  }

  @ParameterizedTest
  @EnumSource(names = "FLOAT", mode = EnumSource.Mode.EXCLUDE)
  void aWeightOfBothBranchesAndOfALayerOutsideIsQuantizedAlike(Method method) throws IOException {
    Tensor shared = new Dice(3).gaussian(Type.of(F32, 32, 32), 0.2);
    Node x = b.dot(net.input(4, 32), b.constant(shared));
    Node condition = b.map(ScalarFn.LT, net.input(), 0);
    Node y =
        b.conditional(
                condition, branch(shared, ScalarFn.ABS), branch(shared, ScalarFn.TANH), List.of(x))
            .get(0);

    LocalGate.Result result = Net.gate(net.model(y), Policy.of(method, 10));

    assertThat(result.report().quantizedMacFraction()).isEqualTo(1);
    assertThat(Net.nodes(result, n -> n.op() instanceof Op.Constant && n.type().count().is(1024)))
        .hasSize(3)
        .allMatch(n -> n.dtype().bytes() == 1)
        .extracting(n -> ((Op.Constant) n.op()).value().digest())
        .satisfies(digests -> assertThat(Set.copyOf(digests)).hasSize(1));
  }

  @Test
  void specsChooseByFunctionOrSourceAndTheLastWins() throws IOException {
    Model model =
        net.model(
            net.dense(
                "head/b",
                net.relu(net.dense("head/a", net.dense("body", net.input(4, 64), 64), 64)),
                64));
    Policy.Spec coarse =
        new Policy.Spec(
            new NamePattern("body"),
            Optional.empty(),
            Optional.of(Policy.Granularity.PER_TENSOR),
            Optional.of(RangeMethod.PERCENTILE));
    Policy.Spec blocks =
        new Policy.Spec(
            new NamePattern(".*/b"),
            Optional.empty(),
            Optional.of(new Policy.Granularity(false, 16)),
            Optional.empty());
    List<Policy.Spec> specs =
        List.of(
            Net.spec("head/.*", Method.WEIGHTS4),
            Net.spec("dot_with_bias_and_relu_1", Method.FLOAT),
            Net.spec("head", Method.FLOAT),
            coarse,
            blocks);

    LocalGate.Result result = Net.gate(model, Policy.of(Method.STATIC, 10).with(specs, List.of()));

    List<Report.Row> rows = result.report().layers();
    assertThat(Net.methods(result)).containsExactly("int8", "none", "int4-weights");
    assertThat(rows.get(0).leastWeightScale()).isEqualTo(rows.get(0).greatestWeightScale());
    assertThat(result.report().activations().get(0).calibration()).isEqualTo("percentile");
    assertThat(rows.get(2).weightBytes()).isEqualTo(64 * 64 / 2 + 5 * 64 * 64 / 16);
    assertThat(result.specs().written()).containsExactly("head");
  }

  @ParameterizedTest
  @CsvSource({
    "DYNAMIC4, int8-dynamic int4-dynamic int8-dynamic int4-dynamic",
    "WEIGHTS4, int4-weights int4-weights int8-weights int4-weights"
  })
  void aNarrowConvolutionTakesBytesUnlessItIsPinned(Method method, String methods)
      throws IOException {
    Net net = new Net(1);
    Node wide = net.conv("wide", net.conv("few inputs", net.input(1, 2, 2, 16), 32, 1), 32, 1);
    Model model = net.model(net.conv("few outputs", wide, 8, 1), net.conv("pinned", wide, 8, 2));
    Policy policy = Policy.of(method, 0).with(List.of(Net.spec("pinned", method)), List.of());
    LocalGate.Result result = Net.gate(model, policy);
    assertThat(String.join(" ", Net.methods(result))).isEqualTo(methods);
    assertThat(Net.sqnr(result)).isGreaterThan(14);
  }

  @ParameterizedTest
  @CsvSource({"32, none int8-dynamic", "4, int8-dynamic int8-dynamic"})
  void aThinConvolutionStaysFloatBesideEnoughOthers(int channels, String methods)
      throws IOException {
    Net net = new Net(1);
    Node thin = net.relu(net.conv("thin", net.input(1, 4, 4, 3), 8, 1));
    Model model = net.model(net.conv("wide", thin, channels / 2, 1));
    LocalGate.Result result = Net.gate(model, Policy.of(Method.DYNAMIC, 0));
    assertThat(String.join(" ", Net.methods(result))).isEqualTo(methods);
  }

  @ParameterizedTest
  @CsvSource({"0, 0", "-1, 1"})
  void aRangeThatStartsAtZeroTakesOnePass(double floor, int minima) throws IOException {
    Net net = new Net(1);
    Node clipped =
        net.b.map(ScalarFn.AT_MOST, net.b.map(ScalarFn.AT_LEAST, net.input(4, 64), floor), 6);
    LocalGate.Result result =
        Net.gate(net.model(net.dense("a", clipped, 8)), Policy.of(Method.DYNAMIC, 0));
    assertThat(
            Net.nodes(result, n -> n.op() instanceof Op.Reduce r && r.function() == ScalarFn.MIN))
        .hasSize(minima);
    assertThat(Net.sqnr(result)).isGreaterThan(38);
  }

  @Test
  void aSignatureThatIsTheSameGraphIsQuantizedToo() throws IOException {
    Net twin = new Net(1);
    Net other = new Net(2);
    Model model =
        new Model(
            Stream.of(net, twin, other)
                .map(n -> n.model(n.dense("a", n.input(4, 8), 8)).main())
                .toList());

    assertThat(Net.gate(model).model().signatures())
        .extracting(s -> s.graph().nodes().stream().anyMatch(Node::isIntegerContraction))
        .containsExactly(true, true, false);
  }

  private static Graph branch(Tensor weights, ScalarFn function) {
    Builder inner = new Builder();
    Node x = inner.map(function, inner.parameter(Type.of(F32, 4, 32)));
    return inner.build(List.of(inner.dot(x, inner.constant(weights))));
  }
}
