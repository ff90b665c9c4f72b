package dev.fleetc.build.compile;

import static org.assertj.core.api.Assertions.assertThat;

import dev.fleetc.compiler.quantize.analysis.Method;
import dev.fleetc.compiler.quantize.gate.Report;
import dev.fleetc.compiler.target.Targets;
import java.util.List;
import org.junit.jupiter.api.Test;

class CallsTest {
  @Test
  void roundedAttentionIsIntegerOnlyWhereTheTargetSumsItSo() {
    List<Report.Row> rows =
        List.of(
            row(Method.DYNAMIC, 400, 0.1f),
            row(Method.WEIGHTS8, 100, 0.1f),
            row(Method.FLOAT, 200, 0),
            // The two products of an attention.
            row(Method.DYNAMIC, 150, 0),
            row(Method.DYNAMIC, 150, 0));
    Report report =
        new Report(
            20, 0, 0.5, 0.7, null, null, List.of(), null, List.of(), rows, List.of(), null, null);

    assertThat(Calls.integerShare(report, Targets.ARM64_DOTPROD)).isEqualTo(0.7);
    assertThat(Calls.integerShare(report, Targets.ARM64)).isEqualTo(0.4);
    assertThat(Calls.integerShare(report, Targets.RISCV64)).isEqualTo(0.4);
  }

  private static Report.Row row(Method method, long multiplyAdds, float weightScale) {
    return new Report.Row(
        "f",
        "",
        method.toString(),
        "",
        false,
        multiplyAdds,
        0,
        0,
        0,
        weightScale,
        weightScale,
        null,
        null);
  }
}
