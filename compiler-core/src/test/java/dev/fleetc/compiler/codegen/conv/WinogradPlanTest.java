package dev.fleetc.compiler.codegen.conv;

import static dev.fleetc.compiler.ir.tensor.DType.F32;
import static org.assertj.core.api.Assertions.assertThat;

import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.ir.Builder;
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
}
