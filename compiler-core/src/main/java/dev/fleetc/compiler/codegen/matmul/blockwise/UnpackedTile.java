package dev.fleetc.compiler.codegen.matmul.blockwise;

import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.target.MultiplyAdd;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * The micro-kernel of {@link UnpackedTiles}. The registers hold both a block's integer sums and the
 * float totals, four vectors of each for two rows by two vectors of columns.
 */
final class UnpackedTile {
  private static final int LANES = UnpackedTiles.LANES;

  /** Up to this many, a block's pairs of steps are written out. */
  private static final int UNROLLED_PAIRS = 16;

  /** The pairs of steps that are read from one base. */
  private static final int NEAR_PAIRS = 12;

  /** Where both sides have a pair of steps or, after a block's last, their scales. */
  private record Place(Value inputs, Value weights) {}

  private final Frame frame;
  private final Code code;
  private final UnpackedTiles tiles;
  private final MultiplyAdd multiplyAdd;
  private final int rowPairs;
  private final int vectors;
  private final FirstSums firstSums;

  /** Starts a tile of an even number of rows. */
  UnpackedTile(Frame frame, UnpackedTiles tiles, int rows, int vectors, FirstSums firstSums) {
    this.frame = frame;
    this.code = frame.code();
    this.tiles = tiles;
    this.multiplyAdd = tiles.layout().tiling().multiplyAdd();
    this.rowPairs = rows / 2;
    this.vectors = vectors;
    this.firstSums = firstSums;
  }

  /** Multiplies rounded rows by a strip, and stores the totals row after row. */
  void multiply(Value rows, Value strip, Value results) {
    int count = 2 * rowPairs * vectors;
    int pairs = tiles.layout().pairs();
    List<Code.Variable> totals =
        Stream.generate(() -> code.variable(Value.zero(Scalar.F32.lanes(LANES))))
            .limit(count)
            .toList();
    frame.loop(
        Dim.of(tiles.layout().blocks()),
        block -> {
          Value inputs = frame.address(rows, Scalar.I8, block.times(tiles.rowsBlockBytes()));
          Value weights =
              frame.address(strip, Scalar.I8, block.times(tiles.stripBlockBytes(vectors)));
          List<Code.Variable> sums = firstSums.start(count);
          frame.unroll(
              Dim.of(pairs), UNROLLED_PAIRS, pair -> add(sums, place(inputs, weights, pair)));
          scale(sums, totals, place(inputs, weights, Dim.of(pairs)));
        });
    for (int pair = 0; pair < rowPairs; pair++) {
      for (int v = 0; v < vectors; v++) {
        Value a = code.get(totals.get(index(pair, v, 0)));
        Value b = code.get(totals.get(index(pair, v, 1)));
        for (int row : List.of(0, 1)) {
          code.store(
              code.shuffle(
                  a,
                  b,
                  LANES,
                  i -> tiles.hasSquares() ? i / 2 * LANES + 2 * row + i % 2 : row * LANES + i),
              code.address(results, Scalar.F32, ((2L * pair + row) * vectors + v) * LANES));
        }
      }
    }
  }

  /** Adds a pair of steps. */
  private void add(List<Code.Variable> sums, Place steps) {
    List<Value> rows = rows(Scalar.I32, steps);
    for (int v = 0; v < vectors; v++) {
      List<Value> columns = columns(Scalar.I32, steps, v);
      for (int half : List.of(0, 1)) {
        for (int pair = 0; pair < rowPairs; pair++) {
          if (tiles.hasSquares()) {
            Code.Variable square = sums.get(index(pair, v, half));
            code.set(
                square,
                multiplyAdd.accumulateSigned(
                    code, code.get(square), rows.get(pair), columns.get(half)));
            continue;
          }
          for (int row : List.of(0, 1)) {
            Code.Variable sum = sums.get(index(pair, v, row));
            Value input = code.shuffle(rows.get(pair), LANES, i -> 2 * row + half);
            code.set(
                sum, multiplyAdd.accumulateSigned(code, code.get(sum), input, columns.get(half)));
          }
        }
      }
      fence(sums, v);
    }
  }

  private void scale(List<Code.Variable> sums, List<Code.Variable> totals, Place end) {
    List<List<Value>> reals =
        IntStream.range(0, vectors).mapToObj(v -> timesScales(sums, end, v)).toList();
    List<Value> rows = rows(Scalar.F32, end);
    for (int v = 0; v < vectors; v++) {
      for (int i = 0; i < 2 * rowPairs; i++) {
        int half = i % 2;
        Code.Variable total = totals.get(index(i / 2, v, half));
        Value steps = rows.get(i / 2);
        Value step = tiles.hasSquares() ? steps : code.shuffle(steps, LANES, lane -> 2 * half);
        code.set(total, code.math("fmuladd", reals.get(v).get(i), step, code.get(total)));
      }
    }
  }

  /**
   * One vector's sums times their columns' scales. A sum is at most 256 × 127 × 128, so it leaves
   * the exponent of its first value alone. One fused multiply-add onto the column's offset then
   * scales it and takes the first value off, with a single rounding.
   */
  private List<Value> timesScales(List<Code.Variable> sums, Place end, int vector) {
    List<Value> scales = columns(Scalar.F32, end, vector);
    List<Value> reals = new ArrayList<>();
    for (int pair = 0; pair < rowPairs; pair++) {
      // Squares keep the load pipes so busy that a third of them had better subtract.
      boolean subtracts = tiles.hasSquares() && pair == 0;
      List<Value> offsets = columns(Scalar.F32, end, vectors + vector);
      // Else LLVM would load the offsets once, and copy them on the vector pipes.
      code.fence(frame.vectors().registerClass(), subtracts ? scales : offsets);
      for (int half : List.of(0, 1)) {
        Value sum = code.get(sums.get(index(pair, vector, half)));
        Value scale = scales.get(tiles.hasSquares() ? half : 0);
        reals.add(
            subtracts
                ? code.op("fmul", firstSums.real(sum), scale)
                : code.math("fma", code.reinterpret(sum, Scalar.F32), scale, offsets.get(half)));
      }
    }
    code.fence(frame.vectors().registerClass(), reals);
    return reals;
  }

  /** A half is one of the two rows or, in squares, one of the vector's two pairs of columns. */
  private int index(int rowPair, int vector, int half) {
    return (vector * rowPairs + rowPair) * 2 + half;
  }

  /** A load of two vectors reaches only 1 KiB from its base, so a long block has several. */
  private Place place(Value inputs, Value weights, Dim pair) {
    Dim base = pair.isConstant() ? pair.floorDiv(NEAR_PAIRS).times(NEAR_PAIRS) : Dim.ZERO;
    BiFunction<Value, Long, Value> address =
        (start, bytes) -> {
          Value near = frame.address(start, Scalar.I8, base.times(bytes));
          return frame.address(
              tiles.layout().pairs() < NEAR_PAIRS ? near : code.opaque(near),
              Scalar.I8,
              pair.minus(base).times(bytes));
        };
    return new Place(
        address.apply(inputs, (long) UnpackedTiles.PAIR_BYTES),
        address.apply(weights, 2L * vectors * UnpackedTiles.VECTOR_BYTES));
  }

  private List<Value> rows(Scalar scalar, Place place) {
    return IntStream.range(0, rowPairs).mapToObj(i -> load(scalar, place.inputs(), i)).toList();
  }

  private List<Value> columns(Scalar scalar, Place place, int vector) {
    return List.of(
        load(scalar, place.weights(), 2 * vector), load(scalar, place.weights(), 2 * vector + 1));
  }

  private Value load(Scalar scalar, Value base, int vector) {
    return code.load(scalar.lanes(LANES), code.address(base, scalar, (long) vector * LANES));
  }

  private void fence(List<Code.Variable> sums, int vector) {
    code.fence(
        frame.vectors().registerClass(),
        sums.subList(index(0, vector, 0), index(0, vector + 1, 0)).stream()
            .map(code::get)
            .toList());
  }
}
