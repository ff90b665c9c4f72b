package dev.fleetc.compiler.codegen.matmul.blockwise;

import com.google.common.math.IntMath;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.matmul.CompactPanels;
import dev.fleetc.compiler.codegen.matmul.Panel;
import dev.fleetc.compiler.codegen.matmul.Tiling;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.ir.weights.BlockProduct;
import dev.fleetc.compiler.ir.weights.CompactWeights;
import dev.fleetc.compiler.ir.weights.WeightMatrix;
import java.math.RoundingMode;
import java.util.Optional;

/**
 * Where the two sides of a {@link BlockProduct} lie in memory.
 *
 * <p>Weights go by batch, panel, block, pair of steps and vector. A vector has the first step of
 * its pair in the low halves of its bytes. Scales and zero points are {@link CompactPanels}'.
 *
 * <p>A rounded row has a record for each block: its signed inputs, their scale as f32, and their
 * negated total as i32, or as f32 for a {@link FewRowsTile}. On both sides, zeros fill a block up
 * to whole pairs.
 */
record BlockLayout(Tiling tiling, BlockProduct product) {
  /** The depth of two steps. */
  static final int PAIR = 8;

  /** The most tiles that share one reading of the weights. */
  private static final int MOST_TILES = 48;

  private static final int LEAST_TILES = 4;

  int size() {
    return product.blocks().size();
  }

  /** How many blocks the depth has. */
  int blocks() {
    return (int) tiling.shape().node().depth().value() / size();
  }

  /** How many packed scales there are, and so zero points. */
  long allBlocks() {
    return tiling.batches().value() * paddedColumns() * blocks();
  }

  /** How many pairs of steps a block has. */
  int pairs() {
    return IntMath.divide(size(), PAIR, RoundingMode.CEILING);
  }

  /** A rounded input, as wide as the instructions take it. */
  Scalar input() {
    return tiling.multiplyAdd().parts() == 1 ? Scalar.I8 : Scalar.I16;
  }

  /** The byte of a record at which its scale lies. */
  int scaleOffset() {
    return pairs() * PAIR * input().bits() / 8;
  }

  int totalOffset() {
    return scaleOffset() + Float.BYTES;
  }

  int recordBytes() {
    return totalOffset() + Integer.BYTES;
  }

  long rowBytes() {
    return (long) blocks() * recordBytes();
  }

  /** How many rows are rounded at once. They stay in cache while the panels pass. */
  int rowsAtOnce() {
    long fitting = tiling.unit().l2Bytes() / 2 / rowBytes() / tiling.rows();
    long tiles = Math.max(LEAST_TILES, Math.min(fitting, MOST_TILES));
    return (int) Math.min(tiles, tiling.allRows().ceilDiv(tiling.rows()).bounds().max())
        * tiling.rows();
  }

  /** The byte of the packed weights at which a panel's block starts. */
  Dim weightOffset(Panel panel, Dim block) {
    Dim columnsBefore = panel.batch().times(paddedColumns()).plus(panel.firstColumn());
    return columnsBefore
        .times(blocks())
        .plus(block.times((long) panel.vectors() * tiling.lanes()))
        .times((long) pairs() * PAIR / 2);
  }

  CompactPanels perBlock() {
    return new CompactPanels(
        tiling, new CompactWeights(product.values(), Optional.of(product.blocks())));
  }

  /** Packs the weights, their scales or their zero points. Any other parameter stays as it is. */
  Tensor pack(Node parameter, Tensor value) {
    return parameter.equals(product.values()) ? pack(value) : perBlock().pack(parameter, value);
  }

  private Tensor pack(Tensor values) {
    WeightMatrix matrix = WeightMatrix.of(tiling.shape().node());
    int columns = (int) tiling.shape().columns().value();
    int padded = paddedColumns();
    int lanes = tiling.lanes();
    int size = size();
    int columnPairs = blocks() * pairs();
    int filled = pairs() * PAIR;
    // How many consecutive weights a lane has in each part of a step.
    int inLane = 4 / tiling.multiplyAdd().parts();
    Type type = Type.of(DType.U8, tiling.batches().value(), padded, (long) columnPairs * PAIR / 2);
    byte[] packed = new byte[Tensor.byteCount(type)];
    int all = columns * (int) tiling.batches().value();
    for (int source = 0; source < all; source++) {
      int inPanel = source % columns % tiling.panelColumns();
      int first = source % columns - inPanel;
      int width = Math.min(tiling.panelColumns(), padded - first);
      int start =
          4 * ((source / columns * padded + first) * columnPairs + inPanel / lanes * lanes)
              + inPanel % lanes * inLane;
      for (int k = 0; k < matrix.depth(); k++) {
        int at = k / size * filled + k % size;
        int place = start + at / PAIR * 4 * width + at % 4 / inLane * inLane * lanes + at % inLane;
        packed[place] |= (byte) ((values.bits(matrix.index(source, k)) & 15) << (at & 4));
      }
    }
    return Tensor.ofBits(type, i -> packed[i] & 255);
  }

  private int paddedColumns() {
    return (int) tiling.shape().columns().ceilDiv(tiling.lanes()).value() * tiling.lanes();
  }
}
