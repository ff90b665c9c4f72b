package dev.fleetc.compiler.codegen.matmul.blockwise;

import com.google.common.collect.Lists;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.codegen.matmul.Panel;
import dev.fleetc.compiler.codegen.matmul.Prefetcher;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.weights.CompactWeights;
import dev.fleetc.compiler.target.MultiplyAdd;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * The micro-kernel of {@link PackedTiles} on Arm's dot products, where a conversion, an integer
 * multiplication or a store takes as long as several of them. It uses none of those in its loop:
 * the sums start from {@link FirstSums}, and the totals of a strip of the panel stay in registers.
 */
final class FewRowsTile {
  /** With as many totals, they leave registers for each row's inputs and for the weights. */
  private static final int MOST_SUMS = 10;

  /** The pairs of steps in one round of the loop over a block. */
  private static final int ROUND = 4;

  private final Frame frame;
  private final Code code;
  private final BlockLayout layout;
  private final MultiplyAdd multiplyAdd;
  private final Panel panel;
  private final int rows;
  private final int lanes;
  private final FirstSums firstSums;

  FewRowsTile(Frame frame, BlockLayout layout, Panel panel, int rows, FirstSums firstSums) {
    this.frame = frame;
    this.code = frame.code();
    this.layout = layout;
    this.multiplyAdd = layout.tiling().multiplyAdd();
    this.panel = panel;
    this.rows = rows;
    this.lanes = layout.tiling().lanes();
    this.firstSums = firstSums;
  }

  static boolean suits(BlockLayout layout) {
    return layout.tiling().multiplyAdd().multipliesSignedBytes();
  }

  /** Multiplies the panel by rounded rows, and stores the totals row after row. */
  void multiply(Value rounded, Value results) {
    List<Integer> vectors = IntStream.range(0, panel.vectors()).boxed().toList();
    for (List<Integer> strip : Lists.partition(vectors, Math.max(1, MOST_SUMS / rows))) {
      List<Code.Variable> totals =
          Stream.generate(() -> code.variable(Value.zero(Scalar.F32.lanes(lanes))))
              .limit((long) rows * strip.size())
              .toList();
      frame.loop(
          Dim.of(layout.blocks()),
          block -> {
            Value record = frame.address(rounded, Scalar.I8, block.times(layout.recordBytes()));
            scale(strip, block, record, sums(strip, block, record), totals);
          });
      for (int i = 0; i < totals.size(); i++) {
        long slot = (long) (i / strip.size()) * panel.vectors() + strip.get(i % strip.size());
        code.store(code.get(totals.get(i)), code.address(results, Scalar.F32, slot * lanes));
      }
    }
  }

  /** A block's sums, before the zero points are taken off. */
  private List<Code.Variable> sums(List<Integer> strip, Dim block, Value record) {
    Value weights =
        frame.address(
            frame.tensor(layout.product().values()), Scalar.I8, layout.weightOffset(panel, block));
    List<Code.Variable> sums = firstSums.start(rows * strip.size());
    int whole = layout.pairs() / ROUND;
    frame.loop(Dim.of(whole), i -> add(strip, sums, record, weights, i.times(ROUND), ROUND));
    add(strip, sums, record, weights, Dim.of((long) whole * ROUND), layout.pairs() % ROUND);
    return sums;
  }

  /** Adds so many pairs of steps. A register holds a row's inputs of two pairs. */
  private void add(
      List<Integer> strip,
      List<Code.Variable> sums,
      Value record,
      Value weights,
      Dim first,
      int pairs) {
    int pairBytes = panel.vectors() * 4 * lanes;
    Value packed = frame.address(weights, Scalar.I8, first.times(pairBytes));
    Value inputs = frame.address(record, Scalar.I8, first.times(BlockLayout.PAIR));
    if (strip.get(0) == 0) {
      Prefetcher.ahead(code, packed, pairs * pairBytes);
    }
    for (int pair = 0; pair < pairs; pair += 2) {
      int steps = 2 * Math.min(2, pairs - pair);
      List<Value> registers =
          ofRows(code.address(inputs, Scalar.I32, 2L * pair), Scalar.I32, steps);
      for (int step = 0; step < steps; step += 2) {
        Value address = code.address(packed, Scalar.I8, (long) (pair + step / 2) * pairBytes);
        List<Value> both =
            strip.stream()
                .map(v -> code.address(address, Scalar.I32, (long) v * lanes))
                .map(vector -> code.load(Scalar.I8.lanes(4 * lanes), vector))
                .toList();
        addStep(sums, registers, step, both, "and", 15);
        addStep(sums, registers, step + 1, both, "lshr", 4);
        code.fence(frame.vectors().registerClass(), sums.stream().map(code::get).toList());
      }
    }
  }

  /** Adds the weights that this operation and operand take out of the packed ones. */
  private void addStep(
      List<Code.Variable> sums,
      List<Value> registers,
      int lane,
      List<Value> packed,
      String operation,
      int operand) {
    for (int i = 0; i < sums.size(); i++) {
      Value bytes =
          code.op(operation, packed.get(i % packed.size()), Value.integer(Scalar.I8, operand));
      Value input = code.shuffle(registers.get(i / packed.size()), lanes, any -> lane);
      Value sum = code.get(sums.get(i));
      // The inputs are signed, so the weights take the unsigned side where there is one.
      code.set(
          sums.get(i),
          multiplyAdd.inputOffset() == 0
              ? multiplyAdd.accumulate(code, sum, bytes, input)
              : multiplyAdd.accumulateShifted(code, sum, input, bytes));
    }
  }

  /** Takes the zero points off in floats, which is exact since a sum is below 2^24, and scales. */
  private void scale(
      List<Integer> strip,
      Dim block,
      Value record,
      List<Code.Variable> sums,
      List<Code.Variable> totals) {
    CompactWeights.Blocks blocks = layout.product().blocks();
    Dim count = Dim.of(layout.blocks());
    List<Value> scales =
        layout.perBlock().load(frame, blocks.scales(), panel.place(), count, block);
    Dim first = layout.perBlock().start(panel.place(), count, block);
    Value points =
        code.read(
            Scalar.I8.lanes(strip.size() * lanes),
            frame.address(
                frame.tensor(blocks.zeroPoints()),
                Scalar.I8,
                first.plus((long) strip.get(0) * lanes)));
    Value zeroPoints = code.cast("uitofp", points, Scalar.F32);
    List<Value> fields =
        ofRows(code.address(record, Scalar.I8, layout.scaleOffset()), Scalar.F32, 2);
    for (int i = 0; i < sums.size(); i++) {
      int v = i % strip.size();
      Value stepAndTotal = fields.get(i / strip.size());
      Value exact =
          code.math(
              "fmuladd",
              code.shuffle(zeroPoints, lanes, lane -> v * lanes + lane),
              code.extract(stepAndTotal, 1),
              firstSums.real(code.get(sums.get(i))));
      Value real = code.op("fmul", exact, scales.get(strip.get(v)));
      code.set(
          totals.get(i),
          code.math("fmuladd", real, code.extract(stepAndTotal, 0), code.get(totals.get(i))));
    }
  }

  /** Loads so many elements of each row, given their address in the first. */
  private List<Value> ofRows(Value first, Scalar element, int count) {
    return IntStream.range(0, rows)
        .mapToObj(row -> code.address(first, Scalar.I8, row * layout.rowBytes()))
        .map(address -> code.load(element.lanes(count), address))
        .toList();
  }
}
