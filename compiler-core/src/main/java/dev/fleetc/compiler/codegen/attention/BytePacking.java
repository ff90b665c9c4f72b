package dev.fleetc.compiler.codegen.attention;

import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Lanes;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.target.MultiplyAdd;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;

/** Puts rounded operands into scratch memory, as the bytes that the target's instructions read. */
final class BytePacking {
  private static final int MIDDLE = 128;

  private final Group group;
  private final Frame frame;
  private final Code code;
  private final Heads heads;
  private final Scratch scratch;
  private final int lanes;
  private final ByteOrder order;

  /**
   * Of queries and keys. Where the instruction would widen them at each use, they are stored so.
   */
  private final Scalar element;

  /** What is added to a query's integers, to give the instruction the signedness that it takes. */
  private final int offset;

  BytePacking(Group group, ByteOrder order, MultiplyAdd forScores) {
    this.element = forScores.parts() == 1 ? Scalar.I8 : Scalar.I16;
    this.offset = element == Scalar.I8 ? MIDDLE - forScores.inputOffset() : 0;
    this.group = group;
    this.frame = group.frame();
    this.code = frame.code();
    this.heads = group.heads();
    this.scratch = group.scratch();
    this.lanes = group.lanes();
    this.order = order;
  }

  /** Gives the queries' greatest magnitude. */
  Value queries(Dim first, Dim rows) {
    Rounder rounder = new Rounder(group);
    frame.loop(
        rows,
        row -> {
          group.prefetchQuery(first.plus(row));
          Rounder.Row query =
              rounder.round(heads.depth(), c -> group.query(first.plus(row), c), offset);
          storeRow(query, scratch.query(row, Dim.ZERO));
          group.store(query.step(), scratch.queryStep(row));
        });
    return rounder.greatest();
  }

  /** Gives the keys' greatest magnitude. The last key fills its vector. */
  Value keys() {
    Rounder rounder = new Rounder(group);
    // A vector of keys waits in the scores' memory to be transposed.
    frame.loop(
        Frame.Range.upTo(heads.keys()),
        lanes,
        first -> {
          frame.loop(
              Dim.of(lanes),
              lane -> {
                Dim place = first.plus(lane);
                Dim present = frame.fix(place.min(heads.keys().plus(-1)));
                group.prefetchKey(place);
                Rounder.Row key = rounder.round(heads.depth(), c -> group.key(present, c), 0);
                storeRow(key, scratch.score(lane, Dim.ZERO));
                group.store(key.step(), scratch.keyStep(place));
                group.store(
                    code.op("mul", rounder.total(key), Value.integer(Scalar.I32, -offset)),
                    scratch.keyOffset(place));
              });
          for (int word = 0; word < words(); word += lanes) {
            Dim start = Dim.of(word);
            List<Value> square =
                IntStream.range(0, lanes)
                    .mapToObj(
                        lane -> rounder.bits(group.vector(scratch.score(Dim.of(lane), start))))
                    .toList();
            List<Value> columns = Lanes.transposed(code, square);
            for (int i = 0; i < Math.min(lanes, words() - word); i++) {
              group.store(columns.get(i), scratch.keyWords(first, start.plus(i), words()));
            }
          }
        });
    return rounder.greatest();
  }

  /** Gives whether all values are finite. The last one fills its vector. */
  Value values(MultiplyAdd instruction) {
    Rounder rounder = new Rounder(group);
    frame.loop(
        scratch.packedKeys().floorDiv(Scratch.WORD),
        word -> {
          List<Value> words =
              new ArrayList<>(
                  Collections.nCopies(
                      scratch.padded(heads.width()) / lanes, Value.zero(Scalar.I32.lanes(lanes))));
          for (int k = 0; k < Scratch.WORD; k++) {
            Dim place = word.times(Scratch.WORD).plus(k);
            Dim present = frame.fix(place.min(heads.keys().plus(-1)));
            group.prefetchValue(place);
            Rounder.Row value = rounder.round(heads.width(), c -> group.value(present, c), 0);
            group.store(value.step(), scratch.valueStep(place));
            int shift = Byte.SIZE * (order == ByteOrder.LITTLE_ENDIAN ? k : Scratch.WORD - 1 - k);
            for (int v = 0; v < words.size(); v++) {
              Value low = code.op("and", value.integers().get(v), Value.integer(Scalar.I32, 0xFF));
              Value placed = code.op("shl", low, Value.integer(Scalar.I32, shift));
              words.set(v, code.op("or", words.get(v), placed));
            }
          }
          for (int v = 0; v < words.size(); v++) {
            storeWords(
                words.get(v), scratch.valueWords(word, Dim.of((long) v * lanes)), instruction);
          }
        });
    return code.compare(
        "olt", rounder.greatest(), Value.real(Scalar.F32, Double.POSITIVE_INFINITY));
  }

  /** Rounds a block's powers times their values' steps. A row's bytes replace its first floats. */
  void weights(Dim rows, Dim first, Dim keys) {
    Rounder rounder = new Rounder(group);
    rounder.scaleWeights(rows, first, keys);
    frame.loop(
        rows,
        row -> {
          Dim start = scratch.score(row, Dim.ZERO);
          Value inverse = group.scalar(scratch.inverseWeightStep(row));
          frame.loop(
              Frame.Range.upTo(keys),
              lanes,
              key ->
                  code.store(
                      code.cast("trunc", rounder.weights(row, key, inverse), Scalar.I8),
                      group.address(start, key)));
        });
  }

  /** The words that hold a query or a key. */
  int words() {
    return (heads.depth() * element.bits() + Integer.SIZE - 1) / Integer.SIZE;
  }

  /** Stores a query or a key. Its last vector has zeros for the rest of its last word. */
  private void storeRow(Rounder.Row row, Dim start) {
    for (int k = 0; k < heads.depth(); k += lanes) {
      code.store(
          code.cast("trunc", row.integers().get(k / lanes), element),
          code.address(group.address(start), element, k));
    }
  }

  /** Stores one step's weights, of which each lane holds its own in the order of memory. */
  private void storeWords(Value words, Dim start, MultiplyAdd instruction) {
    int[] sources = new int[Scratch.WORD * lanes];
    for (int i = 0; i < sources.length; i++) {
      sources[instruction.position(i / Scratch.WORD, i % Scratch.WORD, lanes)] = i;
    }
    group.store(
        code.shuffle(code.reinterpret(words, Scalar.I8), sources.length, i -> sources[i]), start);
  }
}
