package dev.fleetc.compiler.codegen.matmul;

import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
import com.google.common.collect.Streams;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Shape;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.target.MultiplyAdd;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.IntConsumer;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/** The micro-kernel: rows by vectors of sums, held in registers while the depth goes by. */
public final class RegisterTile {
  /** About how many multiply-adds one round of the innermost loop should hold. */
  private static final int UNROLLED = 48;

  /** A run of at most this many multiply-adds has no loop at all. */
  private static final int WRITTEN_OUT = 128;

  private final Frame frame;
  private final Code code;
  private final Tiling tiling;
  private final MultiplyAdd multiplyAdd;
  private final int lanes;
  private final int splitK;
  private final int vectors;
  private final boolean paired;
  private final List<Code.Variable> sums = new ArrayList<>();
  private Optional<Function<Dim, Value>> flips = Optional.empty();

  /**
   * Starts a tile.
   *
   * @param initial gives the first value of the sums, by row and vector
   */
  public RegisterTile(
      Frame frame,
      Tiling tiling,
      int rows,
      int vectors,
      BiFunction<Integer, Integer, Value> initial) {
    this.frame = frame;
    this.code = frame.code();
    this.tiling = tiling;
    this.multiplyAdd = tiling.multiplyAdd();
    this.splitK = tiling.splitK();
    this.lanes = frame.vectors().lanes();
    this.vectors = vectors;
    this.paired = tiling.hasPairedSteps();
    for (int i = 0; i < rows * vectors; i++) {
      sums.add(code.variable(initial.apply(i / vectors, i % vectors)));
    }
  }

  /** A view of the same accumulators that adds with the other tiling's instructions. */
  RegisterTile with(Tiling other) {
    RegisterTile tile = new RegisterTile(frame, other, 0, vectors, (r, v) -> sum(r, v));
    tile.sums.addAll(sums);
    return tile;
  }

  /**
   * A view of the same accumulators that first inverts the inputs that the function gives for a
   * step.
   */
  RegisterTile flipping(Function<Dim, Value> masks) {
    RegisterTile tile = with(tiling);
    tile.flips = Optional.of(masks);
    return tile;
  }

  Value sum(int row, int vector) {
    return code.get(sums.get(row * vectors + vector));
  }

  /** All the sums, row after row. With split-K, the lanes that share a column are added up. */
  public List<Value> totals() {
    List<Value> totals = sums.stream().map(code::get).toList();
    for (int left = splitK; left > 1; left /= 2) {
      totals = Lists.partition(totals, 2).stream().map(this::addNeighbours).toList();
    }
    return totals;
  }

  private Value addNeighbours(List<Value> pair) {
    Value a = pair.get(0);
    Value b = Iterables.getLast(pair);
    return code.op(
        a.scalar().isFloat() ? "fadd" : "add",
        code.shuffle(a, b, lanes, lane -> 2 * lane),
        code.shuffle(a, b, lanes, lane -> 2 * lane + 1));
  }

  /** Adds the float sums of another tile of the same size. */
  void add(RegisterTile other) {
    for (int i = 0; i < sums.size(); i++) {
      code.set(sums.get(i), code.op("fadd", code.get(sums.get(i)), code.get(other.sums.get(i))));
    }
  }

  /** Adds the same integers to one vector of each row. */
  void add(int vector, Value addend) {
    for (int i = vector; i < sums.size(); i += vectors) {
      code.set(sums.get(i), code.op("add", code.get(sums.get(i)), addend));
    }
  }

  /** Adds one step to one vector of each row. */
  void accumulate(List<Value> inputs, int vector, Value weights) {
    accumulate(inputs, multiplyAdd.depth(), vector, weights);
  }

  private void accumulate(List<Value> inputs, int count, int vector, Value weights) {
    for (int row = 0; row < inputs.size(); row++) {
      Value input = multiplyAdd.inputs(code, inputs.get(row), count, lanes).get(0);
      code.set(
          sums.get(row * vectors + vector),
          multiplyAdd.accumulate(code, sum(row, vector), input, weights));
      fence(row);
    }
  }

  /** Replaces the sums by those at the address that the function gives for each row and vector. */
  public void load(BiFunction<Integer, Integer, Value> address) {
    for (int i = 0; i < sums.size(); i++) {
      code.set(
          sums.get(i), code.load(sums.get(i).shape(), address.apply(i / vectors, i % vectors)));
    }
  }

  public void store(BiFunction<Integer, Integer, Value> address) {
    for (int i = 0; i < sums.size(); i++) {
      code.store(code.get(sums.get(i)), address.apply(i / vectors, i % vectors));
    }
  }

  /**
   * Adds the products of one run.
   *
   * @param rows each row's first input
   * @param stride from one input to the next, which for integers is 1, or 0 to repeat one step
   * @param weights the run's first packed step
   * @param eachRound is told how many steps one round of the loop makes
   */
  public void accumulate(
      List<Value> rows, Dim run, Dim stride, Value weights, IntConsumer eachRound) {
    int depth = multiplyAdd.depth() * splitK;
    Dim steps = run.floorDiv(depth);
    if (paired
        || (multiplyAdd.twoByTwo().isPresent()
            && rows.size() > 1
            && steps.isAtLeast(Dim.of(Tiling.LEAST_PAIRED_STEPS)))) {
      exchangeHalves(rows.size());
      frame.loop(
          steps.floorDiv(2),
          round -> {
            eachRound.accept(2);
            twoSteps(rows, round.times(2), weights);
          });
      exchangeHalves(rows.size());
      frame.when(
          List.of(steps.mod(Dim.of(2)).plus(-1)),
          () -> step(rows, steps.plus(-1), stride, depth, weights));
    } else if (takesLanes(stride) && steps.isAtLeast(Dim.of(lanes))) {
      frame.loop(
          steps.floorDiv(lanes),
          round -> {
            eachRound.accept(lanes);
            stepsByLane(rows, round.times(lanes), weights);
          });
      Dim done = steps.floorDiv(lanes).times(lanes);
      frame.loop(steps.minus(done), i -> step(rows, done.plus(i), stride, depth, weights));
    } else {
      int unroll = steps.isConstant() ? unrolling((int) steps.value()) : 1;
      frame.loop(
          steps.floorDiv(unroll),
          round -> {
            eachRound.accept(unroll);
            for (int i = 0; i < unroll; i++) {
              step(rows, round.times(unroll).plus(i), stride, depth, weights);
            }
          });
    }
    Dim rest = run.mod(Dim.of(depth));
    if (!rest.isConstant()) {
      frame.when(List.of(rest.plus(-1)), () -> partialStep(rows, steps, rest, weights));
    } else if (!rest.is(0)) {
      step(rows, steps, stride, (int) rest.value(), weights);
    }
  }

  /**
   * Adds a last step whose length only a call knows. The weights past its end are zeros, so the
   * last input can stand in for the missing ones.
   */
  private void partialStep(List<Value> rows, Dim step, Dim count, Value weights) {
    Shape shape = multiplyAdd.operand().lanes(multiplyAdd.depth());
    List<Value> copies = new ArrayList<>();
    for (Value row : rows) {
      Value run = Value.zero(shape);
      for (int k = 0; k < multiplyAdd.depth() - 1; k++) {
        Value address =
            frame.address(input(row, step), shape.scalar(), count.plus(-1).min(Dim.of(k)));
        run = code.insert(run, code.load(shape.scalar().lanes(1), address), k);
      }
      copies.add(code.array(shape, 1));
      code.store(run, Iterables.getLast(copies));
    }
    step(copies, step, Dim.ZERO, multiplyAdd.depth(), weights);
  }

  /**
   * Adds step {@code k}, whose float weights are in registers already. A partial one is constant.
   */
  public void accumulate(List<Value> rows, Dim k, Dim stride, List<Value> weights) {
    int count =
        k.isConstant() ? (int) Math.min(splitK, tiling.run().value() - k.value() * splitK) : splitK;
    multiply(rows, k, stride, count, weights.stream().map(List::of).toList(), List.of(0));
  }

  /**
   * How many steps one round of the loop makes. One where there are no fences, since LLVM would
   * then load all the inputs of a round at once and spill.
   */
  private int unrolling(int steps) {
    if (frame.vectors().registerClass().isEmpty() || multiplyAdd.takesVectorsInTurn()) {
      return 1;
    }
    if ((long) steps * sums.size() <= WRITTEN_OUT) {
      return Math.max(1, steps);
    }
    int most = Math.max(1, Math.min(4, UNROLLED / sums.size()));
    return IntStream.rangeClosed(1, most).filter(n -> steps % n == 0).max().orElseThrow();
  }

  private boolean takesLanes(Dim stride) {
    return frame.vectors().multipliesByLane()
        && multiplyAdd.parts() == 1
        && splitK == 1
        && stride.is(1);
  }

  /** Loads a whole register of each row's inputs, and adds a step for each of its lanes. */
  private void stepsByLane(List<Value> rows, Dim first, Value weights) {
    Shape register = multiplyAdd.sum().lanes(lanes);
    List<Value> inputs =
        rows.stream()
            .map(row -> multiplyAdd.shifted(code, code.load(register, input(row, first))))
            .toList();
    for (int lane : Builder.axes(lanes)) {
      List<List<Value>> loaded = load(weights, first.plus(lane));
      for (int r = 0; r < rows.size(); r++) {
        Value input = code.shuffle(inputs.get(r), lanes, i -> lane);
        for (int v = 0; v < vectors; v++) {
          code.set(
              sums.get(r * vectors + v),
              multiplyAdd.accumulateShifted(code, sum(r, v), input, loaded.get(v).get(0)));
        }
        fence(r);
      }
    }
  }

  private void step(List<Value> rows, Dim step, Dim stride, int count, Value weights) {
    if (flips.isPresent()) {
      flippedStep(rows, step, stride, count, weights);
      return;
    }
    if (multiplyAdd.takesVectorsInTurn()) {
      List<Value> inputs = rows.stream().map(row -> input(row, step.times(stride))).toList();
      for (int v = 0; v < vectors; v++) {
        accumulate(inputs, count, v, load(weights, step, v).get(0));
      }
      return;
    }
    for (List<Integer> parts : multiplyAdd.passes()) {
      multiply(rows, step, stride, count, load(weights, step), parts);
    }
  }

  private void flippedStep(List<Value> rows, Dim step, Dim stride, int count, Value weights) {
    Value mask = flips.orElseThrow().apply(step);
    List<List<Value>> loaded = load(weights, step);
    for (int r = 0; r < rows.size(); r++) {
      Value address = input(rows.get(r), step.times(stride));
      Value input = code.op("xor", multiplyAdd.inputs(code, address, count, lanes).get(0), mask);
      for (int v = 0; v < vectors; v++) {
        code.set(
            sums.get(r * vectors + v),
            multiplyAdd.accumulate(code, sum(r, v), input, loaded.get(v).get(0)));
      }
      fence(r);
    }
  }

  private List<List<Value>> load(Value weights, Dim step) {
    return Builder.axes(vectors).stream().map(v -> load(weights, step, v)).toList();
  }

  private List<Value> load(Value weights, Dim step, int vector) {
    Dim offset = step.times(vectors).plus(vector).times((long) lanes * multiplyAdd.depth());
    return multiplyAdd.weights(code, frame.address(weights, multiplyAdd.operand(), offset), lanes);
  }

  private void multiply(
      List<Value> rows,
      Dim step,
      Dim stride,
      int count,
      List<List<Value>> loaded,
      List<Integer> parts) {
    for (int r = 0; r < rows.size(); r++) {
      multiply(r, input(rows.get(r), step.times(stride)), count, loaded, parts);
    }
  }

  private void multiply(
      int row, Value address, int count, List<List<Value>> loaded, List<Integer> parts) {
    List<Value> inputs =
        splitK == 1
            ? multiplyAdd.inputs(code, address, count, lanes)
            : multiplyAdd.splitInputs(code, address, count, splitK, lanes);
    for (int v = 0; v < vectors; v++) {
      Value sum = sum(row, v);
      for (int part : parts) {
        if (part < inputs.size()) {
          sum = multiplyAdd.accumulate(code, sum, inputs.get(part), loaded.get(v).get(part));
        }
      }
      code.set(sums.get(row * vectors + v), sum);
    }
    fence(row);
  }

  /**
   * Rearranges the sums of each pair of rows into the 2 × 2 squares that {@link
   * MultiplyAdd#twoByTwo} adds to, or back: it is its own inverse.
   */
  private void exchangeHalves(int rows) {
    for (int i = 0; i < rows / 2 * vectors; i++) {
      int upper = i / vectors * 2 * vectors + i % vectors;
      Value a = code.get(sums.get(upper));
      Value b = code.get(sums.get(upper + vectors));
      code.set(sums.get(upper), code.shuffle(a, b, lanes, lane -> lane + lane / 2 * 2));
      code.set(
          sums.get(upper + vectors), code.shuffle(a, b, lanes, lane -> lane + lane / 2 * 2 + 2));
    }
  }

  /**
   * Adds two steps with the 2 × 2 matrix instruction, after {@link #exchangeHalves}. An odd last
   * row takes the ordinary instruction.
   */
  private void twoSteps(List<Value> rows, Dim step, Value weights) {
    List<List<Value>> first = load(weights, step);
    List<List<Value>> second = load(weights, step.plus(1));
    Shape eight = Scalar.I8.lanes(8);
    for (int r = 0; r + 1 < rows.size(); r += 2) {
      Value upper = code.load(eight, input(rows.get(r), step));
      Value inputs =
          code.shuffle(upper, code.load(eight, input(rows.get(r + 1), step)), 16, i -> i);
      for (int i = 0; i < 2 * vectors; i++) {
        int half = i / vectors;
        Value columns =
            code.shuffle(
                first.get(i % vectors).get(0),
                second.get(i % vectors).get(0),
                lanes,
                lane -> paired ? half * lanes + lane : lane % 2 * lanes + 2 * half + lane / 2);
        Code.Variable square = sums.get(r * vectors + i);
        code.set(
            square,
            code.intrinsic(
                multiplyAdd.twoByTwo().orElseThrow(),
                square.shape(),
                code.get(square),
                inputs,
                code.reinterpret(columns, Scalar.I8)));
      }
      fence(r + 1);
    }
    if (rows.size() % 2 == 1) {
      int last = rows.size() - 1;
      for (int i : Builder.axes(2)) {
        IntUnaryOperator source = lane -> paired ? 2 * lane + i : i * lanes + lane;
        List<List<Value>> one =
            Streams.zip(
                    first.stream(),
                    second.stream(),
                    (a, b) -> List.of(code.shuffle(a.get(0), b.get(0), lanes, source)))
                .toList();
        multiply(last, input(rows.get(last), step.plus(i)), multiplyAdd.depth(), one, List.of(0));
      }
    }
  }

  private Value input(Value row, Dim step) {
    return frame.address(
        row, multiplyAdd.operand(), step.times((long) multiplyAdd.depth() * splitK));
  }

  private void fence(int row) {
    code.fence(
        frame.vectors().registerClass(),
        Builder.axes(vectors).stream().map(v -> sum(row, v)).toList());
  }
}
