package dev.fleetc.compiler.codegen.matmul.blockwise;

import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Shape;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.codegen.matmul.CompactPanels;
import dev.fleetc.compiler.codegen.matmul.Panel;
import dev.fleetc.compiler.codegen.matmul.Prefetcher;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.weights.CompactWeights;
import dev.fleetc.compiler.target.MultiplyAdd;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/**
 * The usual micro-kernel of {@link PackedTiles}. The registers hold one block's integer sums. The
 * float totals, which change once a block, lie in memory.
 */
final class BlockTile {
  /** The pairs of steps whose sums fit 16 bits: 16 products of at most 15 × 127. */
  private static final int NARROW_PAIRS = 4;

  private final Frame frame;
  private final Code code;
  private final BlockLayout layout;
  private final MultiplyAdd multiplyAdd;
  private final Panel panel;
  private final int rows;
  private final int vectors;
  private final int lanes;
  private final Value totals;

  /** Starts a tile, whose totals lie row after row at that address. */
  BlockTile(Frame frame, BlockLayout layout, Panel panel, int rows, Value totals) {
    this.frame = frame;
    this.code = frame.code();
    this.layout = layout;
    this.multiplyAdd = layout.tiling().multiplyAdd();
    this.panel = panel;
    this.rows = rows;
    this.vectors = panel.vectors();
    this.lanes = layout.tiling().lanes();
    this.totals = totals;
  }

  /** Multiplies the panel by the rounded rows that start at this address. */
  void multiply(Value rounded) {
    for (int i = 0; i < rows * vectors; i++) {
      code.store(Value.zero(Scalar.F32.lanes(lanes)), total(i));
    }
    frame.loop(
        Dim.of(layout.blocks()),
        block -> {
          Value record = frame.address(rounded, Scalar.I8, block.times(layout.recordBytes()));
          Value weights =
              frame.address(
                  frame.tensor(layout.product().values()),
                  Scalar.I8,
                  layout.weightOffset(panel, block));
          addToTotals(block, record, sums(record, weights));
        });
  }

  /** A block's sums, before the zero points are taken off. */
  private List<Value> sums(Value record, Value weights) {
    // Without fences, LLVM would load all the inputs of a round at once, and spill.
    int round = frame.vectors().registerClass().isEmpty() ? 1 : NARROW_PAIRS;
    List<Code.Variable> sums =
        IntStream.range(0, rows * vectors)
            .mapToObj(i -> code.variable(Value.zero(Scalar.I32.lanes(lanes))))
            .toList();
    int whole = layout.pairs() / round;
    frame.loop(Dim.of(whole), i -> addPairs(sums, record, weights, i.times(round), round));
    if (layout.pairs() % round != 0) {
      addPairs(sums, record, weights, Dim.of((long) whole * round), layout.pairs() % round);
    }
    return sums.stream().map(code::get).toList();
  }

  private void addPairs(
      List<Code.Variable> variables, Value record, Value weights, Dim first, int count) {
    int pairBytes = vectors * 4 * lanes;
    Value packed = frame.address(weights, Scalar.I8, first.times(pairBytes));
    Value inputs = frame.address(record, layout.input(), first.times(BlockLayout.PAIR));
    Prefetcher.ahead(code, packed, count * pairBytes);
    boolean narrow = multiplyAdd.saturates();
    List<Value> sums = new ArrayList<>();
    variables.forEach(sum -> sums.add(narrow ? Value.zero(words()) : code.get(sum)));
    for (int step = 0; step < 2 * count; step++) {
      addStep(
          sums,
          inputs(inputs, step),
          code.address(packed, Scalar.I8, (long) (step / 2) * pairBytes),
          step % 2 == 1);
    }
    for (int i = 0; i < sums.size(); i++) {
      Code.Variable sum = variables.get(i);
      code.set(sum, narrow ? multiplyAdd.addPairs(code, code.get(sum), sums.get(i)) : sums.get(i));
    }
  }

  /** Gives a row's inputs of one part of a step, which counts from this address. */
  private BiFunction<Integer, Integer, Value> inputs(Value first, int step) {
    IntFunction<Value> start = row -> code.address(first, Scalar.I8, row * layout.rowBytes());
    int inLane = 4 / multiplyAdd.parts();
    return (row, part) ->
        spread(
            code.address(start.apply(row), layout.input(), 4L * step + (long) part * inLane),
            inLane);
  }

  private void addStep(
      List<Value> sums, BiFunction<Integer, Integer, Value> inputs, Value packed, boolean high) {
    List<Value> weights =
        IntStream.range(0, vectors)
            .mapToObj(v -> nibbles(code.address(packed, Scalar.I32, (long) v * lanes), high))
            .toList();
    for (int part = 0; part < multiplyAdd.parts(); part++) {
      for (int row = 0; row < rows; row++) {
        Value input = inputs.apply(row, part);
        for (int v = 0; v < vectors; v++) {
          int i = row * vectors + v;
          sums.set(i, add(sums.get(i), input, weights.get(v), part));
        }
        fence(sums.subList(row * vectors, (row + 1) * vectors));
      }
    }
  }

  private Value add(Value sums, Value input, Value weights, int part) {
    if (multiplyAdd.saturates()) {
      return code.op("add", sums, multiplyAdd.pairs(code, weights, input));
    }
    if (multiplyAdd.parts() == 1) {
      // The inputs are signed, so the weights take the unsigned side.
      return multiplyAdd.accumulate(code, sums, weights, input);
    }
    Value wide = code.cast("zext", code.reinterpret(weights, Scalar.I8), Scalar.I16);
    int count = input.lanes();
    return multiplyAdd.accumulate(
        code, sums, input, code.shuffle(wide, count, i -> part * count + i));
  }

  /** One step's weights, as a byte each. */
  private Value nibbles(Value address, boolean high) {
    Value both = code.load(Scalar.I32.lanes(lanes), address);
    Value low = high ? code.op("lshr", both, Value.integer(Scalar.I32, 4)) : both;
    return code.op("and", low, Value.integer(Scalar.I32, 0x0F0F0F0F));
  }

  /** Repeats this many inputs in every lane. */
  private Value spread(Value address, int count) {
    Scalar all = count == 1 ? Scalar.I16 : Scalar.I32;
    Value repeated = code.splat(code.load(all.lanes(1), address), lanes);
    return count == 2 ? code.reinterpret(repeated, Scalar.I16) : repeated;
  }

  /** Takes the zero points off by sum(x (w - z)) = sum(x w) - z sum(x), and scales. */
  private void addToTotals(Dim block, Value record, List<Value> sums) {
    CompactWeights.Blocks blocks = layout.product().blocks();
    CompactPanels perBlock = layout.perBlock();
    Dim count = Dim.of(layout.blocks());
    List<Value> zeroPoints = perBlock.load(frame, blocks.zeroPoints(), panel.place(), count, block);
    List<Value> exact = new ArrayList<>();
    for (int row = 0; row < rows; row++) {
      Value negated = field(record, row, layout.totalOffset(), Scalar.I32);
      for (int v = 0; v < vectors; v++) {
        Value zeroPoint = code.cast("zext", zeroPoints.get(v), Scalar.I32);
        Value sum = sums.get(row * vectors + v);
        exact.add(multiplyAdd.forAnyWeights().accumulateLanes(code, sum, negated, zeroPoint));
      }
      fence(exact.subList(row * vectors, exact.size()));
    }
    List<Value> scales = perBlock.load(frame, blocks.scales(), panel.place(), count, block);
    for (int row = 0; row < rows; row++) {
      Value step = field(record, row, layout.scaleOffset(), Scalar.F32);
      for (int v = 0; v < vectors; v++) {
        int i = row * vectors + v;
        Value real = code.op("fmul", code.cast("sitofp", exact.get(i), Scalar.F32), scales.get(v));
        code.store(code.math("fmuladd", real, step, code.load(real.shape(), total(i))), total(i));
      }
    }
  }

  private Value field(Value record, int row, int offset, Scalar scalar) {
    Value address = code.address(record, Scalar.I8, row * layout.rowBytes() + offset);
    return code.splat(code.load(scalar.lanes(1), address), lanes);
  }

  private Value total(int index) {
    return code.address(totals, Scalar.F32, (long) index * lanes);
  }

  private Shape words() {
    return Scalar.I16.lanes(2 * lanes);
  }

  private void fence(List<Value> values) {
    code.fence(frame.vectors().registerClass(), List.copyOf(values));
  }
}
