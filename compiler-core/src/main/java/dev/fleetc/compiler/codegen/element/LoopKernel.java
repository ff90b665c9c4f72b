package dev.fleetc.compiler.codegen.element;

import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Indices;
import dev.fleetc.compiler.codegen.kernel.Kernel;
import dev.fleetc.compiler.codegen.kernel.Memory;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Lanes;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.target.Target;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.LongStream;

/** Any function as vectorized loops: elementwise work, data movement and reductions. */
public final class LoopKernel implements Kernel {
  /** A loop shares its rounds among the tasks only if each gets at least this many. */
  private static final int ROUNDS_FOR_EACH_TASK = 4;

  private static final int LONG_LOOP = 64;
  private static final long SLAB_BYTES = 16 << 10;
  private static final int LEAST_SLABS = 16;
  private static final int SHORT_ROW = 8;
  private static final int MANY_GROUPS = 8;

  private final Function function;
  private final Target target;
  private final List<LoopPlan> plans = new ArrayList<>();

  public LoopKernel(Function function, Target target) {
    this.function = function;
    this.target = target;
    Node result = function.result();
    plan(result, Collections.nCopies(result.rank(), Dim.ZERO));
  }

  /**
   * Plans a part of the result that starts at the given index. A concatenation has a plan for each
   * of its parts.
   */
  private void plan(Node node, List<Dim> origin) {
    List<Dim> dims = function.result().dims();
    if (node.op() instanceof Op.Insert insert) {
      List<Dim> start = new ArrayList<>(origin);
      start.set(insert.axis(), insert.start());
      plan(node.operand(0), start);
      return;
    }
    if (!(node.op() instanceof Op.Concat concat)) {
      Dim start = Indices.flatten(origin, dims);
      plans.add(LoopPlan.of(node, index -> start.plus(Indices.flatten(index, dims))));
      return;
    }
    Dim first = Indices.flatten(origin, dims);
    Optional<LoopPlan> rows =
        hasShortRows(node, concat)
            ? LoopPlan.ofRows(node, index -> first.plus(Indices.flatten(index, dims)))
            : Optional.empty();
    if (rows.isPresent()) {
      plans.add(rows.get());
      return;
    }
    List<Dim> corner = new ArrayList<>(origin);
    for (Node part : node.operands()) {
      plan(part, corner);
      corner.set(concat.axis(), corner.get(concat.axis()).plus(part.dim(concat.axis())));
    }
  }

  /** Whether each part alone would be stored element by element. */
  private static boolean hasShortRows(Node node, Op.Concat concat) {
    return concat.axis() == node.rank() - 1
        && node.rank() > 1
        && node.dtype().bytes() == Float.BYTES
        && Dim.of(SHORT_ROW).isAtLeast(node.dim(-1))
        && node.dim(-2).bounds().max() >= LONG_LOOP / 4
        && node.operands().stream()
            .allMatch(
                part ->
                    !(part.op() instanceof Op.Concat)
                        && (part.dim(-1).is(1) || part.dim(-1).is(2)));
  }

  @Override
  public String llvm(String symbol) {
    Frame frame = new Frame(function, target);
    emit(frame);
    return frame.finish(symbol);
  }

  /** Emits the loops into another kernel of the same function. */
  public void emit(Frame frame) {
    List<Nest> nests = plans.stream().map(plan -> new Nest(frame, plan)).toList();
    if (takesTurns(nests)) {
      Dim rounds = plans.get(0).loops().get(0).extent();
      long step = Math.max(1, rounds.estimate(1) * SLAB_BYTES / leastBytes());
      frame.loop(
          frame.share(rounds.ceilDiv(step)),
          1,
          slab -> {
            Frame.Range range =
                new Frame.Range(slab.times(step), slab.plus(1).times(step).min(rounds));
            nests.forEach(nest -> nest.emit(range));
          });
      return;
    }
    for (Nest nest : nests) {
      List<Dim> nonEmpty = nest.plan.loops().stream().map(loop -> loop.extent().plus(-1)).toList();
      frame.when(nonEmpty, nest::emit);
    }
  }

  /**
   * Whether the parts of a concatenation are written a slab at a time. They share cache lines,
   * which a large result would otherwise fetch again for each part.
   */
  private boolean takesTurns(List<Nest> nests) {
    Set<Optional<Dim>> rounds = nests.stream().map(Nest::outerRounds).collect(Collectors.toSet());
    return nests.size() > 1
        && leastBytes() > target.vectors().l2Bytes() / 2
        && rounds.size() == 1
        && Iterables.getOnlyElement(rounds).filter(n -> n.estimate(1) >= LEAST_SLABS).isPresent();
  }

  private long leastBytes() {
    return function.result().type().bytes().estimate(1);
  }

  @Override
  public Dim work() {
    return plans.stream()
        .map(LoopPlan::work)
        .reduce(Dim.ZERO, Dim::plus)
        .floorDiv(target.vectors().lanes());
  }

  @Override
  public String path() {
    return "loops";
  }

  @Override
  public boolean isSlow() {
    return function.contraction().isPresent();
  }

  /** The code of one plan. */
  private static final class Nest {
    private final Frame frame;
    private final LoopPlan plan;
    private final ElementEmitter emitter;
    private final Optional<Element.Axis> laneLoop;
    private final int width;
    private final boolean interleaved;
    private final boolean transposed;
    private final List<Frame.Range> ranges = new ArrayList<>();

    Nest(Frame frame, LoopPlan plan) {
      this.frame = frame;
      this.plan = plan;
      emitter = new ElementEmitter(frame);
      boolean bytesOnly = Iterables.all(plan.element().parts(), part -> part.dtype().bytes() == 1);
      int lanes = bytesOnly ? frame.vectors().bytes() : frame.vectors().lanes();
      laneLoop = plan.laneLoop(lanes);
      interleaved = laneLoop.filter(plan::interleaves).isPresent();
      transposed = laneLoop.filter(plan::transposes).isPresent();
      // Several vectors at once hide the latency of a fold's chain of steps.
      boolean wide =
          laneLoop
              .filter(l -> plan.isFolded(l) && l.extent().isAtLeast(Dim.of(2L * lanes)))
              .isPresent();
      if (transposed) {
        width = frame.vectors().bytes() / Math.max(Float.BYTES, plan.element().dtype().bytes());
      } else if (bytesOnly || interleaved) {
        width = lanes;
      } else {
        width = lanes * (wide ? 4 : vectorsForLongFunctions(lanes));
      }
    }

    /** Long functions take several vectors at once, unless the loop's rest would waste much. */
    private int vectorsForLongFunctions(int lanes) {
      int vectors = frame.vectors().interleavedVectors();
      Dim group = Dim.of((long) lanes * vectors);
      Dim extent = laneLoop.map(Element.Axis::extent).orElse(Dim.ONE);
      boolean suits =
          Interleaving.helps(plan.element())
              && !(plan.element().form() instanceof Element.Row)
              && (extent.mod(group).is(0) || extent.isAtLeast(group.times(MANY_GROUPS)));
      return suits ? vectors : 1;
    }

    /** The rounds of the outermost loop, if that is a plain one and the others are fixed. */
    Optional<Dim> outerRounds() {
      List<Element.Axis> loops = plan.loops();
      return loops.stream()
          .findFirst()
          .filter(first -> !laneLoop.equals(Optional.of(first)) && !isTiled(first))
          .filter(
              unused ->
                  loops.stream()
                      .skip(1)
                      .allMatch(l -> l.extent().isConstant() && !l.extent().is(0)))
          .map(Element.Axis::extent);
    }

    /** Some rounds of the outermost loop. */
    void emit(Frame.Range outer) {
      rounds().stream().map(Frame.Range::upTo).forEach(ranges::add);
      ranges.set(0, outer);
      level(0, new Scope());
    }

    private List<Dim> rounds() {
      return plan.loops().stream()
          .limit(plan.loops().size() - (interleaved ? 1L : 0))
          .map(
              l ->
                  laneLoop.equals(Optional.of(l)) || isTiled(l)
                      ? l.extent().ceilDiv(width)
                      : l.extent())
          .toList();
    }

    void emit() {
      List<Dim> rounds = rounds();
      if (rounds.isEmpty()) {
        frame.loop(frame.share(Dim.ONE), 1, only -> level(0, new Scope()));
      } else {
        share(rounds);
        level(0, new Scope());
      }
    }

    /**
     * Divides among the tasks the first loop that has enough rounds in this call, or else the
     * outermost.
     */
    private void share(List<Dim> rounds) {
      Code code = frame.code();
      int candidates = 1;
      while (candidates < rounds.size()
          && !rounds.get(candidates - 1).isAtLeast(Dim.of(LONG_LOOP))) {
        candidates++;
      }
      List<Integer> shareable =
          Builder.axes(candidates).stream()
              .filter(i -> i == 0 || rounds.get(i).bounds().max() >= 2 * ROUNDS_FOR_EACH_TASK)
              .toList();
      Value chosen = Value.index(0);
      for (int i : Lists.reverse(shareable)) {
        Dim spare = rounds.get(i).minus(frame.tasks().times(ROUNDS_FOR_EACH_TASK));
        chosen = code.select(frame.holds(List.of(spare), Lanes.ONE), Value.index(i), chosen);
      }
      for (int i = 0; i < rounds.size(); i++) {
        Frame.Range range = Frame.Range.upTo(rounds.get(i));
        if (shareable.contains(i)) {
          Frame.Range part = frame.share(rounds.get(i));
          Value shared = code.compare("eq", chosen, Value.index(i));
          range =
              new Frame.Range(
                  frame.bind(code.select(shared, frame.value(part.from()), Value.index(0))),
                  frame.bind(code.select(shared, frame.value(part.to()), frame.value(range.to()))));
        }
        ranges.add(range);
      }
    }

    private void level(int depth, Scope scope) {
      if (depth == ranges.size()) {
        store(scope);
        return;
      }
      Element.Axis loop = plan.loops().get(depth);
      emitter.hoist(plan.element(), plan.loops().subList(depth, plan.loops().size()), scope);
      if (laneLoop.equals(Optional.of(loop))) {
        frame.vectorLoop(
            loop.extent(),
            width,
            ranges.get(depth),
            (first, lanes) -> level(depth + 1, scope.along(loop, first, lanes)));
      } else if (isTiled(loop)) {
        TransposedTile tile = new TransposedTile(frame, plan, width);
        frame.vectorLoop(
            loop.extent(),
            width,
            ranges.get(depth),
            (first, columns) -> tile.emit(scope, laneLoop.orElseThrow(), loop, first, columns));
      } else {
        frame.loop(ranges.get(depth), 1, i -> level(depth + 1, scope.at(loop, i)));
      }
    }

    private boolean isTiled(Element.Axis loop) {
      return transposed && loop.equals(Iterables.getLast(plan.loops()));
    }

    private void store(Scope scope) {
      if (plan.element().form() instanceof Element.Row) {
        List<Value> columns =
            plan.element().operands().stream().map(x -> emitter.storable(x, scope)).toList();
        new Memory(frame)
            .writeInterleaved(columns, frame.output(), scope.resolve(plan.offset()), scope.lanes());
        return;
      }
      if (!interleaved) {
        emitter.store(plan.element(), plan.offset(), scope);
        return;
      }
      Element.Axis last = Iterables.getLast(plan.loops());
      emitter.hoist(plan.element(), List.of(last), scope);
      List<Value> vectors =
          LongStream.range(0, last.extent().value())
              .mapToObj(i -> emitter.storable(plan.element(), scope.at(last, Dim.of(i))))
              .toList();
      Dim first = scope.at(last, Dim.ZERO).resolve(plan.offset());
      new Memory(frame).writeInterleaved(vectors, frame.output(), first, scope.lanes());
    }
  }
}
