package dev.fleetc.compiler.codegen.conv;

import com.google.common.collect.Iterables;
import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.codegen.kernel.Banding;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Kernel;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.ir.weights.CompactWeights;
import dev.fleetc.compiler.target.MultiplyAdd;
import dev.fleetc.compiler.target.Target;
import java.util.Optional;

/**
 * Convolutions with one filter for each channel. Lanes run along the channels, and a tile is a few
 * neighbouring pixels of one line, which share their loads. A quantized image is read through a
 * {@link StackedLayout} where the target's instructions allow, and all else in place.
 */
public final class DepthwiseKernel implements Kernel {
  /**
   * How the packed weights lie, where the input is read in place.
   *
   * @param lines the lines of the window
   * @param taps the vectors of weights for each vector of channels
   */
  record Layout(MultiplyAdd multiplyAdd, int channels, int lines, int taps) {}

  private final Function function;
  private final Target target;
  private final Contraction shape;
  private final MultiplyAdd multiplyAdd;
  private final int channels;
  private final int taps;
  private final Optional<StackedLayout> stacked;

  private DepthwiseKernel(Function function, Contraction shape, Target target) {
    this.function = function;
    this.target = target;
    this.shape = shape;
    multiplyAdd =
        shape.isQuantized()
            ? target.vectors().integerMultiplyAdd().forAnyWeights()
            : MultiplyAdd.FLOAT;
    channels = (int) shape.node().dim(-1).value();
    taps = (int) Dim.product(shape.windowSizes()).value();
    stacked = StackedLayout.of(shape, target);
  }

  public static Optional<Kernel> of(Function function, Contraction shape, Target target) {
    boolean fits =
        !shape.windows().isEmpty()
            && (shape.hasConstantWeights()
                || (!shape.isQuantized()
                    && shape.node().dim(-1).isConstant()
                    && CompactWeights.of(shape.node()).isEmpty()))
            && shape.run().is(1)
            && shape.columns().is(1)
            && !shape.node().dim(-1).is(1);
    return fits ? Optional.of(new DepthwiseKernel(function, shape, target)) : Optional.empty();
  }

  @Override
  public String llvm(String symbol) {
    Frame frame = new Frame(function, target);
    Dim all = Dim.product(shape.rowSizes().subList(0, shape.windows().size()));
    Frame.Range lines = banding().isPresent() ? frame.share(frame.band(all)) : frame.share(all);
    stacked.ifPresentOrElse(
        layout -> new StackedLoops(frame, function, target, layout).emit(lines),
        () -> new DepthwiseLoops(frame, function, target, shape, layout()).emit(lines));
    return frame.finish(symbol);
  }

  @Override
  public Dim scratchBytes() {
    return stacked
        .map(StackedLayout::scratchBytes)
        .orElse(shape.hasConstantWeights() ? Dim.ZERO : packedType().bytes());
  }

  @Override
  public Optional<Banding> banding() {
    return shape.hasConstantWeights() ? Banding.of(function, target) : Optional.empty();
  }

  @Override
  public Dim work() {
    return shape.node().multiplyAdds().times(2).floorDiv(target.vectors().lanes());
  }

  /** Packs the filter by vector of channels and then by tap, with 32 bits for each lane. */
  @Override
  public Tensor pack(int parameter, Tensor weight) {
    if (!function.body().parameters().get(parameter).equals(shape.weights())) {
      return weight;
    }
    if (stacked.isPresent()) {
      return stacked.get().pack(weight);
    }
    int lanes = target.vectors().lanes();
    return Tensor.ofBits(
        packedType(),
        i -> {
          int channel = i / (taps * lanes) * lanes + i % lanes;
          return channel < channels
              ? multiplyAdd.laneWeight(weight.bits(channel * taps + i / lanes % taps))
              : 0;
        });
  }

  private Type packedType() {
    int lanes = target.vectors().lanes();
    return Type.of(shape.node().dtype(), (channels + lanes - 1) / lanes, taps, lanes);
  }

  private Layout layout() {
    int lines = taps / Iterables.getLast(shape.windows()).size();
    return new Layout(multiplyAdd, channels, lines, taps);
  }

  @Override
  public String path() {
    return "depthwise";
  }
}
