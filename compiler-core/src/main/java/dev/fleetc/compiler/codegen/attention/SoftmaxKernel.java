package dev.fleetc.compiler.codegen.attention;

import com.google.common.collect.Iterables;
import com.google.common.collect.ListMultimap;
import com.google.common.graph.Traverser;
import dev.fleetc.compiler.codegen.element.Element;
import dev.fleetc.compiler.codegen.element.ElementEmitter;
import dev.fleetc.compiler.codegen.element.Lowering;
import dev.fleetc.compiler.codegen.element.Scope;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Indices;
import dev.fleetc.compiler.codegen.kernel.Kernel;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Lanes;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Shape;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.codegen.math.Real;
import dev.fleetc.compiler.codegen.math.Transcendentals;
import dev.fleetc.compiler.codegen.matmul.Epilogue;
import dev.fleetc.compiler.codegen.matmul.Prefetcher;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.CompositeKind;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.target.Target;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.function.BinaryOperator;

/**
 * A softmax or its logarithm along the last axis, with the work around it. It keeps a row in
 * scratch memory, where plain loops would compute each element several times.
 */
public record SoftmaxKernel(Function function, Target target, Node softmax) implements Kernel {
  /**
   * Rows that are interleaved, to hide the latency of the chains that find each maximum and sum.
   */
  private static final int ROWS = 4;

  private static final int COST = 24;

  public static Optional<Kernel> of(Function function, Target target) {
    List<Node> nodes = function.body().nodes();
    Dim lanes = Dim.of(target.vectors().lanes());
    return nodes.stream()
        .filter(node -> is(node, CompositeKind.SOFTMAX) || is(node, CompositeKind.LOG_SOFTMAX))
        .findFirst()
        .filter(
            node ->
                node.dtype() == DType.F32
                    && !lanes.isAtLeast(node.dim(-1))
                    && function.contraction().isEmpty())
        .filter(node -> isReadInPlace(node, function.body().users()))
        .map(node -> new SoftmaxKernel(function, target, node));
  }

  private static boolean is(Node node, CompositeKind kind) {
    return node.op().equals(new Op.Composite(kind, List.of(node.rank() - 1)));
  }

  private static boolean isReadInPlace(Node node, ListMultimap<Node, Node> users) {
    return Iterables.all(
        Traverser.<Node>forGraph(users::get).breadthFirst(users.get(node)), Node::isElementwise);
  }

  @Override
  public String llvm(String symbol) {
    Frame frame = new Frame(function, target);
    Frame.Range rows = frame.share(Dim.product(rowSizes()));
    int count = interleaved();
    Dim grouped = frame.fix(rows.to().minus(rows.to().minus(rows.from()).mod(Dim.of(count))));
    frame.loop(new Frame.Range(rows.from(), grouped), count, first -> rows(frame, first, count));
    if (count > 1) {
      frame.loop(new Frame.Range(grouped, rows.to()), 1, first -> rows(frame, first, 1));
    }
    return frame.finish(symbol);
  }

  /** Long rows go one by one, since several would not stay in the first cache. */
  private int interleaved() {
    Dim longest = Dim.of(target.vectors().l1Bytes() / (ROWS * Float.BYTES));
    boolean few = Dim.product(rowSizes()).bounds().max() < ROWS;
    return few || softmax.dim(-1).isAtLeast(longest) ? 1 : ROWS;
  }

  private void rows(Frame frame, Dim first, int count) {
    Code code = frame.code();
    Lowering lowering = new Lowering();
    Element.Axis row = lowering.axis(Dim.product(rowSizes()));
    Element.Axis column = lowering.axis(softmax.dim(-1));
    List<Dim> index =
        Indices.join(Indices.unflatten(row.index(), rowSizes()), List.of(column.index()));
    Element input = lowering.at(softmax.operand(0), index);
    Epilogue epilogue = new Epilogue(lowering, function, softmax, index);
    Shape vector = Scalar.F32.lanes(target.vectors().lanes());
    Value least = Value.real(Scalar.F32, Double.NEGATIVE_INFINITY);
    BiFunction<Integer, Dim, Value> slot =
        (r, at) -> frame.address(frame.scratch(), Scalar.F32, paddedRow().times(r).plus(at));
    List<Integer> all = Builder.axes(count);
    boolean logarithm = is(softmax, CompositeKind.LOG_SOFTMAX);
    List<Prefetcher.Stream> streams = streams(frame, input, index, count);

    // A NaN may be missed here, since its own power spoils the sum.
    BinaryOperator<Value> greater = (a, b) -> code.select(code.compare("olt", a, b), b, a);
    List<Code.Variable> most =
        all.stream().map(r -> code.variable(code.splat(least, vector.lanes()))).toList();
    frame.vectorLoop(
        column.extent(),
        vector.lanes(),
        (at, lanes) -> {
          for (int r : all) {
            Scope scope = new Scope().at(row, first.plus(r)).along(column, at, lanes);
            Value x =
                lanes.fill(
                    code, new ElementEmitter(frame).value(input, scope), least, vector.lanes());
            code.store(x, slot.apply(r, at));
            code.set(most.get(r), greater.apply(code.get(most.get(r)), x));
          }
        });

    List<Value> maxima = most.stream().map(x -> Lanes.combine(code, code.get(x), greater)).toList();
    List<Code.Variable> sums = all.stream().map(r -> code.variable(Value.zero(vector))).toList();
    frame.loop(
        Frame.Range.upTo(column.extent()),
        vector.lanes(),
        at -> {
          for (int r : all) {
            Value shifted = code.op("fsub", code.load(vector, slot.apply(r, at)), maxima.get(r));
            Value power = Transcendentals.exp(new Real(code, shifted)).value();
            code.store(logarithm ? shifted : power, slot.apply(r, at));
            Scope place = new Scope().at(row, first.plus(r)).at(column, at);
            streams.forEach(stream -> code.prefetch(stream.address(frame, place), 2));
            code.set(sums.get(r), code.op("fadd", code.get(sums.get(r)), power));
          }
        });

    for (int r : all) {
      Value sum = Lanes.combine(code, code.get(sums.get(r)), (a, b) -> code.op("fadd", a, b));
      Value norm =
          logarithm
              ? Transcendentals.log(new Real(code, sum)).value()
              : code.op("fdiv", Value.real(Scalar.F32, 1), sum);
      frame.vectorLoop(
          column.extent(),
          vector.lanes(),
          (at, lanes) ->
              epilogue.store(
                  frame,
                  code.op(logarithm ? "fsub" : "fmul", code.load(vector, slot.apply(r, at)), norm),
                  new Scope().at(row, first.plus(r)).along(column, at, lanes)));
    }
  }

  /**
   * What to fetch while the powers leave memory idle: these rows' results and the next rows'
   * inputs, if they may be too large for the cache.
   */
  private List<Prefetcher.Stream> streams(Frame frame, Element input, List<Dim> index, int count) {
    List<Prefetcher.Stream> streams = new ArrayList<>();
    if (softmax.type().count().bounds().max() < target.vectors().l2Bytes() / 2 / Float.BYTES) {
      return streams;
    }
    Dim offset = Indices.flatten(index, softmax.dims());
    streams.add(new Prefetcher.Stream(frame.output(), function.result().dtype(), offset));
    for (Element part : input.parts()) {
      if (part.form() instanceof Element.Load load && load.offset().equals(offset)) {
        Dim next = offset.plus(softmax.dim(-1).times(count));
        streams.add(new Prefetcher.Stream(frame.tensor(load.parameter()), part.dtype(), next));
      }
    }
    return streams;
  }

  @Override
  public Dim scratchBytes() {
    return paddedRow().times((long) Float.BYTES * interleaved());
  }

  @Override
  public Dim work() {
    return softmax.type().count().times(COST).floorDiv(target.vectors().lanes());
  }

  @Override
  public String path() {
    return "softmax";
  }

  private List<Dim> rowSizes() {
    return softmax.dims().subList(0, softmax.rank() - 1);
  }

  private Dim paddedRow() {
    return softmax.dim(-1).ceilDiv(target.vectors().lanes()).times(target.vectors().lanes());
  }
}
