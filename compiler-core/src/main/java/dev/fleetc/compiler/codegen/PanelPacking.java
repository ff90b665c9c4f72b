package dev.fleetc.compiler.codegen;

import dev.fleetc.compiler.ir.DType;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.Tensor;
import dev.fleetc.compiler.ir.Type;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * Lays constant weights out in the order in which the register tile reads them: by batch, panel,
 * step and vector. Missing columns and depth are zeros.
 */
final class PanelPacking {
  private PanelPacking() {}

  static Tensor pack(Tiling tiling, Tensor weights, ByteOrder order) {
    Contraction shape = tiling.shape();
    Products products = tiling.products();
    int lanes = tiling.lanes();
    int vectorBytes = tiling.unit().bytes();
    int width = weights.dtype().bytes();
    int columns = (int) shape.columns().value();
    int run = (int) tiling.run().value();
    int steps = (int) tiling.steps().value();
    int depth = tiling.taps() * run;
    int packedSteps = (int) tiling.packedSteps().value();
    int firstStep = packedSteps - tiling.taps() * steps;
    boolean columnsInnermost = shape.node().op() instanceof Op.Dot;
    long batchBytes = tiling.packedBytes().value();
    long batches = tiling.batches().value();
    Type type = Type.of(DType.U8, batches * batchBytes);
    ByteBuffer packed = ByteBuffer.allocate(Tensor.byteCount(type)).order(order);
    for (int batch = 0; batch < batches; batch++) {
      for (int column = 0; column < columns; column++) {
        int lane = column % lanes;
        int panelStart = column - column % tiling.panelColumns();
        int vectors = Math.min(tiling.vectors(), (columns - panelStart + lanes - 1) / lanes);
        int start =
            (int) (batch * batchBytes)
                + (panelStart / lanes * packedSteps + (column - panelStart) / lanes) * vectorBytes;
        int source = batch * columns * depth + (columnsInnermost ? column : column * depth);
        int sum = 0;
        for (int tap = 0; tap < tiling.taps(); tap++) {
          for (int k = 0; k < run; k++) {
            int step = firstStep + tap * steps + k / products.depth();
            int at =
                start
                    + step * vectors * vectorBytes
                    + width * products.position(lane, k % products.depth(), lanes);
            int bits = (int) weights.bits(source);
            source += columnsInnermost ? columns : 1;
            sum += bits;
            if (shape.isQuantized()) {
              packed.put(at, (byte) bits);
            } else {
              packed.putInt(at, bits);
            }
          }
        }
        if (shape.isQuantized()) {
          packed.putInt(start + 4 * lane, -sum);
        }
      }
    }
    return Tensor.wrap(type, packed);
  }
}
