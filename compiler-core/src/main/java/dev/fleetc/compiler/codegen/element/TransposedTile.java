package dev.fleetc.compiler.codegen.element;

import com.google.common.collect.Iterables;
import com.google.common.math.IntMath;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Memory;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Lanes;
import dev.fleetc.compiler.codegen.loop.Shape;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.codegen.math.Arithmetic;
import dev.fleetc.compiler.ir.size.Dim;
import java.math.RoundingMode;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * A square of elements that is computed with the lanes along one loop, and stored with them along
 * the last. Both the loads and the stores of a transpose are then whole vectors.
 */
final class TransposedTile {
  /**
   * An element of up to this many parts is computed by straight code, and a larger one in a loop.
   */
  private static final int UNROLLED_PARTS = 4;

  private final Frame frame;
  private final Code code;
  private final LoopPlan plan;
  private final int width;
  private final Shape row;

  TransposedTile(Frame frame, LoopPlan plan, int width) {
    this.frame = frame;
    this.plan = plan;
    this.width = width;
    code = frame.code();
    row = Arithmetic.stored(plan.element().dtype()).lanes(width);
  }

  /** About how many instructions it takes to turn and store one vector. */
  static int cost(int width) {
    return 3 + IntMath.log2(width, RoundingMode.CEILING);
  }

  /**
   * Computes and stores one tile.
   *
   * @param scope has its lanes along {@code across}
   * @param first where the tile starts on the loop {@code last}
   * @param columns how much of that loop it covers
   */
  void emit(Scope scope, Element.Axis across, Element.Axis last, Dim first, Lanes columns) {
    ElementEmitter emitter = new ElementEmitter(frame);
    Value tile = code.array(row, width);
    boolean whole = columns.equals(Lanes.all(width)) && scope.lanes().equals(columns);
    boolean small = Iterables.size(plan.element().parts()) <= UNROLLED_PARTS;
    int unrolled = whole && small ? width : 1;
    frame.unroll(
        count(columns, last.extent().minus(first)),
        unrolled,
        i -> {
          Value x = emitter.storable(plan.element(), scope.at(last, first.plus(i)));
          code.store(Lanes.all(width).fit(code, code.splat(x, scope.lanes().count())), at(tile, i));
        });
    List<Value> rows =
        Lanes.transposed(
            code, IntStream.range(0, width).mapToObj(i -> load(tile, Dim.of(i))).toList());
    IntStream.range(0, width).forEach(i -> code.store(rows.get(i), at(tile, Dim.of(i))));
    Dim corner = scope.at(last, first).resolve(plan.offset());
    Dim done = Memory.atLane(scope.resolve(across.index()), 0);
    frame.unroll(
        count(scope.lanes(), across.extent().minus(done)),
        whole ? width : 1,
        i -> {
          Dim start = corner.substitute(Map.of(Lanes.LANE.name(), i));
          Dim offset = columns.count() == 1 ? start : start.plus(Dim.of(Lanes.LANE));
          new Memory(frame)
              .write(columns.fit(code, load(tile, i)), frame.output(), offset, columns);
        });
  }

  private static Dim count(Lanes lanes, Dim left) {
    return lanes.mask().isPresent() ? left : Dim.of(lanes.count());
  }

  private Value load(Value tile, Dim index) {
    return code.load(row, at(tile, index));
  }

  private Value at(Value tile, Dim index) {
    return frame.address(tile, row.scalar(), index.times(width));
  }
}
