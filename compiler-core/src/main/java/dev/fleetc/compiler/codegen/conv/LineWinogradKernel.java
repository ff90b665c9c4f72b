package dev.fleetc.compiler.codegen.conv;

import com.google.common.collect.Lists;
import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.codegen.element.Element;
import dev.fleetc.compiler.codegen.element.LoopPlan;
import dev.fleetc.compiler.codegen.element.Lowering;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Kernel;
import dev.fleetc.compiler.codegen.matmul.PanelPacking;
import dev.fleetc.compiler.codegen.matmul.Tiling;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.Window;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.target.Target;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;

/**
 * Winograd's algorithm down the lines alone, for float layers with few channels or columns, or with
 * wide windows. A line is transformed as one run of floats, which fills the vectors whatever the
 * number of channels. Each point is then a convolution along one line.
 */
public record LineWinogradKernel(
    Function function, Target target, Contraction shape, MinimalFilter down, Tiling tiling)
    implements Kernel {
  /** The instructions to transform one vector at one point, its store and reload included. */
  private static final int TRANSFORM_COST = 4;

  /** The least speed-up that is worth larger weights and different rounding. */
  private static final double LEAST_GAIN = 4.0 / 3;

  /** Narrower filters are often made by hand, to count or to find edges, and should stay exact. */
  private static final int LEAST_CHANNELS = 8;

  /** Shorter lines do not fill the register tiles. */
  private static final int LEAST_WIDTH = 12;

  public static Optional<Kernel> of(Function function, Contraction shape, Target target) {
    if (shape.windows().size() != 2
        || !shape.batchSizes().get(0).is(1)
        || shape.knownFloats().isEmpty()
        || !shape.run().min(shape.columns()).isAtLeast(Dim.of(LEAST_CHANNELS))
        || shape.node().dim(2).bounds().max() < LEAST_WIDTH
        || !hasDenseLines(shape)) {
      return Optional.empty();
    }
    List<LineWinogradKernel> kernels =
        MinimalFilter.choices(shape.windows().get(0)).stream()
            .map(
                down ->
                    new LineWinogradKernel(
                        function, target, shape, down, tiling(shape, down, target)))
            .toList();
    double plain = kernels.get(0).productCost();
    double leastGain = Math.max(LEAST_GAIN, gainOfPatches(shape, target.vectors()));
    return kernels.stream()
        .filter(kernel -> kernel.weightBytes().value() <= target.vectors().l2Bytes())
        .min(Comparator.comparingDouble(LineWinogradKernel::cost))
        .filter(kernel -> kernel.cost() * leastGain <= plain)
        .map(Kernel.class::cast);
  }

  /** The speed-up of a {@link WinogradKernel}, which is no rival with one vector of columns. */
  private static double gainOfPatches(Contraction shape, Target.Vectors unit) {
    return WinogradPlan.of(shape, unit)
        .filter(plan -> shape.columns().value() > Math.max(LEAST_CHANNELS, unit.lanes()))
        .map(plan -> plan.gain(unit))
        .orElse(1.0);
  }

  private static boolean hasDenseLines(Contraction shape) {
    Lowering lowering = new Lowering();
    List<Element.Axis> axes = shape.input().dims().stream().map(lowering::axis).toList();
    return lowering.at(shape.input(), Lists.transform(axes, Element.Axis::index)).form()
            instanceof Element.Load load
        && load.offset().slope(axes.get(2).symbol()).equals(Optional.of(shape.run()))
        && load.offset().slope(axes.get(3).symbol()).equals(Optional.of(Dim.ONE));
  }

  /** The products of one line at all points. Without dilation a line of the window is one run. */
  private static Tiling tiling(Contraction shape, MinimalFilter down, Target target) {
    Window across = shape.windows().get(1);
    Dim points = Dim.of(down.points());
    Dim depth = shape.run().times(across.size());
    Builder b = new Builder();
    Node inputs = b.parameter(new Type(DType.F32, List.of(points, shape.node().dim(2), depth)));
    Type weights = new Type(DType.F32, List.of(points, depth, shape.columns()));
    Contraction products =
        new Contraction(b.dot(inputs, b.add(new Op.Parameter(true), List.of(), weights)));
    int taps = across.dilation() == 1 ? 1 : across.size();
    return Tiling.of(products, target, taps, depth.floorDiv(taps), /* dense= */ true);
  }

  /** For one column of pixels, in vector instructions. */
  private double cost() {
    double inputs = (double) shape.run().value() * shape.windows().get(1).stride() / tiling.lanes();
    double sums = (double) shape.columns().ceilDiv(tiling.lanes()).value();
    return productCost() + transformedLines() * (inputs + sums) * TRANSFORM_COST;
  }

  private double productCost() {
    return transformedLines() * tiling.cost();
  }

  private double transformedLines() {
    Dim patches = down.patches(shape.node().dim(1));
    return (double) Math.max(1, patches.estimate(LoopPlan.TYPICAL_SIZE)) * down.points();
  }

  @Override
  public String llvm(String symbol) {
    Frame frame = new Frame(function, target);
    new LineWinogradLoops(frame, this, plainSums()).emit();
    return frame.finish(symbol);
  }

  @Override
  public Dim scratchBytes() {
    return Dim.of(Float.BYTES * LineWinogradLoops.Scratch.of(this).end());
  }

  @Override
  public Dim work() {
    return tiling.work().times(shape.node().dim(0)).times(down.patches(shape.node().dim(1)));
  }

  @Override
  public Tensor pack(int parameter, Tensor weight) {
    if (!function.body().parameters().get(parameter).equals(shape.knownFloats().orElseThrow())) {
      return weight;
    }
    WinogradPlan plan =
        new WinogradPlan(shape, List.of(down, new MinimalFilter(shape.windows().get(1), 1)));
    Tensor transformed = plan.transform(weight).reshape(tiling.shape().weights().type());
    return plainSums()
        .append(
            PanelPacking.pack(tiling, transformed, target.byteOrder()), weight, target.byteOrder());
  }

  private PlainSums plainSums() {
    return new PlainSums(shape, tiling.lanes(), weightBytes());
  }

  /** The bytes of the transformed weights at all points. */
  private Dim weightBytes() {
    return tiling.panelStart(Dim.of(down.points()), Dim.ZERO);
  }

  @Override
  public String path() {
    return "winograd";
  }
}
