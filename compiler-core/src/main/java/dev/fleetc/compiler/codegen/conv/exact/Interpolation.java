package dev.fleetc.compiler.codegen.conv.exact;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Iterables;
import com.google.common.math.IntMath;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Value;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/**
 * The points of Winograd's algorithm, with its three transforms scaled to integers. The points are
 * 0, 1, -1, 2, -2, as many of those as there are, and then infinity. A polynomial's values there
 * serve any number of taps, and the fewer the taps, the more the outputs.
 */
enum Interpolation {
  /** The plain product. */
  ONE_POINT(/* scale= */ 1, /* gain= */ 1, /* cost= */ 0, /* factors...= */ 1) {
    @Override
    List<Value> transformInputs(Code code, List<Value> x) {
      return x;
    }
  },

  FOUR_POINTS(/* scale= */ 2, /* gain= */ 2, /* cost= */ 1, /* factors...= */ 2, 1, 1, 2) {
    @Override
    List<Value> transformInputs(Code code, List<Value> x) {
      return List.of(
          code.op("sub", x.get(0), x.get(2)),
          code.op("add", x.get(1), x.get(2)),
          code.op("sub", x.get(2), x.get(1)),
          code.op("sub", x.get(3), x.get(1)));
    }
  },

  /** An input grows ten times at most, so along two axes bytes still fit 16 bits. */
  SIX_POINTS(
      /* scale= */ 24, /* gain= */ -6, /* cost= */ 2.4, /* factors...= */ 6, -4, -4, 1, 1, 6) {
    @Override
    List<Value> transformInputs(Code code, List<Value> x) {
      Value even = code.op("sub", x.get(4), x.get(2));
      Value odd = code.op("sub", x.get(3), x.get(1));
      Value unitEven = code.op("sub", x.get(4), times(code, x.get(2), 4));
      Value unitOdd = code.op("sub", x.get(3), times(code, x.get(1), 4));
      return List.of(
          code.op("add", times(code, code.op("sub", x.get(0), x.get(2)), 4), even),
          code.op("add", unitEven, unitOdd),
          code.op("sub", unitEven, unitOdd),
          code.op("add", even, times(code, odd, 2)),
          code.op("sub", even, times(code, odd, 2)),
          code.op("sub", code.op("sub", x.get(5), x.get(3)), times(code, odd, 4)));
    }
  };

  /** How many times too large the results are. */
  final int scale;

  /** What the {@link #unitPoint} makes of inputs that are all 1. The others make 0 of them. */
  final int gain;

  /** About how many instructions a transform takes for each point. */
  final double cost;

  /**
   * What the weights are multiplied by at each point. Where the last is less than the scale, to fit
   * 16 bits, that point's sum takes the rest.
   */
  private final ImmutableList<Integer> factors;

  Interpolation(int scale, int gain, double cost, Integer... factors) {
    this.scale = scale;
    this.gain = gain;
    this.cost = cost;
    this.factors = ImmutableList.copyOf(factors);
  }

  int points() {
    return factors.size();
  }

  int unitPoint() {
    return Math.min(1, points() - 1);
  }

  /** How much of one of so many taps' weights goes into the weight at a point. */
  int share(int point, int tap, int taps) {
    int power = IntMath.pow(value(point), tap);
    return factors.get(point) * (point < points() - 1 ? power : tap == taps - 1 ? 1 : 0);
  }

  abstract List<Value> transformInputs(Code code, List<Value> inputs);

  /** The sums of {@link #share}s. Opposite points share their even and odd parts. */
  List<Value> transformWeights(Code code, List<Value> weights) {
    List<Value> values = new ArrayList<>(List.of(times(code, weights.get(0), factors.get(0))));
    for (int point = 1; point < points() - 1; point += 2) {
      Value even = everySecond(code, weights, 0, value(point));
      Value odd = everySecond(code, weights, 1, value(point));
      values.add(times(code, code.op("add", even, odd), factors.get(point)));
      values.add(times(code, code.op("sub", even, odd), factors.get(point + 1)));
    }
    values.add(times(code, Iterables.getLast(weights), Iterables.getLast(factors)));
    return values.subList(0, points());
  }

  List<Value> transformSums(Code code, List<Value> sums, int outputs) {
    if (outputs == 1) {
      return sums;
    }
    List<Value> results = new ArrayList<>();
    for (int i = 0; i < outputs; i++) {
      List<Value> terms = new ArrayList<>(sums.subList(0, i == 0 ? 1 : 0));
      for (int point = 1; point < points() - 1; point += 2) {
        Value both = code.op(i % 2 == 0 ? "add" : "sub", sums.get(point), sums.get(point + 1));
        terms.add(times(code, both, IntMath.pow(value(point), i)));
      }
      if (i == outputs - 1) {
        terms.add(times(code, Iterables.getLast(sums), scale / Iterables.getLast(factors)));
      }
      results.add(sum(code, terms));
    }
    return results;
  }

  private static int value(int point) {
    return (point + 1) / 2 * (point % 2 == 1 ? 1 : -1);
  }

  /** Every second term of the polynomial's value at x, from {@code first} on. */
  private static Value everySecond(Code code, List<Value> coefficients, int first, int x) {
    return sum(
        code,
        IntStream.iterate(first, i -> i < coefficients.size(), i -> i + 2)
            .mapToObj(i -> times(code, coefficients.get(i), IntMath.pow(x, i)))
            .toList());
  }

  private static Value sum(Code code, List<Value> terms) {
    return terms.stream().reduce((a, b) -> code.op("add", a, b)).orElseThrow();
  }

  static Value times(Code code, Value x, int factor) {
    return factor == 1 ? x : code.op("mul", x, Value.integer(x.scalar(), factor));
  }
}
