package dev.fleetc.io.stablehlo;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.fleetc.compiler.interpret.Interpreter;
import dev.fleetc.compiler.ir.DType;
import dev.fleetc.compiler.ir.Tensor;
import dev.fleetc.compiler.ir.Type;
import java.io.IOException;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What PyTorch's exporters write and JAX does not. */
class PyTorchFormsTest {
  @Test
  void weightsComeFromResourcesAndConstantsFromArith() throws IOException {
    List<Tensor> found =
        run("resources.mlir", Tensor.ofDoubles(Type.of(DType.F32, 1, 2), i -> i + 3));
    assertThat(Fixtures.values(found.get(0)))
        .containsExactly(3 * 1 + 4 * 2 + 7, 3 * -0.5 + 4 * 4 + 7);
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 5})
  void sizesAreComputedInOtherDialects(int rows) throws IOException {
    List<Tensor> found =
        run(
            "sizes.mlir",
            Tensor.ofDoubles(Type.of(DType.F32, rows, 4), i -> i),
            Tensor.ofDoubles(Type.of(DType.F32, 4), i -> 100 * i));
    assertThat(found.get(0).type()).isEqualTo(Type.of(DType.F32, Math.min(2 * rows, 3), 2));
    assertThat(Fixtures.values(found.get(0)))
        .containsExactly(
            IntStream.range(0, found.get(0).count()).mapToDouble(i -> i + 100 * (i % 4)).toArray());
  }

  @Test
  void aLayerNormWrittenAsBatchNormSurvivesALargeMean() {
    String module =
        """
        !x = tensor<1x2x2xf32>
        !v = tensor<2xf32>
        func.func @main(%x: !x) -> tuple<!x, !v> {
          %one = stablehlo.constant dense<1.0> : !v
          %zero = stablehlo.constant dense<0.0> : !v
          %y, %mean, %variance = "stablehlo.batch_norm_training"(%x, %one, %zero)
              {epsilon = 0.0 : f32, feature_index = 1 : i64} : (!x, !v, !v) -> (!x, !v, !v)
          %both = stablehlo.tuple %y, %variance : tuple<!x, !v>
          return %both : tuple<!x, !v>
        }
        """;
    double[] values = {1e7 - 3, 1e7 + 3, 5, 1};
    List<Tensor> found =
        Interpreter.run(
            Fixtures.load(module).main().graph(),
            List.of(Tensor.ofDoubles(Type.of(DType.F32, 1, 2, 2), i -> values[i])));
    assertThat(Fixtures.values(found.get(0)))
        .containsExactly(new double[] {-1, 1, 1, -1}, within(1e-6));
    assertThat(Fixtures.values(found.get(1))).containsExactly(9, 4);
  }

  private static List<Tensor> run(String name, Tensor... inputs) throws IOException {
    return Interpreter.run(Fixtures.load(Fixtures.text(name)).main().graph(), List.of(inputs));
  }
}
