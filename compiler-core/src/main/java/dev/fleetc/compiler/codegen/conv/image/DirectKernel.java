package dev.fleetc.compiler.codegen.conv.image;

import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.codegen.kernel.Banding;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Kernel;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.ir.weights.FirstLayers;
import dev.fleetc.compiler.target.Target;
import java.util.Optional;

/**
 * Convolutions of an image with few channels, as a network's first layer is. Each input is read on
 * its own and repeated in all lanes, so the image may lie in any order, and is neither transposed
 * nor padded first.
 */
public record DirectKernel(Function function, Target target, Contraction shape) implements Kernel {
  public static Optional<Kernel> of(Function function, Contraction shape, Target target) {
    return FirstLayers.matches(shape.node())
        ? Optional.of(new DirectKernel(function, target, shape))
        : Optional.empty();
  }

  @Override
  public String llvm(String symbol) {
    Frame frame = new Frame(function, target);
    Dim all = shape.node().dim(0).times(shape.node().dim(1));
    new DirectLoops(frame, function, shape, lanes())
        .emit(banding().isPresent() ? frame.share(frame.band(all)) : frame.share(all));
    return frame.finish(symbol);
  }

  @Override
  public Optional<Banding> banding() {
    return Banding.of(function, target);
  }

  @Override
  public Dim work() {
    return Dim.product(shape.rowSizes()).times(shape.node().depth()).times(vectors());
  }

  /** Packs the filter by vector of columns, by tap and by channel. */
  @Override
  public Tensor pack(int parameter, Tensor weight) {
    if (!function.body().parameters().get(parameter).equals(shape.knownFloats().orElseThrow())) {
      return weight;
    }
    int lanes = lanes();
    int depth = (int) shape.node().depth().value();
    long columns = shape.columns().value();
    return Tensor.ofDoubles(
        Type.of(DType.F32, vectors(), depth, lanes),
        i -> {
          int column = i / (depth * lanes) * lanes + i % lanes;
          return column < columns ? weight.getDouble(column * depth + i / lanes % depth) : 0;
        });
  }

  private long vectors() {
    return shape.columns().ceilDiv(lanes()).value();
  }

  /** Half a register serves where it holds all the columns, since its loads may be cheaper. */
  private int lanes() {
    int whole = target.vectors().lanes();
    return Dim.of(whole / 2).isAtLeast(shape.columns()) ? whole / 2 : whole;
  }

  @Override
  public String path() {
    return "direct";
  }
}
