package dev.fleetc.compiler.codegen.conv.exact;

import com.google.common.collect.Lists;
import com.google.common.math.LongMath;
import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.codegen.element.LoopPlan;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.codegen.matmul.Tiling;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.target.MultiplyAdd;
import dev.fleetc.compiler.target.Target;
import java.math.BigInteger;
import java.math.RoundingMode;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.function.ToIntFunction;
import java.util.stream.IntStream;

/**
 * A quantized convolution as products of 16-bit numbers, one for each point of a patch. Their rows
 * are the patches, and their depth is the channels of each segment. The depth goes in <i>slabs</i>
 * that are transformed back one by one, since the transforms' scale takes some of a sum's 32 bits.
 */
record IntegerWinogradPlan(Contraction shape, Target.Vectors unit, List<IntegerFilter> axes) {
  private static final int MOST_AXES = 3;
  private static final int MOST_TRANSFORMED_AXES = 2;

  /** The tiles of a block, which share each point's weights while those are in the first cache. */
  private static final int BLOCK_TILES = 4;

  /** The same, where each block also transforms the weights. */
  private static final int LARGE_BLOCK_TILES = 12;

  /** It must cut the cost to this share, since the cost model is rough. */
  private static final double MOST_COST = 0.8;

  /** The instructions for a transform's load, store and address, at each point. */
  private static final double MOVE_COST = 3;

  /** The cheapest plan, if it beats the plain convolution. */
  static Optional<IntegerWinogradPlan> of(Contraction shape, Target.Vectors unit) {
    // Where one instruction takes four bytes, a network gains too little to repay larger weights.
    if (unit.integerMultiplyAdd().instructions() == 1
        || shape.windows().size() > MOST_AXES
        || shape.run().value() % 2 == 1) {
      return Optional.empty();
    }
    return Lists.cartesianProduct(Lists.transform(shape.windows(), IntegerFilter::choices)).stream()
        .map(axes -> new IntegerWinogradPlan(shape, unit, axes))
        .filter(IntegerWinogradPlan::isAllowed)
        .min(Comparator.comparingDouble(IntegerWinogradPlan::cost))
        .filter(plan -> plan.cost() < MOST_COST * plan.plainCost());
  }

  int groups() {
    return (int) shape.batchSizes().get(0).value();
  }

  /** The input channels of one group. */
  int channels() {
    return (int) shape.run().value();
  }

  /** The output channels of one group. */
  int columns() {
    return (int) shape.columns().value();
  }

  /** The product of some size of each axis. */
  int all(ToIntFunction<IntegerFilter> size) {
    return axes.stream().mapToInt(size).reduce(1, Math::multiplyExact);
  }

  /** Some size of each axis. */
  List<Dim> each(ToIntFunction<IntegerFilter> size) {
    return axes.stream().map(axis -> Dim.of(size.applyAsInt(axis))).toList();
  }

  /** Each axis' part of a row-major number among all that have these sizes. */
  int[] split(int number, ToIntFunction<IntegerFilter> size) {
    int[] parts = new int[axes.size()];
    for (int i = parts.length - 1, rest = number; i >= 0; i--) {
      parts[i] = rest % size.applyAsInt(axes.get(i));
      rest /= size.applyAsInt(axes.get(i));
    }
    return parts;
  }

  int points() {
    return all(IntegerFilter::points);
  }

  int depth() {
    return all(IntegerFilter::segments) * channels();
  }

  /** The fewest equal slabs, of whole pairs, whose sums fit the bits that the scale leaves. */
  int slabs() {
    long greatest = 255L * 128 * all(IntegerFilter::taps) * Integer.lowestOneBit(scale());
    int mostPairs = (int) (Integer.MAX_VALUE / greatest / 2);
    int pairs = depth() / 2;
    return IntStream.rangeClosed((pairs + mostPairs - 1) / mostPairs, pairs)
        .filter(slabs -> pairs % slabs == 0)
        .findFirst()
        .orElseThrow();
  }

  /** The number of images, and then the number of patches along each axis of an image. */
  List<Dim> patches() {
    List<Dim> sizes = new ArrayList<>(shape.rowSizes());
    for (int i = 0; i < axes.size(); i++) {
      sizes.set(1 + i, axes.get(i).patches(sizes.get(1 + i)));
    }
    return sizes;
  }

  /** The products, as a batch by group, slab and point. */
  Tiling tiling() {
    Dim batch = Dim.of((long) groups() * slabs() * points());
    Dim run = Dim.of(depth() / slabs());
    Builder b = new Builder();
    Node inputs = b.parameter(new Type(DType.I16, List.of(batch, Dim.product(patches()), run)));
    Type weights = new Type(DType.I16, List.of(batch, run, shape.columns()));
    Node products = b.dot(inputs, b.add(new Op.Parameter(true), List.of(), weights));
    return Tiling.with(words(), new Contraction(products), unit);
  }

  /**
   * Whether the linker transforms the weights. They grow several times, so each block transforms
   * those that would then outgrow the second cache.
   */
  boolean storesTransformedWeights() {
    return (double) groups() * points() * depth() / 2 * vectors() * unit.bytes() <= unit.l2Bytes();
  }

  int blockTiles() {
    return storesTransformedWeights() ? BLOCK_TILES : LARGE_BLOCK_TILES;
  }

  /**
   * Applies a transform along each axis. Both the values and the results lie in row-major order.
   */
  List<Value> transform(
      List<Value> values,
      ToIntFunction<IntegerFilter> length,
      BiFunction<IntegerFilter, List<Value>, List<Value>> along) {
    // Each turn transforms the last axis, and makes it the first.
    for (IntegerFilter axis : Lists.reverse(axes)) {
      List<List<Value>> lines =
          Lists.partition(values, length.applyAsInt(axis)).stream()
              .map(line -> along.apply(axis, line))
              .toList();
      values =
          IntStream.range(0, lines.get(0).size())
              .boxed()
              .flatMap(i -> lines.stream().map(line -> line.get(i)))
              .toList();
    }
    return values;
  }

  /**
   * The exact sum, from a result that may have wrapped around. An odd factor has an inverse modulo
   * 2^32, and only the power of two costs bits.
   */
  Value unscaled(Code code, Value result) {
    int bits = Integer.numberOfTrailingZeros(scale());
    int inverse = BigInteger.valueOf(scale() >> bits).modInverse(BigInteger.TWO.pow(32)).intValue();
    return code.op(
        "ashr", Interpolation.times(code, result, inverse), Value.integer(Scalar.I32, bits));
  }

  private int scale() {
    return all(axis -> axis.interpolation().scale);
  }

  private MultiplyAdd words() {
    return unit.integerMultiplyAdd().forWords().orElseThrow();
  }

  private boolean isAllowed() {
    long transformed = axes.stream().filter(axis -> !axis.isPlain()).count();
    return transformed > 0
        && transformed <= MOST_TRANSFORMED_AXES
        && 128 * all(IntegerFilter::weightGrowth) <= Short.MAX_VALUE;
  }

  /** Counts the instructions for one image and group. */
  private double cost() {
    double transform =
        points() * (MOVE_COST + axes.stream().mapToDouble(a -> a.interpolation().cost).sum());
    double weightVectors = depth() / 2.0 * vectors();
    double inputVectors = Math.ceil(channels() / 2.0 / unit.lanes());
    double patch =
        weightVectors * points() * words().instructions()
            + transform * (all(IntegerFilter::segments) * (1 + inputVectors) + slabs() * vectors());
    Target.Tile tile = unit.integerTile();
    long patches = inImage(patches());
    long block = (long) blockTiles() * tile.accumulators() / tile.vectors();
    // Transforming a block's weights takes about as long as fetching stored ones would.
    long blocks = storesTransformedWeights() ? 1 : LongMath.divide(patches, block, RoundingMode.UP);
    return (double) patches * patch + (double) blocks * weightVectors * transform * 1.5;
  }

  private double plainCost() {
    MultiplyAdd bytes = unit.integerMultiplyAdd();
    double steps = (double) shape.node().depth().value() / bytes.depth();
    return (double) inImage(shape.rowSizes()) * vectors() * steps * bytes.instructions();
  }

  private int vectors() {
    return (int) shape.columns().ceilDiv(unit.lanes()).value();
  }

  private static long inImage(List<Dim> sizes) {
    return Dim.product(sizes.subList(1, sizes.size())).estimate(LoopPlan.TYPICAL_SIZE);
  }
}
