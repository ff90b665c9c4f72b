package dev.fleetc.compiler.codegen.matmul;

import com.google.common.math.LongMath;
import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.SharedInput;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Lanes;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.weights.CompactWeights;
import java.util.List;
import java.util.Optional;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/**
 * Cuts a product's rows into blocks whose heights differ by at most a tile. A unit of work is one
 * block against one panel of weights, and each task takes a run of consecutive units.
 */
public record RowBlocks(Frame frame, Tiling tiling, int mostRows) {
  public interface Body {
    void accept(Dim batch, Frame.Range block, Frame.Range panels);
  }

  /** The rows that one call of a product computes, and the heights of the tiles that cover them. */
  record Rows(Frame.Range rows, List<Integer> heights) {
    static Rows all(Tiling tiling) {
      return new Rows(Frame.Range.upTo(tiling.allRows()), tiling.heights());
    }

    /** The pixels of the call's band, which may have any number of lines. */
    static Rows band(Frame frame, Tiling tiling) {
      List<Dim> sizes = tiling.shape().rowSizes();
      Dim width = sizes.get(2);
      Frame.Range lines = frame.band(sizes.get(0).times(sizes.get(1)));
      int common = width.isConstant() ? (int) LongMath.gcd(width.value(), tiling.rows()) : 1;
      return new Rows(
          new Frame.Range(lines.from().times(width), lines.to().times(width)),
          Stream.of(tiling.rows(), Math.max(2, common), common)
              .filter(height -> height <= tiling.rows())
              .distinct()
              .toList());
    }
  }

  /** Describes these blocks for the linker, if they are a parameter's rows times one matrix. */
  public static Optional<SharedInput> sharing(
      Function function, Node input, Tiling tiling, int mostRows, List<?> preparation) {
    Contraction shape = tiling.shape();
    if (!(shape.node().op() instanceof Op.Dot && input.op() instanceof Op.Parameter)
        || shape.weights().rank() != 2
        || !(shape.hasConstantWeights() || CompactWeights.of(shape.node()).isPresent())) {
      return Optional.empty();
    }
    long kept = tiling.hasSmallWeights() ? tiling.packedBytes().value() : 0;
    return Optional.of(
        new SharedInput(
            function.body().parameters().indexOf(input),
            tiling.allRows(),
            mostRows,
            (double) kept / tiling.unit().l2Bytes(),
            List.of(shape.weights().type(), mostRows, tiling.rows(), tiling.panelColumns()),
            preparation));
  }

  /** Loops over the running task's blocks, and gives the body the range of panels for each. */
  public void forEach(Dim batches, Body body) {
    forEach(batches, Frame.Range.upTo(tiling.allRows()), body);
  }

  /** The same, for a range of the rows. */
  void forEach(Dim batches, Frame.Range range, Body body) {
    Dim rows = range.from().is(0) ? range.to() : frame.fix(range.to().minus(range.from()));
    Dim panels = frame.fix(tiling.panels());
    Dim blocks = count(rows, batches.times(panels));
    Dim tiles = frame.fix(rows.ceilDiv(tiling.rows()));
    UnaryOperator<Dim> start =
        block ->
            frame.fix(range.from().plus(block.times(tiles).floorDiv(blocks).times(tiling.rows())));
    Frame.Range units = frame.share(batches.times(blocks).times(panels));
    frame.loop(
        new Frame.Range(frame.fix(units.from().floorDiv(panels)), units.to().ceilDiv(panels)),
        1,
        i -> {
          Dim batch = batches.is(1) ? Dim.ZERO : frame.fix(i.floorDiv(blocks));
          Dim number = frame.fix(i.minus(batch.times(blocks)));
          Dim first = start.apply(number);
          Frame.Range block =
              new Frame.Range(first, frame.fix(start.apply(number.plus(1)).min(range.to())));
          Dim from = frame.fix(units.from().minus(i.times(panels)).max(Dim.ZERO));
          Dim to = frame.fix(units.to().minus(i.times(panels)).min(panels));
          frame.when(
              List.of(block.to().minus(first).plus(-1)),
              () -> body.accept(batch, block, new Frame.Range(from, to)));
        });
  }

  /**
   * The number of blocks: enough for each to fit the cache, and more where the units of work would
   * not divide evenly among the tasks.
   */
  private Dim count(Dim rows, Dim panels) {
    Code code = frame.code();
    Dim least = frame.fix(rows.ceilDiv(mostRows));
    Dim tasks = frame.tasks();
    Dim units = least.times(panels);
    Value even = code.compare("eq", frame.value(units.mod(tasks)), Value.index(0));
    Value many = frame.holds(List.of(units.minus(tasks.times(8))), Lanes.ONE);
    Value flat = frame.holds(List.of(Dim.of(tiling.rows()).minus(rows)), Lanes.ONE);
    Value keep = code.op("or", code.op("or", even, many), flat);
    return frame.bind(
        code.select(keep, frame.value(least), frame.value(least.ceilDiv(tasks).times(tasks))));
  }
}
