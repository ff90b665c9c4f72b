package dev.fleetc.compiler.codegen.matmul.blockwise;

import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.codegen.matmul.Panel;
import dev.fleetc.compiler.ir.size.Dim;

/**
 * Tiles that read the weights as they are stored, and each unpack them in their registers.
 *
 * <p>Scratch memory holds a tile's totals, any {@link FirstSums}, and then the rows as {@link
 * BlockLayout}'s records.
 */
record PackedTiles(BlockLayout layout) implements Tiles {
  @Override
  public long scratchBytes() {
    return rowsOffset() + layout.rowsAtOnce() * layout.rowBytes();
  }

  @Override
  public void round(Frame frame, Value scratch, Dim row, Dim block, Value floats) {
    Code code = frame.code();
    Value record =
        frame.address(row(frame, scratch, row), Scalar.I8, block.times(layout.recordBytes()));
    BlockRounding.Summary summary =
        new BlockRounding(code, layout)
            .emit(
                floats,
                (integers, k) -> code.store(integers, code.address(record, layout.input(), k)));
    code.store(summary.step(), code.address(record, Scalar.I8, layout.scaleOffset()));
    Value total = summary.negatedTotal();
    code.store(
        FewRowsTile.suits(layout) ? code.cast("sitofp", total, Scalar.F32) : total,
        code.address(record, Scalar.I8, layout.totalOffset()));
  }

  @Override
  public void multiply(Frame frame, Value scratch, Panel panel, Results results) {
    panel.forEachTile(
        frame,
        layout.tiling().heights(),
        (row, height) -> {
          Value rounded = row(frame, scratch, row.minus(panel.block().from()));
          if (FewRowsTile.suits(layout)) {
            Code code = frame.code();
            FirstSums first =
                FirstSums.filled(code, code.address(scratch, Scalar.I8, totalsBytes()));
            new FewRowsTile(frame, layout, panel, height, first).multiply(rounded, scratch);
          } else {
            new BlockTile(frame, layout, panel, height, scratch).multiply(rounded);
          }
          results.accept(panel, row, Dim.of(height), scratch);
        });
  }

  private Value row(Frame frame, Value scratch, Dim row) {
    return frame.address(scratch, Scalar.I8, row.times(layout.rowBytes()).plus(rowsOffset()));
  }

  private long rowsOffset() {
    return totalsBytes() + (FewRowsTile.suits(layout) ? FirstSums.BYTES : 0);
  }

  private long totalsBytes() {
    return BlockLoops.aligned(4L * layout.tiling().rows() * layout.tiling().panelColumns());
  }
}
