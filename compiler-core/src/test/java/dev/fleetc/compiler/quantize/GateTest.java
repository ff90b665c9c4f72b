package dev.fleetc.compiler.quantize;

import static dev.fleetc.compiler.ir.DType.F32;
import static dev.fleetc.compiler.ir.ScalarFn.ADD;
import static dev.fleetc.compiler.ir.ScalarFn.DIV;
import static dev.fleetc.compiler.ir.ScalarFn.MUL;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.fleetc.compiler.interpret.Interpreter;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.ScalarFn;
import dev.fleetc.compiler.ir.Tensor;
import dev.fleetc.compiler.ir.Type;
import dev.fleetc.compiler.ir.Verifier;
import dev.fleetc.compiler.pass.Lifter;
import dev.fleetc.compiler.pass.Passes;
import dev.fleetc.compiler.random.Dice;
import dev.fleetc.compiler.random.RandomGraph;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class GateTest {
  private final Net net = new Net(1);
  private final Builder b = net.b;
  private final List<Model> built = new ArrayList<>();
  private final Engine counting =
      model -> {
        built.add(model);
        return Net.INTERPRETER.load(model);
      };

  /** A layer whose input has one channel 1,000 times the others, which its weights undo. */
  static Node withOutlier(Net net, String name, Node x) {
    long depth = x.dim(-1).value();
    Tensor weights =
        new Dice(7).gaussian(Type.of(F32, depth, depth), 1 / Math.sqrt((double) depth));
    Node wide =
        net.b.map(
            MUL, x, net.b.constant(Tensor.ofDoubles(Type.of(F32, depth), i -> i == 0 ? 1000 : 1)));
    net.b.source(name);
    return net.b.dot(
        wide,
        net.b.constant(
            Tensor.ofDoubles(weights.type(), i -> weights.getDouble(i) / (i < depth ? 1000 : 1))));
  }

  @Test
  void onlyTheLayersAtFaultStepBack() throws IOException {
    Node x = net.input(8, 16);
    for (int i = 0; i < 10; i++) {
      x = i % 4 == 3 ? withOutlier(net, "outlier " + i, x) : net.dense("plain " + i, x, 16);
    }
    Gate.Result result = run(net.model(x), 20);
    assertThat(Net.leftInFloat(result)).containsExactly("outlier 3", "outlier 7");
    assertThat(result.report().outputs().get(0).sqnrDb()).isGreaterThan(20);
    assertThat(result.report().quantizedMacFraction()).isEqualTo(0.8);
    assertThat(result.report().contractions().get(3).reason()).contains("accuracy gate", "'y0'");
    assertThat(built).as("a simulation, and two variants with their originals").hasSize(5);
  }

  @Test
  void ofTwoSimilarLayersTheCheaperStepsBack() throws IOException {
    Model model = net.model(net.dense("small", net.dense("large", net.input(16, 64), 32), 4));
    double unaided = run(model, 0).report().outputs().get(0).sqnrDb();
    assertThat(Net.leftInFloat(run(model, unaided + 1))).containsExactly("small");
  }

  @Test
  void theReportedRatioIsThatOfThePublishedModel() throws IOException {
    Model model = QuantizerTest.imageModel(1);
    Gate.Result result = run(model, 38);
    double[] powers = new double[2];
    Net.gaussian(model, 6)
        .forEach(
            sample -> {
              Tensor want = Interpreter.run(model.main().graph(), sample.inputs()).get(0);
              Tensor got = Interpreter.run(result.model().main().graph(), sample.inputs()).get(0);
              for (int i = 0; i < want.count(); i++) {
                powers[0] += Math.pow(want.getDouble(i), 2);
                powers[1] += Math.pow(want.getDouble(i) - got.getDouble(i), 2);
              }
            });
    assertThat(result.report().outputs().get(0).sqnrDb())
        .isGreaterThanOrEqualTo(38)
        .isCloseTo(10 * Math.log10(powers[0] / powers[1]), within(1e-6));
    assertThat(result.report().integerMacFraction()).isStrictlyBetween(0.0, 1.0);
  }

  @Test
  void aGateThatNothingMeetsLeavesAllInFloatAfterFewBuilds() throws IOException {
    Node x = net.input(2, 4);
    for (int i = 0; i < 40; i++) {
      x = b.map(ADD, x, b.map(DIV, net.dense("layer " + i, x, 4), 50));
    }
    Model model = net.model(x);
    Samples samples = Net.gaussian(model, 1);
    Gate.Result result =
        Gate.run(model, Net.ranges(model, samples, Net.INTERPRETER), samples, counting, 190);
    assertThat(result.report().integerMacFraction()).isZero();
    assertThat(result.report().outputs().get(0).sqnrDb()).isEqualTo(200);
    assertThat(built.size()).isLessThan(2 * 10 + 2);
  }

  @Test
  void theUserMayKeepLayersInFloat() throws IOException {
    Model model = QuantizerTest.imageModel(1);
    Samples samples = Net.gaussian(model, 2);
    Ranges ranges = Net.ranges(model, samples, Net.INTERPRETER);
    Gate.Result result = Gate.run(model, ranges, samples, Net.INTERPRETER, 20, "stem"::equals);
    assertThat(Net.leftInFloat(result)).containsExactly("stem");
    assertThat(result.report().contractions().get(0).reason()).contains("quantization.specs");
  }

  @Test
  void aScoreThatIsNeverExercisedDoesNotCount() throws IOException {
    Node x = net.input(8, 16);
    Node score = b.map(ScalarFn.LOGISTIC, b.map(ADD, withOutlier(net, "score", x), -15));
    Gate.Result result = run(net.model(net.dense("boxes", x, 4), score), 20);
    assertThat(Net.leftInFloat(result)).isEmpty();
    Report.Output output = result.report().outputs().get(1);
    assertThat(output.sqnrDb()).isLessThan(20);
    assertThat(output.exercised() || output.judged()).isFalse();
  }

  @Test
  void aModelThatCountsInSmallUnitsIsStillJudged() throws IOException {
    Model model = net.model(b.map(MUL, withOutlier(net, "only", net.input(8, 16)), 1e-5));
    assertThat(Net.leftInFloat(run(model, 20))).containsExactly("only");
  }

  @Test
  void randomGraphsMeetTheGateAndLift() throws IOException {
    int quantized = 0;
    for (int seed = 0; seed < Integer.getInteger("fleetc.graphs", 80); seed++) {
      RandomGraph random = new RandomGraph(seed);
      Model model = Passes.optimize(new Model(List.of(random.signature())));
      if (Calibration.reasonToSkip(model).isEmpty()) {
        Gate.Result result = Net.gate(model, Net.samples(1, random.calls()::get), 20);
        assertThat(result.report().outputs())
            .as("seed %d", seed)
            .allMatch(output -> !output.judged() || output.sqnrDb() >= 20);
        Verifier.verify(Lifter.lift(result.model()));
        quantized += result.report().integerMacFraction() > 0 ? 1 : 0;
      }
    }
    assertThat(quantized).isGreaterThan(5);
  }

  @Test
  void aLoopsProductsCountOnceForEachRound() throws IOException {
    Node x = net.dense("outside", net.input(4, 8), 8);
    Builder test = new Builder();
    Node going = test.map(ScalarFn.LT, test.parameter(Type.of(F32)), 3);
    test.parameter(x.type());
    Net body = new Net(2);
    Node next = body.b.map(ADD, body.input(), 1);
    Graph round = body.b.build(List.of(next, body.dense("inside", body.input(4, 8), 8)));
    Node y = b.loop(test.build(List.of(going)), round, List.of(b.scalar(F32, 0), x)).get(1);
    Report report = run(net.model(y), 20).report();
    assertThat(report.integerMacFraction()).isEqualTo(0.25);
    assertThat(report.contractions().get(1).reason()).contains("inside an if or a while");
  }

  @Test
  void everyVariantIsComparedFromTheSameState() throws IOException {
    Node before = b.readState("sum", Tensor.ofDoubles(Type.of(F32, 8, 16), i -> 0));
    Node sum =
        b.map(ADD, before, net.dense("plain", withOutlier(net, "outlier", net.input(8, 16)), 16));
    b.writeState("sum", sum);
    assertThat(Net.leftInFloat(run(net.model(sum), 20))).containsExactly("outlier");
  }

  private Gate.Result run(Model model, double minSqnrDb) throws IOException {
    Samples samples = Net.gaussian(model, 6);
    return Gate.run(
        model, Net.ranges(model, samples, Net.INTERPRETER), samples, counting, minSqnrDb);
  }
}
