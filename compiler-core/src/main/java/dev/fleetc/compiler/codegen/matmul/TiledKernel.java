package dev.fleetc.compiler.codegen.matmul;

import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.codegen.kernel.Banding;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Kernel;
import dev.fleetc.compiler.codegen.kernel.SharedInput;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.target.Target;
import java.util.List;
import java.util.Optional;

/** Matrix products and convolutions, by register tiles over packed panels of weights. */
public final class TiledKernel implements Kernel {
  private final Function function;
  private final Target target;
  private final InputRows inputs;
  private final Tiling tiling;

  private TiledKernel(Function function, Target target, Contraction shape, InputRows inputs) {
    this.function = function;
    this.target = target;
    this.inputs = inputs;
    this.tiling = Tiling.of(shape, target, inputs.taps(), inputs.run(), inputs.stride().is(1));
  }

  public static Optional<TiledKernel> of(Function function, Contraction shape, Target target) {
    return InputRows.withPatches(shape)
        .map(inputs -> new TiledKernel(function, target, shape, inputs));
  }

  @Override
  public String llvm(String symbol) {
    Frame frame = new Frame(function, target);
    emit(frame);
    return frame.finish(symbol);
  }

  public Tiling tiling() {
    return tiling;
  }

  /** Emits the whole product into a kernel under construction. */
  public void emit(Frame frame) {
    RowBlocks.Rows range =
        banding().isPresent() ? RowBlocks.Rows.band(frame, tiling) : RowBlocks.Rows.all(tiling);
    new TiledLoops(frame, function, tiling, inputs, range).emit();
  }

  @Override
  public Dim scratchBytes() {
    return TiledLoops.Scratch.of(tiling, inputs).end();
  }

  /** Weights that do not stay in the cache would be fetched again for each band. */
  @Override
  public Optional<Banding> banding() {
    return tiling.hasSmallWeights() ? Banding.of(function, target) : Optional.empty();
  }

  @Override
  public Optional<SharedInput> sharedInput() {
    return RowBlocks.sharing(
        function, tiling.shape().input(), tiling, tiling.blockRows(), List.of());
  }

  @Override
  public Dim work() {
    return tiling.work();
  }

  @Override
  public Tensor pack(int parameter, Tensor weight) {
    return pack(parameter, weight, /* smallInputs= */ false);
  }

  @Override
  public Tensor pack(int parameter, Tensor weight, List<Node> operands) {
    return pack(parameter, weight, tiling.shape().isQuantized() && hasLowZeroPoint(operands));
  }

  private boolean hasLowZeroPoint(List<Node> operands) {
    int zeroPoint = function.body().parameters().indexOf(tiling.shape().node().operand(2).viewed());
    return zeroPoint >= 0
        && operands.get(zeroPoint).viewed().op() instanceof Op.Constant constant
        && constant.value().bits(0) <= SafeTiles.GREATEST_ZERO_POINT;
  }

  private Tensor pack(int parameter, Tensor weight, boolean smallInputs) {
    Node node = function.body().parameters().get(parameter);
    return node.equals(tiling.shape().weights())
        ? PanelPacking.pack(tiling, weight, target.byteOrder(), smallInputs)
        : CompactPanels.of(tiling).map(panels -> panels.pack(node, weight)).orElse(weight);
  }

  @Override
  public String path() {
    return "tiled";
  }
}
