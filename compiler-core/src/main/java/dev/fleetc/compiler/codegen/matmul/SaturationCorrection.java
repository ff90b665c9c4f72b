package dev.fleetc.compiler.codegen.matmul;

import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.target.BytePairs;
import java.util.List;
import java.util.function.BiFunction;

/**
 * The code that makes x86's pmaddubsw exact. That instruction adds two neighbouring products in 16
 * bits, which large weights of one sign can saturate. {@link SaturationPacking} chooses a {@link
 * Remedy} for each layer. The code holds them all, so it is the same for all weights.
 *
 * <p>These follow the panels, in this order:
 *
 * <ul>
 *   <li>each column's shortfall, which a tile adds unless it is among the {@link SafeTiles};
 *   <li>the remedy's number;
 *   <li>where each vector's extra steps start, in words after the panels, and where the last end;
 *   <li>for {@link Remedy#FLIPS}, a word for each panel and packed step;
 *   <li>the extra steps, each a vector of weights, a tap, and its inputs' position in the run.
 * </ul>
 */
record SaturationCorrection(Frame frame, Tiling tiling) {
  static final int STEP = 4;

  enum Remedy {
    /** The second weight of each pair that could saturate is moved to an extra step. */
    EXTRA_STEPS(0),
    /**
     * A pair of opposite signs cannot saturate. So its first weight is negated, and meets 255 - x.
     * A panel's vectors share their flips, and the few pairs on which they disagree take extra
     * steps.
     */
    FLIPS(1),
    /** The weights stay whole. Tiles that are not safe are {@link Tiling#unsaturated}. */
    SMALL_INPUTS(2);

    final int number;

    Remedy(int number) {
      this.number = number;
    }
  }

  static boolean suits(Contraction shape, Dim run) {
    return shape.hasConstantWeights()
        && run.isAtLeast(Dim.of(STEP))
        && shape.node().depth().isAtLeast(Dim.of(BytePairs.LEAST_DEPTH));
  }

  /** The vectors of columns, of all batches. */
  static int vectors(Tiling tiling) {
    return (int) tiling.batches().times(tiling.shape().columns().ceilDiv(tiling.lanes())).value();
  }

  /** The words between the panels and the flips. */
  static int headerWords(Tiling tiling) {
    return vectors(tiling) * (tiling.lanes() + 1) + 2;
  }

  static int extraStepBytes(Tiling tiling) {
    return tiling.unit().bytes() + 2 * Integer.BYTES;
  }

  /** Tests at run time how the weights were packed. */
  Value uses(Remedy remedy) {
    Value number = word(Dim.of((long) vectors(tiling) * tiling.lanes()));
    return frame.code().compare("eq", number, Value.integer(Scalar.I32, remedy.number));
  }

  /**
   * A packed step's flipped inputs, as bytes of ones. Each byte of its word has a bit for a lane.
   */
  Value flips(Panel panel, Dim step) {
    Code code = frame.code();
    Dim number =
        panel
            .batch()
            .times(tiling.panels())
            .plus(panel.firstColumn().floorDiv(tiling.panelColumns()));
    Dim index = number.times(tiling.packedSteps()).plus(step).plus(headerWords(tiling));
    Value word = code.load(Scalar.I32.lanes(1), frame.address(afterPanels(), Scalar.I32, index));
    Value bits =
        Value.integers(Scalar.I8.lanes(tiling.unit().bytes()), i -> (byte) (1 << (i / STEP)));
    Value own = code.op("and", code.reinterpret(code.splat(word, tiling.lanes()), Scalar.I8), bits);
    return code.reinterpret(
        code.cast("sext", code.compare("eq", own, bits), Scalar.I8), Scalar.I32);
  }

  void addShortfalls(Panel panel, RegisterTile tile) {
    for (int v = 0; v < panel.vectors(); v++) {
      Dim column = firstVector(panel).plus(v).times(tiling.lanes());
      Value address = frame.address(afterPanels(), Scalar.I32, column);
      tile.add(v, frame.code().load(Scalar.I32.lanes(tiling.lanes()), address));
    }
  }

  /**
   * Adds a panel's extra steps to a tile.
   *
   * @param inputs gives each row's address for a tap and a position in the run
   */
  void addExtraSteps(Panel panel, RegisterTile tile, BiFunction<Dim, Dim, List<Value>> inputs) {
    int lanes = tiling.lanes();
    Dim start = firstVector(panel).plus((long) vectors(tiling) * lanes + 1);
    for (int v : Builder.axes(panel.vectors())) {
      frame.loop(
          new Frame.Range(number(start.plus(v)), number(start.plus(v + 1L))),
          extraStepBytes(tiling) / Integer.BYTES,
          entry -> {
            Dim tap = tiling.taps() > 1 ? number(entry.plus(lanes)) : Dim.ZERO;
            Value weights = frame.address(afterPanels(), Scalar.I32, entry);
            tile.accumulate(
                inputs.apply(tap, number(entry.plus(lanes + 1L))),
                v,
                frame.code().read(Scalar.I32.lanes(lanes), weights));
          });
    }
  }

  private Dim firstVector(Panel panel) {
    Dim inBatch = tiling.shape().columns().ceilDiv(tiling.lanes());
    return panel.batch().times(inBatch).plus(panel.firstColumn().floorDiv(tiling.lanes()));
  }

  private Value afterPanels() {
    return frame.address(
        frame.tensor(tiling.shape().weights()),
        Scalar.I8,
        tiling.batches().times(tiling.packedBytes()));
  }

  private Value word(Dim index) {
    return frame.code().read(Scalar.I32.lanes(1), frame.address(afterPanels(), Scalar.I32, index));
  }

  private Dim number(Dim index) {
    return frame.bind(frame.code().cast("zext", word(index), Scalar.I64));
  }
}
