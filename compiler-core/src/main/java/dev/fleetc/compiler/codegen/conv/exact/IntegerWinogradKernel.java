package dev.fleetc.compiler.codegen.conv.exact;

import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.codegen.element.LoopPlan;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Kernel;
import dev.fleetc.compiler.codegen.matmul.InputRows;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.target.MultiplyAdd;
import dev.fleetc.compiler.target.Target;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Quantized 3 × 3 convolutions by Winograd's algorithm, for targets whose exact products take
 * numbers of 16 bits. An {@link IntegerFilter} along each axis keeps the sums exact.
 */
public record IntegerWinogradKernel(
    Function function, Contraction shape, Target target, IntegerFilter filter) implements Kernel {
  /** The tiles of a block, which share each point's weights while those are in the first cache. */
  private static final int BLOCK_TILES = 4;

  /** It must cut the cost to this share, since the cost model is rough and the weights grow. */
  private static final double MOST_COST = 0.8;

  public static Optional<Kernel> of(Function function, Contraction shape, Target target) {
    MultiplyAdd fastest = target.vectors().integerMultiplyAdd();
    boolean fits =
        shape.isQuantized()
            && shape.hasConstantWeights()
            && fastest.forAnyWeights().parts() == 2
            && shape.windows().size() == 2
            && shape.windows().stream()
                .allMatch(w -> w.size() == 3 && w.stride() == 1 && w.dilation() == 1)
            && shape.batchSizes().get(0).is(1)
            && shape.run().value() % 2 == 0
            && InputRows.of(shape).isPresent();
    // The cost of the larger patch is known only for x86-64.
    return Stream.of(IntegerFilter.values())
        .filter(filter -> fits && (filter == IntegerFilter.TWO || fastest.saturates()))
        .map(filter -> new IntegerWinogradKernel(function, shape, target, filter))
        .filter(IntegerWinogradKernel::pays)
        .min(Comparator.comparingDouble(IntegerWinogradKernel::cost))
        .map(Kernel.class::cast);
  }

  /** The weights must stay in the cache from block to block. */
  private boolean pays() {
    long pixels = shape.node().dim(1).times(shape.node().dim(2)).estimate(LoopPlan.TYPICAL_SIZE);
    int step = target.vectors().integerMultiplyAdd().saturates() ? 3 : 4;
    double direct =
        9.0 * (double) pixels * columns() / target.vectors().lanes() * channels() / 4 * step;
    return channels() <= filter.mostChannels()
        && tiles() >= BLOCK_TILES
        && packedType().bytes().value() <= target.vectors().l2Bytes()
        && cost() < MOST_COST * direct;
  }

  /** Counts one image's instructions. */
  private double cost() {
    double patch =
        (double) panels() * tileVectors() * (filter.points() * channels() + filter.cost)
            + filter.cost * (1 + channels() / 2.0 / target.vectors().lanes());
    return (double) tiles() * tileRows() * patch;
  }

  private long tiles() {
    return Dim.product(patches().subList(1, 3)).ceilDiv(tileRows()).estimate(LoopPlan.TYPICAL_SIZE);
  }

  MultiplyAdd multiplyAdd() {
    return target.vectors().integerMultiplyAdd().forAnyWeights();
  }

  int channels() {
    return (int) shape.run().value();
  }

  int columns() {
    return (int) shape.columns().value();
  }

  /** The numbers of images, and of patches down and across. */
  List<Dim> patches() {
    List<Dim> sizes = shape.rowSizes();
    return List.of(
        sizes.get(0), sizes.get(1).ceilDiv(filter.outputs), sizes.get(2).ceilDiv(filter.outputs));
  }

  int tileVectors() {
    return target.vectors().integerTile().vectors();
  }

  int tileRows() {
    Target.Tile tile = target.vectors().integerTile();
    return Math.min(tile.rows(), tile.accumulators() / tile.vectors());
  }

  int blockPatches() {
    return BLOCK_TILES * tileRows();
  }

  int panelColumns() {
    return tileVectors() * target.vectors().lanes();
  }

  int panels() {
    return (columns() + panelColumns() - 1) / panelColumns();
  }

  /** By panel, point, pair of channels, column and channel of the pair. */
  private Type packedType() {
    return Type.of(DType.I16, panels(), filter.points(), channels() / 2, panelColumns(), 2);
  }

  @Override
  public Tensor pack(int parameter, Tensor weight) {
    if (!function.body().parameters().get(parameter).equals(shape.weights())) {
      return weight;
    }
    int width = panelColumns();
    int channels = channels();
    int columns = columns();
    return Tensor.ofLongs(
        packedType(),
        i -> {
          int channel = i / (2 * width) % (channels / 2) * 2 + i % 2;
          int point = i / (width * channels) % filter.points();
          int column = i / (width * channels * filter.points()) * width + i / 2 % width;
          long sum = 0;
          for (int tap = 0; tap < 9 && column < columns; tap++) {
            sum +=
                weight.bits((column * 9 + tap) * channels + channel)
                    * filter.share(point / filter.side(), tap / 3)
                    * filter.share(point % filter.side(), tap % 3);
          }
          return sum;
        });
  }

  @Override
  public String llvm(String symbol) {
    Frame frame = new Frame(function, target);
    new IntegerWinogradLoops(frame, this).emit();
    return frame.finish(symbol);
  }

  @Override
  public Dim scratchBytes() {
    return Dim.of(IntegerWinogradLoops.Scratch.of(this).end());
  }

  @Override
  public Dim work() {
    return Dim.product(patches()).times(packedType().bytes()).floorDiv(target.vectors().bytes());
  }

  @Override
  public String path() {
    return "winograd";
  }

  @Override
  public boolean isSlow() {
    return false;
  }
}
