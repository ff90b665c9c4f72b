package dev.fleetc.compiler.codegen.matmul.blockwise;

import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Kernel;
import dev.fleetc.compiler.codegen.kernel.PreparedRows;
import dev.fleetc.compiler.codegen.kernel.SharedInput;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.codegen.matmul.InputRows;
import dev.fleetc.compiler.codegen.matmul.RowBlocks;
import dev.fleetc.compiler.codegen.matmul.Tiling;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.weights.BlockProduct;
import dev.fleetc.compiler.target.Target;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * A {@link BlockProduct}, by register tiles. A task rounds its rows into scratch memory, and
 * multiplies them by {@link UnpackedTiles} where those apply, and else by {@link PackedTiles}.
 */
public final class BlockKernel implements Kernel {
  private final Function function;
  private final Target target;
  private final InputRows inputs;
  private final BlockLayout layout;
  private final Optional<UnpackedTiles> unpacked;

  private BlockKernel(Function function, Target target, InputRows inputs, BlockLayout layout) {
    this.function = function;
    this.target = target;
    this.inputs = inputs;
    this.layout = layout;
    unpacked = UnpackedTiles.of(layout);
  }

  public static Optional<Kernel> of(Function function, Contraction shape, Target target) {
    return BlockProduct.of(shape.node())
        .flatMap(
            product ->
                InputRows.of(withInput(shape.node(), product.input()))
                    .filter(inputs -> inputs.stride().is(1))
                    .map(
                        inputs -> {
                          Tiling tiling =
                              Tiling.inBlocks(shape, target, inputs.taps(), inputs.run());
                          return new BlockKernel(
                              function, target, inputs, new BlockLayout(tiling, product));
                        }));
  }

  /** The same contraction of the floats before rounding, which says where a row's inputs lie. */
  private static Contraction withInput(Node node, Node floats) {
    Node input = new Node(new Op.Reshape(), List.of(floats), node.operand(0).type(), "");
    return new Contraction(new Node(node.op(), List.of(input, node.operand(1)), node.type(), ""));
  }

  @Override
  public String llvm(String symbol) {
    Frame frame = new Frame(function, target);
    Value note = frame.code().address(frame.scratch(), Scalar.I8, noteOffset());
    Runnable packed =
        () ->
            new BlockLoops(frame, function, new PackedTiles(layout), inputs)
                .emit(new PreparedRows(frame, note, /* form= */ 0));
    unpacked.ifPresentOrElse(
        tiles ->
            frame.branch(
                tiles.conditions(frame),
                () ->
                    new BlockLoops(frame, function, tiles, inputs)
                        .emit(new PreparedRows(frame, note, /* form= */ 1)),
                packed),
        packed);
    return frame.finish(symbol);
  }

  @Override
  public Dim scratchBytes() {
    return Dim.of(noteOffset() + PreparedRows.BYTES);
  }

  /** Both kinds of tiles keep their note in one place, since siblings may take different ones. */
  private long noteOffset() {
    return BlockLoops.aligned(
        scratches().stream().mapToLong(BlockLoops.Scratch::end).max().orElseThrow());
  }

  private List<BlockLoops.Scratch> scratches() {
    return Stream.<Tiles>concat(Stream.of(new PackedTiles(layout)), unpacked.stream())
        .map(tiles -> BlockLoops.Scratch.of(tiles, inputs))
        .toList();
  }

  @Override
  public Optional<SharedInput> sharedInput() {
    // The weights decide which tiles run, and so which rows a task takes.
    return RowBlocks.sharing(
            function,
            layout.product().input(),
            layout.tiling(),
            layout.rowsAtOnce(),
            List.of(layout.size(), layout.rowBytes(), scratches()))
        .map(shared -> unpacked.isPresent() ? shared.withUnknownPartition() : shared);
  }

  @Override
  public Dim work() {
    return layout.tiling().work();
  }

  @Override
  public Tensor pack(int parameter, Tensor weight) {
    Node node = function.body().parameters().get(parameter);
    Tensor packed = layout.pack(node, weight);
    return unpacked.map(tiles -> tiles.marked(node, packed)).orElse(packed);
  }

  @Override
  public String path() {
    return "blocks";
  }
}
