package dev.fleetc.compiler.codegen.conv;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Iterables;
import dev.fleetc.compiler.codegen.kernel.PatchAxis;
import dev.fleetc.compiler.codegen.math.Real;
import dev.fleetc.compiler.ir.Window;
import dev.fleetc.compiler.ir.size.Dim;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * Winograd's minimal filtering algorithm F(m, r) along one axis of a window: m outputs from one
 * product at each of m + r - 1 interpolation points. The points are 0, pairs of opposite numbers,
 * and infinity, in that order.
 */
record MinimalFilter(Window window, int outputs) implements PatchAxis {
  /**
   * The positive point of each pair, by the number of points. Each is exact in binary, and near the
   * choice that rounds least.
   */
  private static final Map<Integer, List<Double>> PAIRS =
      ImmutableMap.of(4, List.of(1.0), 6, List.of(0.625, 1.5), 8, List.of(0.5, 1.0, 2.0));

  /** The algorithms that the window allows, the plain sum first. */
  static List<MinimalFilter> choices(Window window) {
    boolean dense = window.size() > 1 && window.stride() == 1;
    return Stream.concat(
            Stream.of(1),
            PAIRS.keySet().stream()
                .map(points -> points + 1 - window.size())
                .filter(n -> dense && n > 1))
        .map(outputs -> new MinimalFilter(window, outputs))
        .toList();
  }

  int points() {
    return outputs + window.size() - 1;
  }

  /** The position on the input's axis of a patch's input number {@code input}. */
  Dim position(Dim patch, int input) {
    return window.position(firstOutput(patch), Dim.of(input));
  }

  /**
   * An element of the filter transform G: how much of a tap's weight goes into the weight at a
   * point.
   */
  double share(int point, int tap) {
    if (isPlain() || point == points() - 1) {
      return tap == (isPlain() ? point : window.size() - 1) ? 1 : 0;
    }
    double product = 1;
    for (int other = 0; other < points() - 1; other++) {
      product *= other == point ? 1 : value(point) - value(other);
    }
    return StrictMath.pow(value(point), tap) / product;
  }

  /**
   * The input transform: from a patch's inputs to its values at the points. Opposite points share
   * their even and odd parts.
   */
  List<Real> transformInputs(List<Real> inputs) {
    if (isPlain()) {
      return inputs;
    }
    List<Real> values = new ArrayList<>(List.of(everySecond(inputs, 0, pairs())));
    for (double pair : pairs()) {
      List<Double> others = pairs().stream().filter(other -> other != pair).toList();
      Real even = everySecond(inputs, 2, others);
      Real odd = everySecond(inputs, 1, others);
      values.add(addTimes(even, odd, pair));
      values.add(addTimes(even, odd, -pair));
    }
    values.add(everySecond(inputs, 1, pairs()));
    return values;
  }

  /** The output transform: from the sums at the points to a patch's outputs. */
  List<Real> transformSums(List<Real> sums) {
    if (isPlain()) {
      return List.of(sums.stream().reduce(Real::plus).orElseThrow());
    }
    List<Real> results = new ArrayList<>();
    for (int i = 0; i < outputs; i++) {
      Real total = i == 0 ? sums.get(0) : i == outputs - 1 ? Iterables.getLast(sums) : null;
      for (int point = 1; point < points() - 1; point += 2) {
        Real both = addTimes(sums.get(point), sums.get(point + 1), i % 2 == 0 ? 1 : -1);
        double power = StrictMath.pow(value(point), i);
        total = total == null ? both.times(power) : addTimes(total, both, power);
      }
      results.add(total);
    }
    return results;
  }

  /**
   * The dot product of every second input, from {@code first} on, with the coefficients of the
   * polynomial whose roots are the squares of the pairs.
   */
  private static Real everySecond(List<Real> inputs, int first, List<Double> pairs) {
    double[] coefficients = new double[pairs.size() + 1];
    coefficients[0] = 1;
    for (double pair : pairs) {
      for (int k = pairs.size(); k >= 0; k--) {
        coefficients[k] = (k == 0 ? 0 : coefficients[k - 1]) - pair * pair * coefficients[k];
      }
    }
    Real total = inputs.get(first + 2 * pairs.size());
    for (int k = 0; k < pairs.size(); k++) {
      total = addTimes(total, inputs.get(first + 2 * k), coefficients[k]);
    }
    return total;
  }

  private static Real addTimes(Real total, Real x, double factor) {
    return factor == 1 ? total.plus(x) : factor == -1 ? total.minus(x) : x.timesPlus(factor, total);
  }

  private double value(int point) {
    return point == 0 ? 0 : pairs().get((point - 1) / 2) * (point % 2 == 1 ? 1 : -1);
  }

  private List<Double> pairs() {
    return PAIRS.get(points());
  }
}
