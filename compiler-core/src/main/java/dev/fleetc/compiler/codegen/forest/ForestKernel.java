package dev.fleetc.compiler.codegen.forest;

import static dev.fleetc.compiler.codegen.loop.Scalar.I8;
import static dev.fleetc.compiler.ir.forest.ForestLayout.GROUP_COUNT;
import static dev.fleetc.compiler.ir.forest.ForestLayout.GROUP_TREES;

import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Kernel;
import dev.fleetc.compiler.codegen.kernel.Memory;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Lanes;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.forest.ForestLayout;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.target.Target;
import java.util.List;
import java.util.function.BiConsumer;

/**
 * Runs {@link Op.Forest}. Each task takes its rows in blocks, and turns a block into keys. A tile
 * is a block with as many groups of trees as fit: one for a full block, so that its nodes stay in
 * the first cache, and many for a single row. {@link Walks} finds a tile's leaves, and {@link
 * Totals} combines them. The code knows nothing of the trees, not even their number.
 */
public final class ForestKernel implements Kernel {
  /** The rows of a full block. */
  private static final int MAX_ROWS = Walks.CAPACITY / GROUP_TREES;

  /** A row takes about one instruction for this many words of a usual forest's table. */
  private static final int WORDS_FOR_EACH_INSTRUCTION = 16;

  private static final int MAX_INSTRUCTIONS_FOR_EACH_ROW = 20_000;

  private final Function function;
  private final Target target;
  private final Node x;
  private final Node table;
  private final ForestLayout layout;

  /** The keys of one row. */
  private final Dim slots;

  private final Dim blockRows;

  public ForestKernel(Function function, Target target) {
    this.function = function;
    this.target = target;
    x = function.result().operand(0);
    table = function.result().operand(1);
    layout = new ForestLayout(x.dtype(), (int) function.result().dim(1).value());
    slots = x.dim(1).times(2).plus(1);
    Dim fitting = Dim.of(target.vectors().l2Bytes() / 4).floorDiv(rowBytes());
    blockRows = fitting.min(Dim.of(MAX_ROWS)).min(x.dim(0)).max(Dim.ONE);
  }

  @Override
  public String llvm(String symbol) {
    Frame frame = new Frame(function, target);
    Table words = new Table(frame.code(), frame.tensor(table), layout);
    Dim block = frame.fix(blockRows);
    Value keys = frame.address(frame.scratch(), I8, Dim.of(Walks.SCRATCH_BYTES));
    Value sums = frame.address(keys, words.word(), block.times(slots));
    Walks walks = new Walks(frame, words, keys, slots);
    Totals totals = new Totals(frame, words, ((Op.Forest) function.result().op()).combine(), sums);
    Frame.Range mine = frame.share(x.dim(0));
    repeat(
        frame,
        frame.fix(mine.to().minus(mine.from()).max(Dim.ZERO)),
        block,
        (offset, rows) -> {
          Dim first = mine.from().plus(offset);
          frame.loop(
              rows,
              row -> {
                Value own = frame.address(keys, words.word(), row.times(slots));
                writeKeys(frame, words, first.plus(row), own);
                totals.clear(row);
              });
          repeat(
              frame,
              frame.bind(words.index(Value.index(0), GROUP_COUNT)),
              frame.fix(Dim.of(MAX_ROWS).floorDiv(rows)),
              (group, groups) -> {
                walks.findLeaves(rows, group, groups);
                totals.combine(walks, rows, groups);
              });
          frame.loop(rows, row -> totals.finish(row, first.plus(row)));
        });
    return frame.finish(symbol);
  }

  @Override
  public Dim scratchBytes() {
    return blockRows.times(rowBytes()).plus(Walks.SCRATCH_BYTES);
  }

  @Override
  public Dim work() {
    Dim walking =
        table
            .dim(0)
            .floorDiv(WORDS_FOR_EACH_INSTRUCTION)
            .min(Dim.of(MAX_INSTRUCTIONS_FOR_EACH_ROW));
    return x.dim(0).times(walking.plus(slots));
  }

  @Override
  public String path() {
    return "forest";
  }

  /** A row's keys and totals. */
  private Dim rowBytes() {
    return slots.plus(layout.width()).times(x.dtype().bytes());
  }

  /** Covers a count in pieces, and gives the body the start and the length of each. */
  private static void repeat(Frame frame, Dim count, Dim piece, BiConsumer<Dim, Dim> body) {
    frame.loop(
        frame.fix(count.ceilDiv(piece)),
        i -> {
          Dim start = frame.fix(i.times(piece));
          body.accept(start, frame.fix(count.minus(start).min(piece)));
        });
  }

  /** The vector form of {@link ForestLayout#key}. */
  private void writeKeys(Frame frame, Table words, Dim row, Value keys) {
    Code code = frame.code();
    Memory memory = new Memory(frame);
    Value zero = Value.integer(words.word(), 0);
    Value ones = Value.integer(words.word(), -1);
    Value middle = Value.integer(words.word(), layout.key(0));
    Value infinity = Value.integer(words.word(), layout.bits(Double.POSITIVE_INFINITY));
    code.store(zero, keys);
    frame.vectorLoop(
        x.dim(1),
        Math.max(1, frame.vectors().bytes() / x.dtype().bytes()),
        (feature, lanes) -> {
          Dim offset = row.times(x.dim(1)).plus(feature);
          Dim each = lanes.count() == 1 ? offset : offset.plus(Dim.of(Lanes.LANE));
          Value bits = memory.read(frame.tensor(x), words.word(), each, lanes);
          Value magnitude = code.op("and", bits, code.op("xor", middle, ones));
          Value key =
              code.select(
                  code.compare("slt", bits, zero),
                  code.op("sub", middle, magnitude),
                  code.op("add", middle, magnitude));
          Value missing = code.compare("sgt", magnitude, infinity);
          memory.writeInterleaved(
              List.of(code.select(missing, zero, key), code.select(missing, ones, key)),
              keys,
              feature.times(2).plus(1),
              lanes);
        });
  }
}
