package dev.fleetc.io.onnx;

import static dev.fleetc.compiler.ErrorCode.INVALID_SETTINGS;
import static dev.fleetc.compiler.ir.DType.F32;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.base.Splitter;
import dev.fleetc.compiler.ir.Dim;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.Signature;
import dev.fleetc.compiler.ir.Tensor;
import dev.fleetc.compiler.ir.Type;
import dev.fleetc.io.importer.Overrides;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class GraphImportTest extends OnnxTest {
  private static final String TWO_INPUTS =
      "a: f32[n=2,3]; b: i32[n=2,m=3]; c = Cast(b) to=7; d = Cast(c) to=1; e = Relu(a); y = Add(d, e)";

  private static Overrides inputs(String name, Dim... sizes) {
    return new Overrides(Map.of(name, List.of(sizes)), List.of());
  }

  @Test
  void unnamedSizesGetNamesOfTheirOwn() throws IOException {
    assertThat(types(load("x: f32[=2,?=3,?=4,x_dim0=5]; y = Relu(x)").graph().parameters()))
        .containsExactly("f32[x_dim0_, x_dim1, x_dim2, x_dim0]");
  }

  @Test
  void aSettingHoldsForAllSizesOfTheName() throws IOException {
    Signature pinned = load(OnnxModel.of(TWO_INPUTS), inputs("a", Dim.of(8), Dim.symbol("k")));
    assertThat(types(pinned.graph().parameters())).containsExactly("f32[8, k]", "i32[8, m]");
  }

  @Test
  void cutsAtAnInnerTensorOfItsInferredType() throws IOException {
    Signature cut = load(OnnxModel.of(TWO_INPUTS), inputs("c", Dim.symbol("n"), Dim.of(3)));
    assertThat(cut.inputs()).containsExactly("a", "c");
    assertThat(types(cut.graph().parameters())).containsExactly("f32[n, 3]", "i64[n, 3]");
  }

  @Test
  void cutsAwayWhatIsUnsupported() throws IOException {
    OnnxModel model = OnnxModel.of("x: f32[9]; a = Bernoulli(x); b = Relu(a); y = Multinomial(b)");
    Signature cut = load(model, new Overrides(Map.of("a", Dim.list(4)), List.of("b")));
    assertThat(cut.inputs()).containsExactly("a");
    assertThat(cut.outputs()).containsExactly("b");
    assertThat(types(cut.graph().results())).containsExactly("f32[4]");
  }

  @Test
  void aCutReplacesOneOfANodesOutputs() throws IOException {
    OnnxModel model = OnnxModel.of("x: f32(1, 2); p, q = Split(x, [1,1]); y = Sub(p, q)");
    model.samples().put("q", Tensor.ofDoubles(Type.of(F32, 1), i -> 10));
    assertThat(run(load(model, inputs("q", Dim.ONE)), model)).containsExactly(-9);
  }

  @Test
  void anInputWithAnInitializerIsAConstantUnlessItIsSet() throws IOException {
    OnnxModel model = OnnxModel.of("x: f32(1, 2); w: f32(5, 5); w = f32(3, 4); y = Add(x, w)");
    assertThat(run(load(model, Overrides.NONE), model)).containsExactly(4, 6);
    assertThat(run(load(model, inputs("w", Dim.of(2))), model)).containsExactly(6, 7);
  }

  @Test
  void refusesSettingsThatDoNotFit() {
    byte[] bytes = OnnxModel.of(TWO_INPUTS).bytes();
    assertRefused(
        bytes, inputs("z", Dim.ONE), INVALID_SETTINGS, "`inputs`: the model has no tensor 'z'");
    assertRefused(bytes, inputs("a", Dim.ONE), INVALID_SETTINGS, "sizes [1], but it is f32[n, 3]");
    assertRefused(bytes, new Overrides(Map.of(), List.of("z")), INVALID_SETTINGS, "`outputs`: the");
    Overrides idle = new Overrides(Map.of("c", Dim.list(2, 3)), List.of("e"));
    assertRefused(bytes, idle, INVALID_SETTINGS, "no output depends on 'c'");
  }

  @Test
  void doesNotTrustDeclaredOutputs() throws IOException {
    OnnxModel model = OnnxModel.of("x: f32[n=2]; y = Concat(x, x) axis=0");
    model.graph().getOutputBuilder(0).setType(model.graph().getInput(0).getType());
    assertThat(types(load(model, Overrides.NONE).graph().results())).containsExactly("f32[2*n]");
  }

  @Test
  void importsADeepGraphInReverseOrder() throws IOException {
    StringBuilder text = new StringBuilder("x: f32[n=2]; y = ConstantOfShape(s20000)");
    for (int i = 20_000; i > 0; i--) {
      text.append("; s%d = Add(s%d, [1])".formatted(i, i - 1));
    }
    Signature deep = load(text + "; s0 = Shape(x); return y");
    assertThat(types(deep.graph().results())).containsExactly("f32[n + 20000]");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          f32[n, h]             | y = Slice(x, [0,0], [2147483647,9223372036854775807])
          f32[n, h]             | y = Slice(x, [-1], [-9223372036854775808], [1], [-1])
          f32[n, max(0, h - 1)] | a = Slice(x, [1], [2147483647], [1]); y = Slice(x, [0], [-1], [1]); z = Sub(a, y)
          f32[n, 2*h]           | y = Resize(x, _, [1.0, 2.0])
          f32[n, h]             | s = Shape(x); t = Slice(s, [0], [1]); u = Concat(t, [-1]) axis=0; y = Reshape(x, u)
          """)
  void sizesStayPlain(String type, String nodes) throws IOException {
    Graph graph = load("x: f32[n=2,h=3]; " + nodes).graph();
    assertThat(types(graph.results())).containsExactly(type);
    assertThat(graph.constraints()).isEmpty();
  }

  @Test
  void aScatterOutOfRangeFailsTheCall() throws IOException {
    String text = "x: f32[3]; i: i64(3); y = ScatterElements(x, i, f32[1])";
    Signature signature = load(text);
    assertThatThrownBy(() -> run(signature, OnnxModel.of(text)))
        .hasMessageContaining("index 3 is outside");
  }

  @Test
  void sharedWeightsAreNotRepeatedForABatch() throws IOException {
    Graph graph = load("x: f32[n=2,m=3,4]; y = MatMul(x, f32[4,5])").graph();
    assertThat(graph.results().get(0).operand(1).op()).isInstanceOf(Op.Constant.class);
  }

  /** ONNX Runtime is no judge of these: the values follow from the specification. */
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          3 1 2 3 1 2 3 1 2 3 1 | x: f32(1, 2, 3); y = Pad(x, [4,4]) mode=wrap
          1 2 3 2 1 2 3 2 1 2 3 | x: f32(1, 2, 3); y = Pad(x, [4,4]) mode=reflect
          7 7 7 7               | x: f32(7); y = Pad(x, [1,2]) mode=reflect
          0 2 5 7               | x: u8(0, 7); y = Resize(x, _, [2.0]) mode=linear
          1                     | x: f32(1, NaN, 5); y = ArgMax(x)
          2 0 1 3               | x: f32(-0.0, 0, NaN, -1); v, i = TopK(x, [4]); return i
          """)
  void followsTheSpecification(String expected, String text) throws IOException {
    assertThat(run(load(text), OnnxModel.of(text)))
        .containsExactly(
            Splitter.on(' ').splitToStream(expected).mapToDouble(Double::parseDouble).toArray());
  }
}
