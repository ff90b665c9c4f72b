package dev.fleetc.compiler.codegen.matmul;

import dev.fleetc.compiler.Buffers;
import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.target.MultiplyAdd;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.function.IntFunction;

/**
 * Lays constant weights out in the order in which the register tile reads them: by batch, panel,
 * step and vector. Missing columns and depth are zeros.
 */
public final class PanelPacking {
  private PanelPacking() {}

  public static Tensor pack(Tiling tiling, Tensor weights, ByteOrder order) {
    return pack(tiling, weights, order, /* smallInputs= */ false);
  }

  /** The same, told whether most tiles are likely to be among the {@link SafeTiles}. */
  static Tensor pack(Tiling tiling, Tensor weights, ByteOrder order, boolean smallInputs) {
    ByteBuffer packed =
        tiling.multiplyAdd().saturates()
            ? kept(
                SaturationPacking.pack(
                    tiling,
                    panels(tiling, weights, order, ByteBuffer::allocate).array(),
                    order,
                    smallInputs))
            : panels(tiling, weights, order, Buffers::allocate);
    return Tensor.wrap(Type.of(DType.U8, packed.limit()), packed);
  }

  private static ByteBuffer kept(byte[] bytes) {
    return Buffers.allocate(bytes.length).put(bytes).flip();
  }

  private static ByteBuffer panels(
      Tiling tiling, Tensor weights, ByteOrder order, IntFunction<ByteBuffer> memory) {
    Contraction shape = tiling.shape();
    int vectorBytes = tiling.unit().bytes();
    int columns = (int) shape.columns().value();
    int run = (int) tiling.run().value();
    int steps = (int) tiling.steps().value();
    int depth = tiling.taps() * run;
    int packedSteps = (int) tiling.packedSteps().value();
    int firstStep = packedSteps - tiling.taps() * steps;
    int inVector = tiling.vectorColumns();
    boolean quantized = shape.isQuantized();
    boolean words = weights.type().dtype() == DType.I16;
    boolean columnsInnermost = shape.node().op() instanceof Op.Dot;
    long batchBytes = tiling.packedBytes().value();
    long batches = tiling.batches().value();
    Type type = Type.of(DType.U8, batches * batchBytes);
    ByteBuffer packed = memory.apply(Tensor.byteCount(type)).order(order);
    int[][] places = placesInVector(tiling);
    long pairedDepth = tiling.pairedDepth();
    int[] sums = new int[inVector];
    ByteBuffer values = weights.bytes();
    for (int batch = 0; batch < batches; batch++) {
      for (int first = 0; first < columns; first += inVector) {
        int panelStart = first - first % tiling.panelColumns();
        int stepBytes =
            vectorBytes
                * Math.min(tiling.vectors(), (columns - panelStart + inVector - 1) / inVector);
        int start =
            (int) (batch * batchBytes)
                + (panelStart / inVector * packedSteps + (first - panelStart) / inVector)
                    * vectorBytes;
        int present = Math.min(inVector, columns - first);
        Arrays.fill(sums, 0);
        for (int i = 0; i < depth; i++) {
          int k = i % run;
          int vector = start + (firstStep + i / run * steps + k / places.length) * stepBytes;
          int[] place = k < pairedDepth ? pairedPlaces(k, stepBytes) : places[k % places.length];
          int source =
              batch * columns * depth
                  + (columnsInnermost ? i * columns + first : first * depth + i);
          for (int c = 0; c < present; c++, source += columnsInnermost ? 1 : depth) {
            if (quantized) {
              byte weight = values.get(source);
              sums[c] += weight;
              packed.put(vector + place[c], weight);
            } else if (words) {
              packed.putShort(vector + place[c], values.getShort(Short.BYTES * source));
            } else {
              packed.putInt(vector + place[c], values.getInt(Float.BYTES * source));
            }
          }
        }
        for (int c = 0; quantized && c < present; c++) {
          packed.putInt(start + Integer.BYTES * c * tiling.splitK(), -sums[c]);
        }
      }
    }
    return packed;
  }

  /** With {@link Tiling#hasPairedSteps}, each column's byte, counted from its own step's vector. */
  private static int[] pairedPlaces(int k, int stepBytes) {
    int first = k % 8 - k / 4 % 2 * stepBytes;
    return new int[] {first, first + 8, first + stepBytes, first + stepBytes + 8};
  }

  /** The byte at which each weight of a step lies in its vector, by depth and column. */
  private static int[][] placesInVector(Tiling tiling) {
    MultiplyAdd multiplyAdd = tiling.multiplyAdd();
    int[][] places = new int[tiling.depth()][tiling.vectorColumns()];
    for (int k = 0; k < places.length; k++) {
      for (int column = 0; column < places[k].length; column++) {
        int lane = column * tiling.splitK() + k / multiplyAdd.depth();
        places[k][column] =
            multiplyAdd.position(lane, k % multiplyAdd.depth(), tiling.lanes())
                * multiplyAdd.operand().bits()
                / 8;
      }
    }
    return places;
  }
}
