package dev.fleetc.compiler.codegen.conv.exact;

import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Indices;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Shape;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.codegen.matmul.Panel;
import dev.fleetc.compiler.codegen.matmul.PanelPacking;
import dev.fleetc.compiler.codegen.matmul.Prefetcher;
import dev.fleetc.compiler.codegen.matmul.Tiling;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import java.nio.ByteOrder;
import java.util.List;
import java.util.function.IntBinaryOperator;
import java.util.stream.IntStream;

/**
 * The weights at each point of an {@link IntegerWinogradPlan}, as the register tile reads them. The
 * library holds them so, or holds the plain bytes, of which a task transforms a panel's slab at a
 * time.
 */
record PointWeights(IntegerWinogradPlan plan, Tiling tiling) {
  interface Addresses {
    Value at(Dim point);
  }

  Tensor pack(Tensor filter, ByteOrder order) {
    return plan.storesTransformedWeights()
        ? PanelPacking.pack(tiling, transformed(filter), order)
        : inSteps(filter);
  }

  /** Of scratch memory, from one point's weights to the next one's. */
  long pointBytes() {
    return plan.storesTransformedWeights()
        ? 0
        : Prefetcher.oddLines(steps() * tiling.vectors() * tiling.unit().bytes());
  }

  /** Makes one slab of a panel ready, and gives the address of each point's weights. */
  Addresses prepare(Frame frame, Panel panel, Dim slab, Value scratch) {
    Value stored = frame.tensor(plan.shape().weights());
    Dim product = panel.batch().times(plan.slabs()).plus(slab);
    if (plan.storesTransformedWeights()) {
      Dim first = product.times(plan.points());
      return point ->
          frame.address(
              stored, Scalar.I8, tiling.panelStart(first.plus(point), panel.firstColumn()));
    }
    Dim firstVector = panel.firstColumn().floorDiv(tiling.lanes());
    long sourceBytes = 2L * tiling.lanes() * plan.all(IntegerFilter::taps);
    frame.loop(
        Dim.of(steps()),
        step ->
            frame.loop(
                Dim.of(panel.vectors()),
                v -> {
                  Dim number =
                      Indices.flatten(
                          List.of(product, firstVector.plus(v), step),
                          Dim.list((long) plan.groups() * plan.slabs(), vectors(), steps()));
                  Dim place = step.times(panel.vectors()).plus(v).times(tiling.unit().bytes());
                  transform(
                      frame.code(),
                      frame.address(stored, Scalar.I8, number.times(sourceBytes)),
                      frame.address(scratch, Scalar.I8, place));
                }));
    return point -> frame.address(scratch, Scalar.I8, point.times(pointBytes()));
  }

  /** Transforms one vector of one step. */
  private void transform(Code code, Value source, Value target) {
    Shape bytes = Scalar.I8.lanes(2 * tiling.lanes());
    int taps = plan.all(IntegerFilter::taps);
    Prefetcher.ahead(code, source, taps * bytes.lanes());
    List<Value> plain =
        IntStream.range(0, taps)
            .mapToObj(tap -> code.address(source, Scalar.I8, (long) tap * bytes.lanes()))
            .map(address -> code.cast("sext", code.load(bytes, address), Scalar.I16))
            .toList();
    List<Value> points =
        plan.transform(
            plain,
            IntegerFilter::taps,
            (axis, line) -> axis.interpolation().transformWeights(code, line));
    for (int point = 0; point < points.size(); point++) {
      code.store(points.get(point), code.address(target, Scalar.I8, point * pointBytes()));
    }
  }

  /** By group, slab, point, depth and column. */
  private Tensor transformed(Tensor filter) {
    int points = plan.points();
    int taps = plan.all(IntegerFilter::taps);
    int[][] shares = new int[points][taps];
    for (int i = 0; i < points * taps; i++) {
      shares[i / taps][i % taps] = share(i / taps, i % taps);
    }
    int slabs = plan.slabs();
    int run = plan.depth() / slabs;
    int columns = plan.columns();
    IntBinaryOperator weights = byDepthAndTap(filter);
    return Tensor.ofLongs(
        tiling.shape().weights().type(),
        i -> {
          int point = i / columns / run % points;
          int product = i / columns / run / points;
          int column = product / slabs * columns + i % columns;
          int k = product % slabs * run + i / columns % run;
          long sum = 0;
          for (int tap = 0; tap < taps; tap++) {
            sum += (long) shares[point][tap] * weights.applyAsInt(column, k * taps + tap);
          }
          return sum;
        });
  }

  /** By group, slab, vector of columns, step, tap of a segment, and place in a step's vector. */
  private Tensor inSteps(Tensor filter) {
    int taps = plan.all(IntegerFilter::taps);
    int lanes = tiling.lanes();
    int[] places = new int[2 * lanes];
    for (int i = 0; i < places.length; i++) {
      places[tiling.multiplyAdd().position(i / 2, i % 2, lanes)] = i;
    }
    int slabs = plan.slabs();
    int steps = (int) steps();
    int vectors = (int) vectors();
    int columns = plan.columns();
    IntBinaryOperator weights = byDepthAndTap(filter);
    return Tensor.ofLongs(
        Type.of(DType.I8, plan.groups(), slabs, vectors, steps, taps, places.length),
        i -> {
          int place = places[i % places.length];
          int step = i / places.length / taps;
          int product = step / steps / vectors;
          int column = step / steps % vectors * lanes + place / 2;
          int k = (product % slabs * steps + step % steps) * 2 + place % 2;
          return column < columns
              ? weights.applyAsInt(
                  product / slabs * columns + column, k * taps + i / places.length % taps)
              : 0;
        });
  }

  /** Gives an output channel's weights by segment, input channel, and tap of the segment. */
  private IntBinaryOperator byDepthAndTap(Tensor filter) {
    int taps = plan.all(IntegerFilter::taps);
    int channels = plan.channels();
    int[] offsets = new int[plan.depth() * taps];
    for (int i = 0; i < offsets.length; i++) {
      int tap = windowTap(i / taps / channels, i % taps);
      offsets[i] = tap < 0 ? -1 : tap * channels + i / taps % channels;
    }
    int depth = (int) plan.shape().node().depth().value();
    return (column, i) -> offsets[i] < 0 ? 0 : (int) filter.bits(column * depth + offsets[i]);
  }

  /** The number in the whole window of a segment's tap, or -1 past the window's end. */
  private int windowTap(int segment, int tap) {
    int[] segments = plan.split(segment, IntegerFilter::segments);
    int[] taps = plan.split(tap, IntegerFilter::taps);
    int number = 0;
    for (int i = 0; i < taps.length; i++) {
      IntegerFilter axis = plan.axes().get(i);
      int along = segments[i] * axis.taps() + taps[i];
      if (along >= axis.window().size()) {
        return -1;
      }
      number = number * axis.window().size() + along;
    }
    return number;
  }

  private int share(int point, int tap) {
    int[] points = plan.split(point, IntegerFilter::points);
    int[] taps = plan.split(tap, IntegerFilter::taps);
    return IntStream.range(0, taps.length)
        .map(i -> plan.axes().get(i).share(points[i], taps[i]))
        .reduce(1, Math::multiplyExact);
  }

  /** Of one slab. */
  private long steps() {
    return tiling.run().value() / 2;
  }

  private long vectors() {
    return plan.shape().columns().ceilDiv(tiling.lanes()).value();
  }
}
