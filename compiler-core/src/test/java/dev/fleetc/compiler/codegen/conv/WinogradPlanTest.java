package dev.fleetc.compiler.codegen.conv;

import static dev.fleetc.compiler.ir.tensor.DType.F32;
import static org.assertj.core.api.Assertions.assertThat;

import dev.fleetc.compiler.codegen.Kernels;
import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.Window;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.target.Targets;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class WinogradPlanTest {
  @ParameterizedTest
  @CsvSource({"7, 512, 24", "28, 512, 36", "7, 128, 36"})
  void fewPatchesOfWeightsThatFitNoCacheHaveFewerPoints(int side, int channels, int points) {
    Builder b = new Builder();
    Node image = b.parameter(Type.of(F32, 1, side, side, channels));
    Node filter = b.add(new Op.Parameter(true), List.of(), Type.of(F32, channels, 3, 3, channels));
    Window window = new Window(3, 1, 1, Dim.of(1));
    Node layer =
        b.convolution(
            image, filter, List.of(window, window), 1, List.of(Dim.of(side), Dim.of(side)));
    assertThat(WinogradPlan.of(new Contraction(layer), Targets.X86_64_V3.vectors()))
        .map(WinogradPlan::points)
        .hasValue(points);
  }

  @ParameterizedTest
  @CsvSource({
    "3, 1, 32, 64, WinogradKernel",
    "3, 1, 32, 8, LineWinogradKernel",
    "3, 2, 16, 32, LineWinogradKernel",
    "5, 3, 8, 32, LineWinogradKernel",
    "5, 1, 32, 32, LineWinogradKernel",
    "7, 1, 32, 32, LineWinogradKernel",
    "5, 1, 128, 128, WinogradKernel"
  })
  void linesAreTransformedWhereThatCostsLessThanPatches(
      int size, int strideAlong, int channels, int columns, String kernel) {
    Builder b = new Builder();
    Node image = b.parameter(Type.of(F32, 1, 48, 48L * strideAlong, channels));
    Node filter =
        b.add(new Op.Parameter(true), List.of(), Type.of(F32, columns, size, size, channels));
    Dim padding = Dim.of(size / 2);
    List<Window> windows =
        List.of(new Window(size, 1, 1, padding), new Window(size, strideAlong, 1, padding));
    Node layer = b.convolution(image, filter, windows, 1, List.of(Dim.of(48), Dim.of(48)));
    Function function = new Function(b.build(List.of(layer)));
    assertThat(Kernels.of(function, Targets.X86_64_V3).getClass().getSimpleName())
        .isEqualTo(kernel);
  }
}
