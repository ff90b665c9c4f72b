package dev.fleetc.compiler.codegen.matmul;

import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.codegen.matmul.SaturationCorrection.Remedy;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.target.BytePairs;
import java.util.function.BiFunction;
import java.util.function.BinaryOperator;

/**
 * Marks the tiles of a block for which x86's pmaddubsw is exact as it stands. With {@link
 * Remedy#EXTRA_STEPS} that is all of them. With {@link Remedy#SMALL_INPUTS} it is those whose
 * inputs cannot saturate it with any weights, as is usual after a ReLU.
 *
 * @param marks a byte for each tile. The lower tiles at the end of a block share one.
 */
record SafeTiles(Frame frame, Tiling tiling, Frame.Range block, Value marks) {
  /** Around a greater zero point, so few tiles are safe that looking for them does not pay. */
  static final int GREATEST_ZERO_POINT = BytePairs.SAFE_INPUT_SUM / 4;

  static Dim bytes(Tiling tiling) {
    return Dim.of(tiling.multiplyAdd().saturates() ? tiling.blockRows() / tiling.rows() : 0);
  }

  /**
   * Sets all marks.
   *
   * @param runs gives the address of the inputs of a row and a tap
   */
  void mark(Value zeroPoint, BiFunction<Dim, Dim, Value> runs) {
    Code code = frame.code();
    SaturationCorrection correction = new SaturationCorrection(frame, tiling);
    Value low = code.compare("ule", zeroPoint, Value.integer(Scalar.I8, GREATEST_ZERO_POINT));
    Value searches = code.op("and", low, correction.uses(Remedy.SMALL_INPUTS));
    frame.loop(
        block,
        tiling.rows(),
        row -> {
          Code.Variable safe = code.variable(correction.uses(Remedy.EXTRA_STEPS));
          code.when(searches, () -> code.set(safe, areSmall(row, runs)));
          code.store(code.cast("zext", code.get(safe), Scalar.I8), address(row));
        });
  }

  /** Whether the tile that starts at this row is safe. */
  Value holds(Dim row) {
    Value mark = frame.code().load(Scalar.I8.lanes(1), address(row));
    return frame.code().compare("ne", mark, Value.integer(Scalar.I8, 0));
  }

  private Value areSmall(Dim firstRow, BiFunction<Dim, Dim, Value> runs) {
    Code code = frame.code();
    int bytes = tiling.unit().bytes();
    // The last input of an odd run is multiplied alone.
    int paired = (int) tiling.run().value() / 2 * 2;
    int width = Math.min(bytes, Integer.highestOneBit(paired));
    Value ones = code.splat(Value.integer(Scalar.I8, 1), bytes);
    Code.Variable greatest = code.variable(Value.zero(Scalar.I16.lanes(bytes / 2)));
    BinaryOperator<Value> include =
        (most, address) -> {
          Value inputs = code.load(Scalar.I8.lanes(width), address);
          Value sums = tiling.multiplyAdd().pairs(code, code.shuffle(inputs, bytes, i -> i), ones);
          return code.math("smax", most, sums);
        };
    frame.loop(
        new Frame.Range(firstRow, firstRow.plus(tiling.rows()).min(block.to())),
        1,
        row ->
            frame.unroll(
                Dim.of(tiling.taps()),
                3,
                tap -> {
                  Value run = runs.apply(row, tap);
                  // The last vector overlaps its neighbour.
                  Value last = code.address(run, Scalar.I8, (long) paired - width);
                  code.set(greatest, include.apply(code.get(greatest), last));
                  frame.unroll(
                      Dim.of((paired - 1) / width),
                      4,
                      i ->
                          code.set(
                              greatest,
                              include.apply(
                                  code.get(greatest),
                                  frame.address(run, Scalar.I8, i.times(width)))));
                }));
    Value limit = Value.integer(Scalar.I16, BytePairs.SAFE_INPUT_SUM);
    return code.reduce("and", code.compare("sle", code.get(greatest), limit));
  }

  private Value address(Dim row) {
    return frame.address(
        marks, Scalar.I8, frame.fix(row.minus(block.from())).floorDiv(tiling.rows()));
  }
}
