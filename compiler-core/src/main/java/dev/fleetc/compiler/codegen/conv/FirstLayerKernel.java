package dev.fleetc.compiler.codegen.conv;

import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.codegen.kernel.Banding;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Kernel;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.target.ByteTriples;
import dev.fleetc.compiler.target.Target;
import java.util.Optional;
import java.util.stream.IntStream;

/**
 * Quantized convolutions of an image with few channels, on x86 without VNNI. A line of the window
 * is a short <i>run</i> of bytes, which {@link ByteTriples} multiply exactly, and with no step half
 * empty.
 */
public record FirstLayerKernel(Function function, Contraction shape, Target target)
    implements Kernel {
  /** The pixels of a line whose inputs are copied at once. */
  static final int CHUNK_PIXELS = 128;

  /** Seven pixels of three channels. A longer run wastes little of its steps of four bytes. */
  private static final int LONGEST_RUN = 21;

  /** A shorter line would not repay its copy. */
  private static final int LEAST_PIXELS = 8;

  /** A longer stride would have more bytes copied than read. */
  private static final int LONGEST_STRIDE = 4;

  public static Optional<Kernel> of(Function function, Contraction shape, Target target) {
    FirstLayerKernel kernel = new FirstLayerKernel(function, shape, target);
    boolean fits =
        shape.isQuantized()
            && target.vectors().integerMultiplyAdd().saturates()
            && shape.windows().size() == 2
            && shape.hasConstantWeights()
            && shape.input().op() instanceof Op.Parameter
            && !shape.isPadded()
            && shape.batchSizes().get(0).is(1)
            && shape.windows().get(1).dilation() == 1
            && shape.windows().get(1).size() > 1
            && shape.windows().get(1).stride() <= LONGEST_STRIDE
            && shape.node().dim(2).bounds().max() >= LEAST_PIXELS
            && kernel.run() % 3 == 0
            && kernel.run() <= LONGEST_RUN;
    return fits ? Optional.of(kernel) : Optional.empty();
  }

  long run() {
    return shape.run().value() * shape.windows().get(1).size();
  }

  /** The bytes from one pixel's run to the next one's. */
  long pixelBytes() {
    return shape.run().value() * shape.windows().get(1).stride();
  }

  /** The bytes from one triple that some pixel reads to the next. */
  int spacing() {
    return pixelBytes() % 3 == 0 ? 3 : 1;
  }

  /** How many triples so many pixels read of a line. */
  Dim triples(Dim pixels) {
    return pixels.plus(-1).times(pixelBytes() / spacing()).plus((run() - 3) / spacing() + 1);
  }

  /** The lanes of scratch memory for each line of the window. */
  long lineLanes() {
    return triples(Dim.of(CHUNK_PIXELS)).value();
  }

  /** The vectors of one vector of columns: each triple's two factors, and then the negated sum. */
  int steps() {
    return (int) shape.node().depth().value() / 3 * 2 + 1;
  }

  @Override
  public String llvm(String symbol) {
    Frame frame = new Frame(function, target);
    Dim all = shape.node().dim(0).times(shape.node().dim(1));
    new FirstLayerLoops(frame, this)
        .emit(banding().isPresent() ? frame.share(frame.band(all)) : frame.share(all));
    return frame.finish(symbol);
  }

  @Override
  public Dim scratchBytes() {
    return Dim.of(Integer.BYTES * lineLanes() * shape.windows().get(0).size());
  }

  @Override
  public Optional<Banding> banding() {
    return Banding.of(function, target);
  }

  @Override
  public Dim work() {
    return shape.node().multiplyAdds().floorDiv(3L * target.vectors().lanes());
  }

  @Override
  public Tensor pack(int parameter, Tensor weight) {
    if (!function.body().parameters().get(parameter).equals(shape.weights())) {
      return weight;
    }
    int lanes = target.vectors().lanes();
    int columns = (int) shape.columns().value();
    int steps = steps();
    return Tensor.ofBits(
        Type.of(DType.I32, (columns + lanes - 1) / lanes, steps, lanes),
        i -> {
          int column = i / (steps * lanes) * lanes + i % lanes;
          return column < columns ? lane(weight, column, i / lanes % steps) : 0;
        });
  }

  private long lane(Tensor filter, int column, int step) {
    int depth = (int) shape.node().depth().value();
    if (step == steps() - 1) {
      return -IntStream.range(0, depth).mapToLong(k -> filter.bits(column * depth + k)).sum();
    }
    return ByteTriples.of(filter, column * depth + step / 2 * 3, 1).part(step % 2);
  }

  @Override
  public String path() {
    return "triples";
  }
}
