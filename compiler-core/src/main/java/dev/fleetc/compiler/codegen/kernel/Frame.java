package dev.fleetc.compiler.codegen.kernel;

import com.google.common.collect.Lists;
import com.google.common.math.IntMath;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Lanes;
import dev.fleetc.compiler.codegen.loop.Lockstep;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.size.Atom;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.target.Packs;
import dev.fleetc.compiler.target.Target;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * A kernel under construction: its arguments, and index arithmetic and loops in terms of {@link
 * Dim}s, so that whatever is known at build time folds away.
 */
public final class Frame {
  private static final int FLEETC_BAD_VALUE = 5;

  /** The indices from {@code from} up to, and without, {@code to}. */
  public record Range(Dim from, Dim to) {
    public static Range upTo(Dim to) {
      return new Range(Dim.ZERO, to);
    }
  }

  private final Code code;
  private final Target.Vectors vectors;
  private final Optional<Packs> packs;
  private final Map<Node, Value> tensors = new HashMap<>();
  private final Map<String, Value> symbols = new HashMap<>();
  private final List<Node> gathers;
  private final Value table;
  private final Value sizes;
  private final Value output;
  private final Value scratch;
  private final Dim task;
  private final Dim tasks;
  private final Code.Variable failed;

  public Frame(Function function, Target target) {
    vectors = target.vectors();
    code =
        new Code(
            target.architecture().workarounds(),
            new Lockstep(vectors.registerClass(), vectors.lanes(), vectors.interleavedVectors()));
    packs = target.architecture().packs();
    gathers = function.gathers();
    table = code.parameter(Scalar.POINTER);
    sizes = code.parameter(Scalar.POINTER);
    scratch = code.parameter(Scalar.POINTER);
    task = bind(code.cast("zext", code.parameter(Scalar.I32), Scalar.I64));
    Value count = code.cast("zext", code.parameter(Scalar.I32), Scalar.I64);
    tasks = bind(code.op("sub", count, Value.index(1))).plus(1);
    for (Node parameter : function.body().parameters()) {
      tensors.put(parameter, entry(table, Scalar.POINTER, tensors.size()));
    }
    output = entry(table, Scalar.POINTER, tensors.size());
    failed = code.variable(Value.integer(Scalar.I1, 0));
  }

  public String finish(String symbol) {
    Value status =
        code.select(
            code.get(failed),
            Value.integer(Scalar.I32, FLEETC_BAD_VALUE),
            Value.integer(Scalar.I32, 0));
    return code.finish(symbol, status, 8 * vectors.bytes());
  }

  public Code code() {
    return code;
  }

  public Target.Vectors vectors() {
    return vectors;
  }

  public Optional<Packs> packs() {
    return packs;
  }

  public Value tensor(Node parameter) {
    return tensors.get(parameter);
  }

  public Value output() {
    return output;
  }

  public Value scratch() {
    return scratch;
  }

  public Dim tasks() {
    return tasks;
  }

  /** The part of the range from 0 to {@code units} that the running task does. */
  public Range share(Dim units) {
    return new Range(
        fix(units.times(task).floorDiv(tasks)), fix(units.times(task.plus(1)).floorDiv(tasks)));
  }

  /** The part of a range that the running task does. */
  public Range share(Range all) {
    Range part = share(fix(all.to().minus(all.from())));
    return new Range(fix(all.from().plus(part.from())), fix(all.from().plus(part.to())));
  }

  /** Those of the result's lines that a call of a kernel with {@link Banding} computes. */
  public Range band(Dim lines) {
    Dim to = bind(entry(sizes, Scalar.I64, -1)).min(lines);
    return new Range(bind(entry(sizes, Scalar.I64, -2)), fix(to));
  }

  /** Whether the scratch memory is as a sibling product has left it. */
  Value followsSibling() {
    return code.compare("ne", entry(sizes, Scalar.I64, -3), Value.index(0));
  }

  /** Makes the kernel return FLEETC_BAD_VALUE if any lane is true. */
  public void failIf(Value condition) {
    code.set(failed, code.op("or", code.get(failed), code.reduce("or", condition)));
  }

  /** Makes the kernel return FLEETC_BAD_VALUE, and fills in the fault record of {@link Kernel}. */
  public void failLookup(Node gather, Value index, Dim extent) {
    code.set(failed, Value.integer(Scalar.I1, 1));
    Value fault = code.load(Scalar.POINTER.lanes(1), code.address(table, Scalar.POINTER, -1));
    code.when(
        code.compare("eq", code.load(Scalar.I64.lanes(1), fault), Value.index(0)),
        () -> {
          code.store(Value.index(gathers.indexOf(gather) + 1L), fault);
          code.store(index, code.address(fault, Scalar.I64, 1));
          code.store(value(extent), code.address(fault, Scalar.I64, 2));
        });
  }

  /** Makes a symbol of a non-negative i64 value, so that it can take part in index arithmetic. */
  public Dim bind(Value value) {
    return bind(value, Long.MAX_VALUE);
  }

  /** The same, for a value with a known limit. */
  public Dim bind(Value value, long max) {
    String name = "v" + symbols.size();
    symbols.put(name, value);
    return Dim.of(new Atom.Symbol(name, max));
  }

  /**
   * Computes a non-negative size at this point, and returns a plain symbol for it. That keeps the
   * polynomials built from it small.
   */
  public Dim fix(Dim dim) {
    return dim.isConstant() ? dim : bind(value(dim));
  }

  boolean isVector(Atom.Symbol symbol) {
    return symbol.equals(Lanes.LANE)
        || (symbols.containsKey(symbol.name()) && symbols.get(symbol.name()).lanes() > 1);
  }

  public boolean varies(Dim dim) {
    return dim.symbols().stream().anyMatch(this::isVector);
  }

  public Value value(Dim dim) {
    return value(dim, Lanes.ONE);
  }

  /**
   * Emits the arithmetic of an index. The constant term is added last, so that neighbouring
   * addresses share all the rest.
   */
  public Value value(Dim dim, Lanes lanes) {
    return Lists.reverse(dim.terms()).stream()
        .map(
            term ->
                Stream.concat(
                        term.factors().stream().map(atom -> value(atom, lanes)),
                        Stream.of(term.coefficient()).filter(c -> c != 1).map(Value::index))
                    .reduce((a, b) -> code.op("mul", a, b))
                    .orElse(Value.index(1)))
        .reduce((a, b) -> code.op("add", a, b))
        .orElse(Value.index(0));
  }

  private Value value(Atom atom, Lanes lanes) {
    if (atom.equals(Lanes.LANE)) {
      return Value.integers(Scalar.I64.lanes(lanes.count()), lane -> lane);
    }
    if (atom instanceof Atom.Symbol symbol) {
      return symbols.containsKey(symbol.name())
          ? symbols.get(symbol.name())
          : entry(sizes, Scalar.I64, Function.symbolIndex(symbol.name()));
    }
    if (atom instanceof Atom.Extreme extreme) {
      return code.math(
          extreme.greatest() ? "smax" : "smin",
          value(extreme.left(), lanes),
          value(extreme.right(), lanes));
    }
    Atom.FloorDiv division = (Atom.FloorDiv) atom;
    Value dividend = value(division.dividend(), lanes);
    Value divisor = value(division.divisor(), lanes);
    Value safe = divisor.isLiteral() ? divisor : code.math("umax", divisor, Value.index(1));
    Value quotient;
    if (division.dividend().isAtLeast(Dim.ZERO)) {
      quotient = code.op("udiv", dividend, safe);
    } else {
      // floor(x / d) = ~(~x / d) for a negative x
      Value sign = code.op("ashr", dividend, Value.index(63));
      quotient = code.op("xor", code.op("udiv", code.op("xor", dividend, sign), safe), sign);
    }
    return division.divisor().isAtLeast(Dim.ONE)
        ? quotient
        : code.select(code.compare("eq", divisor, Value.index(0)), Value.index(0), quotient);
  }

  public Value address(Value base, Scalar element, Dim offset) {
    long constant = offset.constantTerm();
    Dim rest = offset.plus(-constant);
    return code.address(
        rest.is(0) ? base : code.address(base, element, value(rest)), element, constant);
  }

  /** In each lane, whether all the conditions hold. A condition holds if it is not negative. */
  public Value holds(List<Dim> conditions, Lanes lanes) {
    return conditions.stream()
        .map(dim -> code.compare("sge", value(dim, lanes), Value.index(0)))
        .reduce((a, b) -> code.op("and", a, b))
        .orElse(Value.integer(Scalar.I1, 1));
  }

  /**
   * Runs {@code then} if no condition is negative, and else {@code otherwise}. What the bounds
   * decide costs no code.
   */
  public void branch(List<Dim> conditions, Runnable then, Runnable otherwise) {
    List<Dim> open = conditions.stream().filter(dim -> !dim.isAtLeast(Dim.ZERO)).toList();
    if (open.isEmpty()) {
      then.run();
    } else if (open.stream().anyMatch(dim -> dim.bounds().max() < 0)) {
      otherwise.run();
    } else {
      code.branch(holds(open, Lanes.ONE), then, otherwise);
    }
  }

  public void when(List<Dim> conditions, Runnable then) {
    branch(conditions, then, () -> {});
  }

  public void loop(Dim count, Consumer<Dim> body) {
    loop(Range.upTo(count), 1, body);
  }

  /**
   * A counted loop, or no loop where there is at most one round. The range must not start below
   * zero.
   */
  public void loop(Range range, long step, Consumer<Dim> body) {
    Dim length = range.to().minus(range.from());
    if (length.bounds().max() <= step) {
      when(List.of(length.plus(-1)), () -> body.accept(range.from()));
    } else {
      long last = Math.max(0, range.to().bounds().max() - 1);
      code.loop(value(range.from()), value(range.to()), step, i -> body.accept(bind(i, last)));
    }
  }

  /** Like a loop, but written out if it has at most {@code limit} rounds. */
  public void unroll(Dim count, int limit, Consumer<Dim> body) {
    if (count.isConstant() && count.value() <= limit) {
      LongStream.range(0, count.value()).mapToObj(Dim::of).forEach(body);
    } else {
      loop(count, body);
    }
  }

  /** Covers an axis with vectors, and gives the body the first index of each. */
  public void vectorLoop(Dim extent, int width, BiConsumer<Dim, Lanes> body) {
    vectorLoop(extent, width, Range.upTo(extent.ceilDiv(width)), body);
  }

  /** Covers a range of an axis' vectors, counted in vectors. The axis' last one may be partial. */
  public void vectorLoop(Dim extent, int width, Range range, BiConsumer<Dim, Lanes> body) {
    Dim whole = extent.floorDiv(width);
    Dim rest = extent.mod(Dim.of(width));
    Dim end = rest.is(0) ? range.to() : range.to().min(whole);
    loop(new Range(range.from(), end), 1, i -> body.accept(i.times(width), Lanes.all(width)));
    when(
        List.of(rest.plus(-1), range.to().minus(whole).plus(-1), whole.minus(range.from())),
        () -> body.accept(whole.times(width), firstLanes(rest, width)));
  }

  /**
   * The lanes of a partial vector, of which the first {@code count} exist. The count is at least
   * one.
   */
  public Lanes firstLanes(Dim count, int width) {
    if (count.isAtLeast(Dim.of(width))) {
      return Lanes.all(width);
    }
    if (!count.isConstant()) {
      Value limit = code.cast("trunc", value(count.min(Dim.of(width))), Scalar.I32);
      Value numbers = Value.integers(Scalar.I32.lanes(width), lane -> lane);
      return Lanes.all(width).where(code, code.compare("slt", numbers, limit));
    }
    int used = (int) count.value();
    int rounded = IntMath.ceilingPowerOfTwo(used);
    return used == rounded || !vectors.masks()
        ? Lanes.all(used)
        : Lanes.all(rounded)
            .where(code, Value.integers(Scalar.I1.lanes(rounded), i -> i < used ? 1 : 0));
  }

  private Value entry(Value words, Scalar element, int index) {
    return code.read(element.lanes(1), code.address(words, element, index));
  }
}
