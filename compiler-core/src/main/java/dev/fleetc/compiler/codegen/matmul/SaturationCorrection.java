package dev.fleetc.compiler.codegen.matmul;

import com.google.common.primitives.Bytes;
import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.target.BytePairs;
import dev.fleetc.compiler.target.MultiplyAdd;
import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.List;
import java.util.function.BiFunction;

/**
 * A sparse correction that makes x86's pmaddubsw exact. That instruction adds two neighbouring
 * products in 16 bits. Where two weights could saturate it, packing replaces the second by zero and
 * moves it to an extra step.
 *
 * <p>The extra steps are data, and follow the panels. First comes a table with the first extra step
 * of each vector of columns. Then come the steps, each a vector of weights, a tap, and the position
 * of its inputs in the run.
 *
 * <p>Where the extra steps would cost more than the instruction saves, the panels stay whole, and
 * all of the table's entries are -1. Only {@link SafeTiles} take the instruction then. The others
 * are {@link Tiling#unsaturated}, and what each column's sum then lacks follows the table. The code
 * has both loops, so it is the same for all weights.
 */
final class SaturationCorrection {

  private static final int STEP = 4;

  private SaturationCorrection() {}

  static boolean suits(Contraction shape, Dim run) {
    return shape.hasConstantWeights()
        && run.isAtLeast(Dim.of(STEP))
        && shape.node().depth().isAtLeast(Dim.of(BytePairs.LEAST_DEPTH));
  }

  /** Tests at run time whether the weights were packed for the saturating instruction. */
  static Value isUsed(Frame frame, Tiling tiling) {
    return frame
        .code()
        .compare("eq", frame.value(number(frame, starts(frame, tiling), Dim.ZERO)), Value.index(0));
  }

  /**
   * Returns the panels with their saturating weights moved to extra steps, or whole if there would
   * be too many such steps.
   */
  static byte[] moveOut(Tiling tiling, byte[] whole, ByteOrder order) {
    byte[] panels = whole.clone();
    MultiplyAdd unsaturated = tiling.unsaturated().multiplyAdd();
    int vectorBytes = tiling.unit().bytes();
    int steps = (int) tiling.steps().value();
    int packedSteps = (int) tiling.packedSteps().value();
    int inBatch = (int) tiling.shape().columns().ceilDiv(tiling.lanes()).value();
    int vectors = (int) tiling.batches().value() * inBatch;
    int lastStart = (int) tiling.run().value() - STEP;
    ByteBuffer starts = ByteBuffer.allocate(Integer.BYTES * (vectors + 1)).order(order).putInt(0);
    ByteArrayOutputStream extra = new ByteArrayOutputStream();
    ByteBuffer entry = ByteBuffer.allocate(entryBytes(tiling)).order(order);
    ByteBuffer shortfalls = ByteBuffer.allocate(vectors * vectorBytes).order(order);
    for (int vector = 0; vector < vectors; vector++) {
      int[] lacking = new int[tiling.lanes()];
      int inPanel = vector % inBatch % tiling.vectors();
      int width = Math.min(tiling.vectors(), inBatch - vector % inBatch + inPanel);
      for (int step = 0; step < packedSteps - 1; step++) {
        int at = ((vector - inPanel) * packedSteps + (1 + step) * width + inPanel) * vectorBytes;
        for (int i = 0; i < vectorBytes; i++) {
          lacking[i / STEP] += unsaturated.shortfall(whole[at + i]);
        }
        // A partial step starts earlier, so that it reads nothing past its run.
        int k = Math.min(step % steps * STEP, lastStart);
        if (moveOut(panels, at, vectorBytes, entry.array(), step % steps * STEP - k)) {
          extra.writeBytes(
              entry
                  .putInt(vectorBytes, step / steps)
                  .putInt(vectorBytes + Integer.BYTES, k)
                  .array());
          Arrays.fill(entry.array(), (byte) 0);
        }
      }
      starts.putInt(extra.size() / entry.capacity());
      Arrays.stream(lacking).forEach(shortfalls::putInt);
    }
    if (extra.size() / entry.capacity() <= (long) vectors * (packedSteps - 1) / 4) {
      return Bytes.concat(panels, starts.array(), extra.toByteArray());
    }
    Arrays.fill(starts.array(), (byte) -1);
    return Bytes.concat(whole, starts.array(), shortfalls.array());
  }

  /**
   * Adds a panel's extra steps to a tile.
   *
   * @param inputs gives each row's address for a tap and a position in the run
   */
  static void add(
      Frame frame,
      Tiling tiling,
      Panel panel,
      RegisterTile tile,
      BiFunction<Dim, Dim, List<Value>> inputs) {
    Code code = frame.code();
    Value starts = starts(frame, tiling);
    Value entries = afterTable(frame, tiling);
    Dim first = firstVector(tiling, panel);
    for (int v : Builder.axes(panel.vectors())) {
      frame.loop(
          new Frame.Range(
              number(frame, starts, first.plus(v)), number(frame, starts, first.plus(v + 1L))),
          1,
          i -> {
            Value entry = frame.address(entries, Scalar.I8, i.times(entryBytes(tiling)));
            Dim tap = tiling.taps() > 1 ? number(frame, entry, Dim.of(tiling.lanes())) : Dim.ZERO;
            tile.accumulate(
                inputs.apply(tap, number(frame, entry, Dim.of(tiling.lanes() + 1L))),
                v,
                code.read(Scalar.I32.lanes(tiling.lanes()), entry));
          });
    }
  }

  /** Completes the sums of a tile that is {@link Tiling#unsaturated}. */
  static void addShortfalls(Frame frame, Tiling tiling, Panel panel, RegisterTile tile) {
    for (int v = 0; v < panel.vectors(); v++) {
      Dim column = firstVector(tiling, panel).plus(v).times(tiling.lanes());
      Value address = frame.address(afterTable(frame, tiling), Scalar.I32, column);
      tile.add(v, frame.code().read(Scalar.I32.lanes(tiling.lanes()), address));
    }
  }

  private static Dim firstVector(Tiling tiling, Panel panel) {
    Dim inBatch = tiling.shape().columns().ceilDiv(tiling.lanes());
    return panel.batch().times(inBatch).plus(panel.firstColumn().floorDiv(tiling.lanes()));
  }

  private static Value afterTable(Frame frame, Tiling tiling) {
    Dim vectors = tiling.batches().times(tiling.shape().columns().ceilDiv(tiling.lanes()));
    return frame.address(starts(frame, tiling), Scalar.I32, vectors.plus(1));
  }

  private static boolean moveOut(byte[] panels, int start, int count, byte[] entry, int shift) {
    boolean moved = false;
    for (int i = 1; i < count; i += 2) {
      if (Math.abs(panels[start + i - 1] + panels[start + i]) > BytePairs.SAFE_SUM) {
        entry[i + shift] = panels[start + i];
        panels[start + i] = 0;
        moved = true;
      }
    }
    return moved;
  }

  private static Value starts(Frame frame, Tiling tiling) {
    return frame.address(
        frame.tensor(tiling.shape().weights()),
        Scalar.I8,
        tiling.batches().times(tiling.packedBytes()));
  }

  private static Dim number(Frame frame, Value base, Dim index) {
    Value word = frame.code().read(Scalar.I32.lanes(1), frame.address(base, Scalar.I32, index));
    return frame.bind(frame.code().cast("zext", word, Scalar.I64));
  }

  private static int entryBytes(Tiling tiling) {
    return tiling.unit().bytes() + 2 * Integer.BYTES;
  }
}
