package dev.fleetc.compiler.codegen;

import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Dim;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;

/** The micro-kernel: rows by vectors of sums, held in registers while the depth goes by. */
final class RegisterTile {
  /** About how many multiply-adds one round of the innermost loop should hold. */
  private static final int UNROLLED = 48;

  /** A run of at most this many multiply-adds has no loop at all. */
  private static final int WRITTEN_OUT = 128;

  private final Frame frame;
  private final Code code;
  private final Products products;
  private final int lanes;
  private final int vectors;
  private final List<Code.Variable> sums = new ArrayList<>();

  /** The function gives the first value of the sums of each row and vector. */
  RegisterTile(
      Frame frame,
      Products products,
      int rows,
      int vectors,
      BiFunction<Integer, Integer, Value> initial) {
    this.frame = frame;
    this.code = frame.code();
    this.products = products;
    this.lanes = frame.vectors().lanes();
    this.vectors = vectors;
    for (int i = 0; i < rows * vectors; i++) {
      sums.add(code.variable(initial.apply(i / vectors, i % vectors)));
    }
  }

  Value sum(int row, int vector) {
    return code.get(sums.get(row * vectors + vector));
  }

  /** Replaces the sums by those at the address that the function gives for each row and vector. */
  void load(BiFunction<Integer, Integer, Value> address) {
    for (int i = 0; i < sums.size(); i++) {
      code.set(
          sums.get(i), code.load(sums.get(i).shape(), address.apply(i / vectors, i % vectors)));
    }
  }

  void store(BiFunction<Integer, Integer, Value> address) {
    for (int i = 0; i < sums.size(); i++) {
      code.store(code.get(sums.get(i)), address.apply(i / vectors, i % vectors));
    }
  }

  /**
   * Adds the products of one run.
   *
   * @param rows each row's first input
   * @param stride from one input to the next, which is 1 for integers
   * @param weights the run's first packed step
   * @param eachRound is told how many steps one round of the loop makes
   */
  void accumulate(List<Value> rows, Dim run, Dim stride, Value weights, IntConsumer eachRound) {
    int depth = products.depth();
    Dim steps = run.floorDiv(depth);
    int unroll = steps.isConstant() ? unrolling((int) steps.value()) : 1;
    frame.loop(
        steps.floorDiv(unroll),
        round -> {
          eachRound.accept(unroll);
          for (int i = 0; i < unroll; i++) {
            step(rows, round.times(unroll).plus(i), stride, depth, weights);
          }
        });
    Dim rest = run.mod(Dim.of(depth));
    if (!rest.is(0)) {
      step(rows, steps, stride, (int) rest.value(), weights);
    }
  }

  /** Adds step {@code k}, whose float weights are in registers already. */
  void accumulate(List<Value> rows, Dim k, Dim stride, List<Value> weights) {
    multiply(rows, k, stride, 1, weights.stream().map(List::of).toList());
  }

  private int unrolling(int steps) {
    if ((long) steps * sums.size() <= WRITTEN_OUT) {
      return Math.max(1, steps);
    }
    int most = Math.max(1, Math.min(4, UNROLLED / sums.size()));
    return IntStream.rangeClosed(1, most).filter(n -> steps % n == 0).max().orElseThrow();
  }

  private void step(List<Value> rows, Dim step, Dim stride, int count, Value weights) {
    int depth = products.depth();
    Scalar operand = products.operand();
    List<List<Value>> loaded = new ArrayList<>();
    for (int v = 0; v < vectors; v++) {
      Dim offset = step.times(vectors).plus(v).times((long) lanes * depth);
      loaded.add(products.weights(code, frame.address(weights, operand, offset), lanes));
    }
    multiply(rows, step, stride, count, loaded);
  }

  private void multiply(
      List<Value> rows, Dim step, Dim stride, int count, List<List<Value>> loaded) {
    int depth = products.depth();
    Scalar operand = products.operand();
    for (int r = 0; r < rows.size(); r++) {
      int row = r;
      Value run =
          code.load(
              operand.lanes(count),
              frame.address(rows.get(r), operand, step.times(depth).times(stride)));
      List<Value> inputs =
          products.inputs(code, count == depth ? run : code.shuffle(run, depth, i -> i), lanes);
      for (int v = 0; v < vectors; v++) {
        Value sum = sum(r, v);
        for (int part = 0; part < inputs.size(); part++) {
          sum = products.accumulate(code, sum, inputs.get(part), loaded.get(v).get(part));
        }
        code.set(sums.get(r * vectors + v), sum);
      }
      code.fence(
          frame.vectors().registerClass(),
          Builder.axes(vectors).stream().map(v -> sum(row, v)).toList());
    }
  }
}
