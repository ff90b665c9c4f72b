package dev.fleetc.compiler.codegen.conv;

import com.google.common.collect.Lists;
import dev.fleetc.compiler.Buffers;
import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.target.Target;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;

/**
 * A convolution as one matrix product for each group and point of Winograd's algorithm. Their rows
 * are patches of the result.
 */
record WinogradPlan(Contraction shape, List<MinimalFilter> axes) {
  /** More points than this along two axes, or any along three, round too much. */
  private static final int MOST_POINTS_IN_PLANE = 6;

  private static final int MOST_POINTS = 108;

  /** The weights grow with the points, and so does the library. */
  private static final long MOST_WEIGHTS = 16 << 20;

  /**
   * The limit is lower with dynamic sizes, where there may be too few patches to repay reading more
   * weights.
   */
  private static final long MOST_WEIGHTS_IF_DYNAMIC = 3 << 20;

  /** What one layer can hope to keep in the last cache, which other cores and layers share. */
  private static final long MOST_CACHED_BYTES = 8 << 20;

  /** The instructions to transform one vector at one point, its store and reload included. */
  private static final int TRANSFORM_COST = 9;

  /** The least speed-up that is worth larger weights and different rounding. */
  private static final double LEAST_GAIN = 4.0 / 3;

  /** Images shrink through a network, so a dynamic side is taken to be a small one. */
  private static final int TYPICAL_SIDE = 28;

  /** The cheapest plan, if it beats the plain convolution. */
  static Optional<WinogradPlan> of(Contraction shape, Target.Vectors unit) {
    if (shape.windows().isEmpty()
        || shape.knownFloats().isEmpty()
        || !shape.run().min(shape.columns()).isAtLeast(Dim.of(Math.max(8, unit.lanes())))) {
      return Optional.empty();
    }
    return Lists.cartesianProduct(Lists.transform(shape.windows(), MinimalFilter::choices)).stream()
        .map(axes -> new WinogradPlan(shape, axes))
        .filter(WinogradPlan::isAllowed)
        .min(Comparator.comparingDouble(plan -> plan.cost(unit)))
        .filter(plan -> plan.gain(unit) >= LEAST_GAIN);
  }

  /** The speed-up over the plain convolution, by the cost model. */
  double gain(Target.Vectors unit) {
    List<MinimalFilter> plain = Lists.transform(shape.windows(), w -> new MinimalFilter(w, 1));
    return new WinogradPlan(shape, plain).productCost(unit) / cost(unit);
  }

  /** The parameter that the linker transforms. */
  Node filter() {
    return shape.knownFloats().orElseThrow();
  }

  int points() {
    return axes.stream().mapToInt(MinimalFilter::points).reduce(1, Math::multiplyExact);
  }

  int groups() {
    return (int) shape.batchSizes().get(0).value();
  }

  /** The input channels of one group. */
  int channels() {
    return (int) shape.run().value();
  }

  /** The outputs of a patch along each axis. */
  List<Dim> patch() {
    return axes.stream().map(axis -> Dim.of(axis.outputs())).toList();
  }

  /** The number of images, and then the number of patches along each axis of an image. */
  List<Dim> patches() {
    List<Dim> sizes = new ArrayList<>(shape.rowSizes());
    for (int i = 0; i < axes.size(); i++) {
      sizes.set(1 + i, axes.get(i).patches(sizes.get(1 + i)));
    }
    return sizes;
  }

  /** The products of all groups at all points, as a batch. */
  Contraction products() {
    Dim points = Dim.of((long) groups() * points());
    List<Dim> inputs = List.of(points, Dim.product(patches()), shape.run());
    Builder b = new Builder();
    Node weights =
        b.add(
            new Op.Parameter(true),
            List.of(),
            new Type(DType.F32, List.of(points, shape.run(), shape.columns())));
    return new Contraction(b.dot(b.parameter(new Type(DType.F32, inputs)), weights));
  }

  /** The filter as the weights of {@link #products}, with one rounding. */
  Tensor transform(Tensor filter) {
    int taps = (int) Dim.product(shape.windowSizes()).value();
    int channels = channels();
    int columns = (int) shape.columns().value();
    double[][] shares = new double[points()][taps];
    for (int point = 0; point < shares.length; point++) {
      for (int tap = 0; tap < taps; tap++) {
        shares[point][tap] = share(point, tap);
      }
    }
    Type type = products().weights().type();
    ByteBuffer weights = Buffers.allocate(Tensor.byteCount(type)).order(ByteOrder.LITTLE_ENDIAN);
    double[][] byTap = new double[taps][columns];
    double[] sums = new double[columns];
    for (int input = 0; input < groups() * channels; input++) {
      int group = input / channels;
      int channel = input % channels;
      for (int i = 0; i < columns * taps; i++) {
        byTap[i % taps][i / taps] =
            filter.getDouble((group * columns * taps + i) * channels + channel);
      }
      for (int point = 0; point < shares.length; point++) {
        combine(shares[point], byTap, sums);
        int product = group * shares.length + point;
        weights.position(Float.BYTES * (product * channels + channel) * columns);
        for (double sum : sums) {
          weights.putFloat((float) sum);
        }
      }
    }
    return Tensor.wrap(type, weights.clear());
  }

  private static void combine(double[] shares, double[][] byTap, double[] sums) {
    Arrays.fill(sums, 0);
    for (int tap = 0; tap < shares.length; tap++) {
      double share = shares[tap];
      double[] weights = byTap[tap];
      for (int i = 0; i < sums.length; i++) {
        sums[i] += share * weights[i];
      }
    }
  }

  private double share(int point, int tap) {
    double share = 1;
    int points = 1;
    int taps = 1;
    for (MinimalFilter axis : Lists.reverse(axes)) {
      share *= axis.share(point / points % axis.points(), tap / taps % axis.window().size());
      points *= axis.points();
      taps *= axis.window().size();
    }
    return share;
  }

  private boolean isAllowed() {
    List<MinimalFilter> transformed = axes.stream().filter(axis -> !axis.isPlain()).toList();
    boolean accurate =
        transformed.size() == 1
            || (transformed.size() == 2
                && transformed.stream().allMatch(axis -> axis.points() <= MOST_POINTS_IN_PLANE));
    boolean fixed = patches().stream().skip(1).allMatch(Dim::isConstant);
    return accurate
        && allPoints() <= MOST_POINTS
        && allPoints() * groups() * channels() * (double) shape.columns().value()
            <= (fixed ? MOST_WEIGHTS : MOST_WEIGHTS_IF_DYNAMIC);
  }

  /** The cost of one group. */
  private double cost(Target.Vectors unit) {
    long vectors =
        shape.run().ceilDiv(unit.lanes()).plus(shape.columns().ceilDiv(unit.lanes())).value();
    return productCost(unit) + rows() * allPoints() * (double) vectors * TRANSFORM_COST;
  }

  /**
   * The products' cost in vector instructions, with that of fetching weights that do not stay in
   * cache.
   */
  private double productCost(Target.Vectors unit) {
    double vectors =
        allPoints() * channels() * (double) shape.columns().ceilDiv(unit.lanes()).value();
    double bytes = vectors * unit.bytes();
    double busy = rows() + (bytes > unit.l2Bytes() / 4.0 ? unit.streamedRows() : 0);
    return vectors * Math.max(busy, bytes > MOST_CACHED_BYTES ? unit.uncachedRows() : 0);
  }

  private double allPoints() {
    return axes.stream().mapToDouble(MinimalFilter::points).reduce(1, (a, b) -> a * b);
  }

  private double rows() {
    List<Dim> patches = patches();
    double rows = (double) patches.get(0).estimate(1);
    for (Dim side : patches.subList(1, patches.size())) {
      rows *= (double) Math.max(1, side.estimate(TYPICAL_SIDE));
    }
    return rows;
  }
}
