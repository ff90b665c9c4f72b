package dev.fleetc.compiler.quantize;

import static dev.fleetc.compiler.ir.DType.F32;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.fleetc.compiler.ir.Dim;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.ScalarFn;
import dev.fleetc.compiler.ir.Tensor;
import dev.fleetc.compiler.ir.Type;
import dev.fleetc.compiler.quantize.Ranges.Range;
import dev.fleetc.compiler.random.Dice;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class CalibrationTest {
  private final Net net = new Net(1);

  @Test
  void shardsMergeToTheSameRangesInAnyOrder() throws IOException {
    Model model = net.model(net.dense("b", net.relu(net.dense("a", net.input(2, 4), 4)), 4));
    Type type = Type.of(F32, 2, 4);
    Samples samples =
        Net.samples(60, i -> List.of(new Dice(i).gaussian(type, i % 2 == 0 ? 1 : Double.NaN)));
    List<Ranges> shards = new ArrayList<>(List.of(Ranges.EMPTY));
    samples.forEach(one -> shards.add(Net.ranges(model, v -> v.accept(one), Net.INTERPRETER)));
    Ranges whole = Net.ranges(model, samples, Net.INTERPRETER);
    assertThat(whole.samples().leftOut()).isEqualTo(30);
    assertThat(whole.samples().leftOutNames()).hasSize(20);
    for (int seed = 0; seed < 5; seed++) {
      assertThat(new Dice(seed).shuffled(shards).stream().reduce(Ranges::merge)).contains(whole);
    }
  }

  @ParameterizedTest
  @ValueSource(doubles = {Double.NaN, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY})
  void aSampleThatIsNotFiniteIsNamedAndLeftOut(double value) throws IOException {
    Model model = net.model(net.dense("a", net.input(2, 4), 4));
    Samples samples =
        Net.samples(
            3,
            i ->
                List.of(
                    Tensor.ofDoubles(Type.of(F32, 2, 4), k -> i == 1 && k == 5 ? value : k - i)));
    assertThat(Net.ranges(model, samples, Net.INTERPRETER))
        .isEqualTo(
            new Ranges(List.of(new Range(-2, 7)), new SampleCount(2, 1, List.of("sample 1"))));
    Gate.Result result = Net.gate(model, samples, 20);
    assertThat(result.report().calibration().leftOutNames()).containsExactly("sample 1");
    assertThat(Net.leftInFloat(result)).isEmpty();
  }

  @Test
  void withoutAUsableSampleTheMessageNamesOne() {
    Model model = net.model(net.dense("a", net.input(2, 4), 4));
    Samples samples =
        Net.samples(2, i -> List.of(Tensor.ofDoubles(Type.of(F32, 2, 4), k -> Double.NaN)));
    assertThatThrownBy(() -> Net.gate(model, samples, 20))
        .hasMessageContaining("no sample is usable for calibration")
        .hasMessageContaining("sample 0");
  }

  @Test
  void samplesOfSeveralLengthsAndAScalarCalibrate() throws IOException {
    Node tokens = net.b.parameter(new Type(F32, List.of(Dim.symbol("length"), Dim.of(8))));
    Model model = net.model(net.dense("a", net.b.map(ScalarFn.MUL, tokens, net.input()), 5));
    int[] lengths = {3, 7, 0, 19};
    Samples samples =
        Net.samples(
            4,
            i ->
                List.of(
                    new Dice(i).gaussian(Type.of(F32, lengths[i], 8), 1), Tensor.scalar(F32, 2)));
    Report report = Net.gate(model, samples, 20).report();
    assertThat(report.calibration().used()).isEqualTo(4);
    assertThat(report.integerMacFraction()).isEqualTo(1);
    assertThat(report.contractions().get(0).multiplyAdds()).isEqualTo(29 * 8 * 5 / 4);
  }

  @Test
  void onlyAModelWithoutConstantWeightsIsSkipped() {
    Node x = net.input(4, 4);
    assertThat(Calibration.reasonToSkip(net.model(net.b.dot(x, x)))).isPresent();
    assertThat(Calibration.reasonToSkip(net.model(net.dense("a", x, 1)))).isEmpty();
  }
}
