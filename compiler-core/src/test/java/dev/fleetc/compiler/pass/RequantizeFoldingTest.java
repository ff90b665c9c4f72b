package dev.fleetc.compiler.pass;

import static org.assertj.core.api.Assertions.assertThat;

import dev.fleetc.compiler.interpret.Interpreter;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.ScalarFn;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.ir.weights.IntegerLayers;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RequantizeFoldingTest {
  private static final Type SUMS = Type.of(DType.I32, 500, 4);

  private final Builder b = new Builder();
  private final Random random = new Random(1);

  @ParameterizedTest
  @CsvSource({
    "U8, 0, 0, 6, 1",
    "I8, -128, 0, 6, 1",
    "U8, 1, 0, 6, 2",
    "I8, 0, 0, 6, 2",
    "U8, 0, 1.5, 6, 2",
    "U8, 100, -1, 1, 2",
    "U8, 0, 0, Infinity, 1",
    "I16, 0, -Infinity, -2, 2",
    "U8, 100, 2, 1, 2"
  })
  void oneMultiplicationGivesTheSameSteps(
      DType type, int zeroPoint, double least, double most, int clampsLeft) {
    Node real = clamp(real(0.0013, 0.00021, 0.37, 1e-6), least, most);
    Graph graph = b.build(List.of(quantize(real, type, zeroPoint, 42.3, 17.1, 30.7, 61.9)));

    Graph folded = Passes.placeQuantization(graph);

    assertThat(folded.nodes()).noneMatch(node -> node.is(ScalarFn.MUL));
    assertThat(folded.nodes())
        .filteredOn(node -> node.is(ScalarFn.AT_LEAST) || node.is(ScalarFn.AT_MOST))
        .hasSize(clampsLeft);
    assertSameResults(folded, graph);
  }

  @Test
  void scalesWhoseProductLeavesTheFloatsKeepTheirClamps() {
    Node real = clamp(real(1e-44, 1e38, 1e-30, 1e38), 1, 5);
    Graph graph = b.build(List.of(quantize(real, DType.U8, 3, 20, 20, 1e-30, 1e38)));

    Graph folded = Passes.placeQuantization(graph);

    assertThat(folded.nodes()).noneMatch(node -> node.is(ScalarFn.MUL));
    assertSameResults(folded, graph);
  }

  @Test
  void aNegativeScaleDoesNotCrossAClamp() {
    Node real = clamp(real(0.001, -0.001, 0.001, 0.001), 0, 6);
    Graph graph = b.build(List.of(quantize(real, DType.U8, 0, 40)));

    assertSameResults(Passes.placeQuantization(graph), graph);
  }

  @Test
  void valuesThatAreNeededAsFloatsAreScaledOnce() {
    Node real = clamp(real(0.001), 0, 6);
    Graph graph = b.build(List.of(quantize(real, DType.U8, 0, 40), real));

    Graph placed = Passes.placeQuantization(graph);

    assertThat(placed.results().get(0).operand(0)).isSameAs(placed.results().get(1));
  }

  private Node real(double... scales) {
    return IntegerLayers.dequantize(b, b.parameter(SUMS), perChannel(scales));
  }

  private Node clamp(Node x, double least, double most) {
    return b.map(ScalarFn.AT_MOST, b.map(ScalarFn.AT_LEAST, x, least), most);
  }

  private Node quantize(Node x, DType type, int zeroPoint, double... multipliers) {
    return b.map(ScalarFn.QUANTIZE, x, perChannel(multipliers), b.scalar(type, zeroPoint));
  }

  private Node perChannel(double... values) {
    return b.constant(Tensor.ofDoubles(Type.of(DType.F32, values.length), i -> values[i]));
  }

  /** On sums of every magnitude, none of which these scales bring to a tie. */
  private void assertSameResults(Graph actual, Graph expected) {
    List<Tensor> sums = List.of(Tensor.ofLongs(SUMS, i -> random.nextInt() >> random.nextInt(32)));
    assertThat(Interpreter.run(actual, sums)).isEqualTo(Interpreter.run(expected, sums));
  }
}
