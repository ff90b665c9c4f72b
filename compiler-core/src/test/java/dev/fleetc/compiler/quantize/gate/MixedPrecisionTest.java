package dev.fleetc.compiler.quantize.gate;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Maps;
import dev.fleetc.compiler.quantize.analysis.Choices;
import dev.fleetc.compiler.quantize.analysis.Method;
import dev.fleetc.compiler.quantize.analysis.Policy;
import dev.fleetc.compiler.quantize.sample.Evidence;
import dev.fleetc.compiler.quantize.sample.SampleCount;
import dev.fleetc.compiler.quantize.sensitivity.Option;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;

/** The gate is 20 dB, so the layers' noise may add up to 0.01. */
class MixedPrecisionTest {
  private final List<Survey.Entry> entries = new ArrayList<>();
  private final Map<Option, double[]> noise = new HashMap<>();
  private final Map<Integer, Method> allInt8 = new TreeMap<>();

  @Test
  void aStepThatALaterOneMakesNeedlessIsTakenBack() {
    layer(1, 0.005);
    layer(100, 0.02);
    quietLayers(6);
    assertThat(inFloat(search().next(allInt8, measured(0.025)))).containsExactly(1);
  }

  @Test
  void afterAMissTheAimLiesPastTheGateByAsMuch() {
    for (int i = 0; i < 20; i++) {
      layer(1, 0.001);
    }
    quietLayers(20);
    MixedPrecision search = search();
    Map<Integer, Method> first = search.next(allInt8, measured(0.019));
    assertThat(inFloat(first)).hasSize(10);
    // Ten layers were to give 0.0095. At 0.0133 the aim is 0.01 / 1.4, which five of them meet.
    assertThat(inFloat(search.next(first, measured(0.0133)))).hasSize(15);
  }

  private void quietLayers(int count) {
    for (int i = 0; i < count; i++) {
      layer(1, 1e-9);
    }
  }

  private void layer(double work, double ratio) {
    Choices.Choice choice =
        new Choices.Choice(
            List.of(Method.STATIC, Method.FLOAT), "", Policy.Granularity.PER_CHANNEL, 0);
    allInt8.put(entries.size(), Method.STATIC);
    noise.put(new Option(entries.size(), Method.STATIC), new double[] {ratio});
    entries.add(new Survey.Entry("layer", work, 1, Optional.of(choice)));
  }

  private MixedPrecision search() {
    Survey.Unmatched none = new Survey.Unmatched(List.of(), List.of());
    double work = entries.stream().mapToDouble(Survey.Entry::work).sum();
    return new MixedPrecision(
        new Survey(entries, work, false, Evidence.MADE_UP, List.of(), SampleCount.NONE, none, none),
        noise,
        Net.INT8);
  }

  /** Made-up inputs have no margin, so the bound is the ratio itself. */
  private static Evaluation measured(double ratio) {
    Noise signal = Noise.of(Noise.Scale.PLAIN, true, false);
    signal.add(ratio, 1, 1);
    return new Evaluation(List.of(signal), List.of(), new Top1(), List.of(), SampleCount.NONE);
  }

  private static Set<Integer> inFloat(Map<Integer, Method> plan) {
    return Maps.filterValues(plan, method -> method == Method.FLOAT).keySet();
  }
}
