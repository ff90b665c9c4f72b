package dev.fleetc.compiler.quantize.gate;

import com.google.common.primitives.Booleans;
import dev.fleetc.compiler.ir.CompositeKind;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.ScalarFn;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;

/**
 * Measures one numeric output, whole and in its parts, against the original's. It keeps the mean of
 * each place in the output, and no example.
 */
final class NoiseMeter {
  /** Masks put -10,000 or less among values that are far smaller. */
  private static final double MASK = -5000;

  private static final double MOST_BESIDE_MASK = 500;
  private static final double MASK_TOLERANCE = 0.01;

  /** Nearer to 0 and to 1 than these, an f32 no longer tells the logit. */
  private static final double LEAST_SCORE = 1e-30;

  private static final double GREATEST_SCORE = 1 - 1e-5;

  private static final int MAX_STEPS = 12;

  /** For each element of one call's output, its part's signal or 0, and the place of its mean. */
  @SuppressWarnings("ArrayRecordComponent")
  private record Layout(Type type, Map<String, Dim> sizes, int[] signals, int[] places) {}

  private final Node output;
  private final OutputParts parts;
  private final Noise.Scale scale;
  private final boolean batched;
  private final boolean splitsByPart;
  private final double[] sums;
  private final long[] counts;
  private Layout last;

  /**
   * Logits are judged only for saturated scores. Once no signal can be, they are not worth taking.
   */
  private boolean moot;

  NoiseMeter(Node output, OutputParts parts, Noise.Scale scale, boolean batched) {
    this.output = output;
    this.parts = parts;
    this.scale = scale;
    this.batched = batched;
    int places =
        IntStream.range(0, output.rank())
            .filter(this::tellsPlace)
            .map(axis -> (int) output.dim(axis).value())
            .reduce(1, Math::multiplyExact);
    // Parts that lie along an axis without places would otherwise share their means.
    splitsByPart =
        IntStream.range(0, output.rank())
            .anyMatch(axis -> !tellsPlace(axis) && !output.dim(axis).is(1));
    sums = new double[splitsByPart ? Math.multiplyExact(places, signals()) : places];
    counts = new long[sums.length];
  }

  /** Whether some of the node's values come from a sigmoid or a softmax. */
  static boolean holdsScores(Node node) {
    return holdsScores(node, MAX_STEPS);
  }

  /** How many signals it measures: the whole, and then each part. */
  int signals() {
    return 1 + parts.sources().size();
  }

  /** Takes the original's values into the means. */
  void learn(Tensor reference, Map<String, Dim> sizes) {
    double[] original = reference.toDoubles();
    Layout layout = layout(reference.type(), sizes);
    if (!isMoot(original, layout.signals)) {
      learn(scaled(original), layout.places);
    }
  }

  /**
   * What adds a variant's result for one call to its signals.
   *
   * @param learnt whether the means hold this call already; afterwards they do
   */
  BiConsumer<Tensor, List<Noise>> expect(Tensor reference, Map<String, Dim> sizes, boolean learnt) {
    double[] original = reference.toDoubles();
    int[] signal = layout(reference.type(), sizes).signals;
    if (isMoot(original, signal)) {
      return (found, noise) -> noise.forEach(own -> own.saw(0, true, false));
    }
    double[] expected = scaled(original);
    int[] places = layout(reference.type(), sizes).places;
    int rows = batched ? (int) reference.type().dim(0).value() : 1;
    int width = expected.length / Math.max(1, rows);
    double[][] variation = new double[rows][signals()];
    double[][] power = new double[rows][signals()];
    double[] values = new double[signals()];
    boolean[] unsaturated = new boolean[signals()];
    boolean[] high = new boolean[signals()];
    for (int i = 0; i < expected.length; i++) {
      if (Double.isFinite(expected[i])) {
        add(variation[i / width], signal[i], variation(expected[i], places[i], learnt));
        add(values, signal[i], 1);
        add(power[i / width], signal[i], expected[i] * expected[i]);
      }
      double score = original[i];
      if (isUnsaturated(score)) {
        unsaturated[0] = true;
        unsaturated[signal[i]] = true;
      } else if (score >= Noise.SATURATED) {
        high[0] = true;
        high[signal[i]] = true;
      }
    }
    if (!learnt) {
      learn(expected, places);
    }
    boolean decides = scale == Noise.Scale.SCORE && width <= Noise.SHORT_OUTPUT;
    return (found, noise) -> {
      double[] error = new double[signals()];
      double[] given = Arrays.copyOf(found.toDoubles(), expected.length);
      for (int row = 0; row < rows; row++) {
        Arrays.fill(error, 0);
        for (int i = row * width; i < (row + 1) * width; i++) {
          double off =
              Double.isFinite(expected[i])
                  ? scaled(given[i]) - expected[i]
                  : offMask(original[i], given[i]);
          add(error, signal[i], off * off);
        }
        for (int s = 0; s < error.length; s++) {
          noise.get(s).add(error[s], variation[row][s], power[row][s]);
        }
      }
      double[] asLogits = new double[signals()];
      for (int i = 0; decides && i < given.length; i++) {
        double off = logit(given[i]) - logit(original[i]);
        add(asLogits, signal[i], isScore(original[i]) && isScore(given[i]) ? off * off : 0);
      }
      for (int s = 0; s < error.length; s++) {
        noise.get(s).addLogitError(asLogits[s]);
        noise.get(s).saw((long) values[s], unsaturated[s], high[s]);
      }
    };
  }

  /** How much an error in each of the output's elements counts in a signal. */
  double[] slopes(Tensor reference, Map<String, Dim> sizes, int wanted) {
    double[] slopes = scaled(reference.toDoubles());
    int[] signal = layout(reference.type(), sizes).signals;
    Arrays.setAll(
        slopes,
        i ->
            Double.isFinite(slopes[i]) && (wanted == 0 || signal[i] == wanted)
                ? slope(reference.getDouble(i))
                : 0);
    return slopes;
  }

  private static boolean holdsScores(Node node, int steps) {
    if (node.is(ScalarFn.LOGISTIC)
        || (node.op() instanceof Op.Composite named && named.kind() == CompositeKind.SOFTMAX)) {
      return true;
    }
    boolean moves = node.isView() || node.is(ScalarFn.CONVERT) || node.op() instanceof Op.Concat;
    return steps > 0
        && moves
        && node.operands().stream().distinct().anyMatch(x -> holdsScores(x, steps - 1));
  }

  private boolean isMoot(double[] original, int[] signal) {
    if (scale == Noise.Scale.LOGIT && !moot) {
      boolean[] unsaturated = new boolean[signals()];
      for (int i = 0; i < original.length; i++) {
        if (isUnsaturated(original[i])) {
          unsaturated[0] = true;
          unsaturated[signal[i]] = true;
        }
      }
      moot = !Booleans.contains(unsaturated, false);
    }
    return moot;
  }

  private static boolean isUnsaturated(double score) {
    return score < 0 || score > 1 || Math.min(score, 1 - score) >= Noise.SATURATED;
  }

  private static void add(double[] totals, int signal, double value) {
    totals[0] += value;
    if (signal > 0) {
      totals[signal] += value;
    }
  }

  /**
   * A masked entry has no signal, and no error for as long as it stays masked. Nor has an infinity.
   */
  private static double offMask(double mask, double found) {
    return Double.isInfinite(mask) || Math.abs(found / mask - 1) <= MASK_TOLERANCE
        ? 0
        : found - mask;
  }

  /** An unbiased estimate of the variance of a place, from one of its values. */
  private double variation(double value, int place, boolean learnt) {
    double count = (double) counts[place];
    if (count < (learnt ? 2 : 1)) {
      return 0;
    }
    double deviation = value - sums[place] / count;
    return deviation * deviation * count / (learnt ? count - 1 : count + 1);
  }

  private void learn(double[] values, int[] places) {
    for (int i = 0; i < values.length; i++) {
      if (Double.isFinite(values[i])) {
        sums[places[i]] += values[i];
        counts[places[i]]++;
      }
    }
  }

  /** On this meter's scale, with minus infinity for masked entries. */
  private double[] scaled(double[] original) {
    boolean someUnmasked = false;
    boolean someLarge = false;
    for (double value : original) {
      someUnmasked |= value > MASK;
      someLarge |= value > MASK && Math.abs(value) >= MOST_BESIDE_MASK;
    }
    boolean masks = someUnmasked && !someLarge;
    double[] values = new double[original.length];
    for (int i = 0; i < values.length; i++) {
      values[i] = masks && original[i] <= MASK ? Double.NEGATIVE_INFINITY : scaled(original[i]);
    }
    return values;
  }

  private double scaled(double value) {
    return scale == Noise.Scale.LOGIT ? logit(value) : value;
  }

  /** Whether the value tells its logit. */
  private static boolean isScore(double value) {
    return value >= LEAST_SCORE && value <= GREATEST_SCORE;
  }

  private static double logit(double value) {
    double score = Math.min(GREATEST_SCORE, Math.max(LEAST_SCORE, value));
    return StrictMath.log(score / (1 - score));
  }

  /** The derivative of {@link #scaled}. */
  private double slope(double value) {
    if (scale != Noise.Scale.LOGIT) {
      return 1;
    }
    return isScore(value) ? 1 / (value * (1 - value)) : 0;
  }

  /** Positions along the batch, and along axes whose size varies, share a mean. */
  private boolean tellsPlace(int axis) {
    return output.dim(axis).isConstant() && !(batched && axis == 0);
  }

  private Layout layout(Type type, Map<String, Dim> sizes) {
    if (last == null || !last.type.equals(type) || !last.sizes.equals(sizes)) {
      int[] places = places(type);
      int[] signal = new int[places.length];
      parts.of(sizes, type).ifPresent(numbers -> numbers.bytes().asIntBuffer().get(signal));
      if (splitsByPart) {
        Arrays.setAll(places, i -> places[i] * signals() + signal[i]);
      }
      last = new Layout(type, sizes, signal, places);
    }
    return last;
  }

  private int[] places(Type type) {
    int[] places = {0};
    for (int axis = 0; axis < type.rank(); axis++) {
      int size = (int) type.dim(axis).value();
      boolean tells = tellsPlace(axis);
      int[] inner = new int[places.length * size];
      for (int outer = 0; outer < places.length; outer++) {
        for (int i = 0; i < size; i++) {
          inner[outer * size + i] = tells ? places[outer] * size + i : places[outer];
        }
      }
      places = inner;
    }
    return places;
  }
}
