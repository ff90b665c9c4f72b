package dev.fleetc.compiler.codegen.matmul;

import static dev.fleetc.compiler.codegen.matmul.SaturationCorrection.STEP;

import com.google.common.primitives.Bytes;
import dev.fleetc.compiler.codegen.matmul.SaturationCorrection.Remedy;
import dev.fleetc.compiler.target.BytePairs;
import dev.fleetc.compiler.target.MultiplyAdd;
import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/** Packs a layer for the cheapest remedy of its {@link SaturationCorrection}. */
final class SaturationPacking {
  /** The time of a step with flips, in plain steps. */
  private static final double FLIPPED_COST = 1.2;

  /** The time of an unsaturated step. */
  private static final double UNSATURATED_COST = 1.55;

  /** The mean time of a step where most tiles are safe, with the search for them. */
  private static final double MOSTLY_SAFE_COST = 1.15;

  private final Tiling tiling;
  private final Remedy remedy;
  private final byte[] panels;
  private final int vectorBytes;
  private final int run;
  private final int steps;
  private final int packedSteps;
  private final int[] shortfalls;

  /** By vector, how many extra steps come before its own. */
  private final int[] starts;

  private final byte[] flips;
  private final ByteArrayOutputStream extraSteps = new ByteArrayOutputStream();
  private final ByteBuffer entry;

  private SaturationPacking(Tiling tiling, byte[] whole, ByteOrder order, Remedy remedy) {
    this.tiling = tiling;
    this.remedy = remedy;
    panels = remedy == Remedy.SMALL_INPUTS ? whole : whole.clone();
    vectorBytes = tiling.unit().bytes();
    run = (int) tiling.run().value();
    steps = (int) tiling.steps().value();
    packedSteps = (int) tiling.packedSteps().value();
    int vectors = SaturationCorrection.vectors(tiling);
    int allPanels = (int) tiling.batches().times(tiling.panels()).value();
    shortfalls = new int[vectors * tiling.lanes()];
    starts = new int[vectors + 1];
    flips = new byte[remedy == Remedy.FLIPS ? allPanels * packedSteps * STEP : 0];
    entry = ByteBuffer.allocate(SaturationCorrection.extraStepBytes(tiling)).order(order);
    int inBatch = (int) tiling.shape().columns().ceilDiv(tiling.lanes()).value();
    for (int panel = 0, first = 0; panel < allPanels; panel++) {
      int width = Math.min(tiling.vectors(), inBatch - first % inBatch);
      packPanel(panel, first, width);
      first += width;
    }
  }

  /**
   * The panels, and all that follows them.
   *
   * @param smallInputs whether most tiles are likely to be safe
   */
  static byte[] pack(Tiling tiling, byte[] whole, ByteOrder order, boolean smallInputs) {
    double wholeCost = smallInputs ? MOSTLY_SAFE_COST : UNSATURATED_COST;
    SaturationPacking best = new SaturationPacking(tiling, whole, order, Remedy.EXTRA_STEPS);
    if (Math.min(best.cost(), wholeCost) > FLIPPED_COST) {
      SaturationPacking flipped = new SaturationPacking(tiling, whole, order, Remedy.FLIPS);
      best = flipped.cost() < best.cost() ? flipped : best;
    }
    if (best.cost() > wholeCost) {
      best = new SaturationPacking(tiling, whole, order, Remedy.SMALL_INPUTS);
    }
    return best.bytes(order);
  }

  private double cost() {
    int vectors = starts.length - 1;
    double extra = starts[vectors] / ((double) vectors * (packedSteps - 1));
    return (remedy == Remedy.FLIPS ? FLIPPED_COST : 1) + extra;
  }

  private byte[] bytes(ByteOrder order) {
    int words = SaturationCorrection.headerWords(tiling);
    ByteBuffer header = ByteBuffer.allocate(Integer.BYTES * words).order(order);
    Arrays.stream(shortfalls).forEach(header::putInt);
    header.putInt(remedy.number);
    for (int start : starts) {
      header.putInt(words + (flips.length + start * entry.capacity()) / Integer.BYTES);
    }
    return Bytes.concat(panels, header.array(), flips, extraSteps.toByteArray());
  }

  /** Packs a panel of so many vectors. Its step 0 holds no weights. */
  private void packPanel(int panel, int firstVector, int width) {
    int start = firstVector * packedSteps * vectorBytes;
    for (int step = 1; step < packedSteps && remedy == Remedy.FLIPS; step++) {
      flip(start + step * width * vectorBytes, firstVector, width, panel * packedSteps + step);
    }
    for (int v = 0; v < width; v++) {
      for (int step = 1; step < packedSteps; step++) {
        int at = start + (step * width + v) * vectorBytes;
        if (remedy == Remedy.SMALL_INPUTS) {
          addUnsaturatedShortfalls(at, firstVector + v);
        } else {
          moveOut(at, step - 1);
        }
      }
      starts[firstVector + v + 1] = extraSteps.size() / entry.capacity();
    }
  }

  private void addUnsaturatedShortfalls(int at, int vector) {
    for (int i = 0; i < vectorBytes; i++) {
      shortfalls[(vector * vectorBytes + i) / STEP] +=
          MultiplyAdd.X86_MULTIPLY_MAGNITUDES.shortfall(panels[at + i]);
    }
  }

  /** Chooses the flips of one step of a panel, which go into this word. */
  private void flip(int at, int firstVector, int width, int word) {
    for (int i = 0; i < vectorBytes; i += 2) {
      if (shouldFlip(at + i, width)) {
        flips[word * STEP + i % STEP] |= (byte) (1 << (i / STEP));
        for (int v = 0; v < width; v++) {
          byte weight = panels[at + v * vectorBytes + i];
          shortfalls[((firstVector + v) * vectorBytes + i) / STEP] += 255 * weight;
          panels[at + v * vectorBytes + i] = (byte) -weight;
        }
      }
    }
  }

  /** The first vector that could saturate decides, so that extra steps gather in the last. */
  private boolean shouldFlip(int pair, int width) {
    boolean flip = false;
    for (int v = width - 1; v >= 0; v--) {
      int first = panels[pair + v * vectorBytes];
      int second = panels[pair + v * vectorBytes + 1];
      if (first == Byte.MIN_VALUE) {
        return false;
      }
      flip = saturates(first, second) || (flip && !saturates(-first, second));
    }
    return flip;
  }

  /** Moves what could saturate one vector of a step to an extra step. */
  private void moveOut(int at, int step) {
    // A partial step starts earlier, so that it reads nothing past its run.
    int k = Math.min(step % steps * STEP, run - STEP);
    int shift = step % steps * STEP - k;
    boolean moved = false;
    for (int i = 1; i < vectorBytes; i += 2) {
      if (saturates(panels[at + i - 1], panels[at + i])) {
        entry.put(i + shift, panels[at + i]);
        panels[at + i] = 0;
        moved = true;
      }
    }
    if (moved) {
      entry.putInt(vectorBytes, step / steps).putInt(vectorBytes + Integer.BYTES, k);
      extraSteps.writeBytes(entry.array());
      Arrays.fill(entry.array(), (byte) 0);
    }
  }

  private static boolean saturates(int first, int second) {
    return Math.abs(first + second) > BytePairs.SAFE_SUM;
  }
}
