package dev.fleetc.build.samples;

import static org.assertj.core.api.Assertions.assertThat;

import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.quantize.sample.Samples;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;

class RecentSamplesTest {
  private final RecentSamples recent = new RecentSamples(1 << 20);
  private final List<Long> decoded = new ArrayList<>();

  @Test
  void aSecondPassReadsOnlyWhatTheFirstDidNot() throws IOException {
    assertThat(values(samples("a", 0, 16).shard(0, 2))).containsExactly(0L, 1L);
    assertThat(values(samples("a", 0, 16))).containsExactly(0L, 1L, 2L, 3L);
    assertThat(decoded).containsExactly(0L, 1L, 2L, 3L);
  }

  @Test
  void anotherSetHasItsOwnSamples() throws IOException {
    assertThat(values(samples("a", 0, 16))).containsExactly(0L, 1L, 2L, 3L);
    assertThat(values(samples("b", 10, 16))).containsExactly(10L, 11L, 12L, 13L);
  }

  @Test
  void aSetThatIsTooLargeIsStreamedAndPushesNoOtherOut() throws IOException {
    for (int pass = 0; pass < 2; pass++) {
      assertThat(values(samples("small", 0, 16))).hasSize(4);
      assertThat(values(samples("large", 10, 100_000))).hasSize(4);
    }
    assertThat(decoded).containsExactly(0L, 1L, 2L, 3L, 10L, 11L, 12L, 13L, 10L, 11L, 12L, 13L);
  }

  /** Four samples, each full of its number plus the offset. */
  private Samples samples(String name, long offset, int elements) {
    return recent.of(
        name,
        4,
        (first, end, visitor) -> {
          for (long index = first; index < end; index++) {
            long value = offset + index;
            decoded.add(value);
            Tensor input = Tensor.ofLongs(Type.of(DType.I32, elements), i -> value);
            visitor.accept(new Samples.Sample(index, name, List.of(input), Optional.empty()));
          }
        });
  }

  private static List<Long> values(Samples samples) throws IOException {
    List<Long> values = new ArrayList<>();
    samples.forEach(sample -> values.add(sample.inputs().get(0).getLong(0)));
    return values;
  }
}
