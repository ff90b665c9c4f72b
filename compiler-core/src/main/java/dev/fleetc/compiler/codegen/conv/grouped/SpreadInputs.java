package dev.fleetc.compiler.codegen.conv.grouped;

import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Shape;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.codegen.math.Arithmetic;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.target.MultiplyAdd;
import dev.fleetc.compiler.target.Target;
import java.util.List;

/**
 * For bytes, and for groups that change the number of channels. Lanes run along the output's
 * channels, and a shuffle brings each lane a step of its own group's inputs.
 */
record SpreadInputs(Contraction shape, Target.Vectors unit) implements GroupProducts {
  /** As many as are requantized together. More would leave more pixels to the edges. */
  private static final int PIXELS = 4;

  @Override
  public int pixels() {
    return PIXELS;
  }

  @Override
  public int sums() {
    return 1;
  }

  @Override
  public int steps() {
    return (run() + depth() - 1) / depth();
  }

  @Override
  public Tensor pack(Tensor filter) {
    int width = unit.lanes();
    int used = GroupedKernel.vectorChannels(shape, unit);
    int depth = depth();
    int steps = steps();
    int run = run();
    int channels = (int) shape.node().dim(-1).value();
    int taps = (int) Dim.product(shape.windowSizes()).value();
    return Tensor.ofBits(
        Type.of(packed(), (channels + used - 1) / used, taps, steps, width, depth),
        i -> {
          int vector = i / (depth * width);
          int channel = vector / (steps * taps) * used + i / depth % width;
          int k = vector % steps * depth + i % depth;
          return channel < channels && k < run
              ? filter.bits((channel * taps + vector / steps % taps) * run + k)
              : 0;
        });
  }

  @Override
  public void add(Code code, List<List<Code.Variable>> sums, List<Value> inputs, Value weights) {
    int depth = depth();
    int columns = (int) shape.columns().value();
    Shape vector = Arithmetic.stored(packed()).lanes(unit.lanes() * depth);
    for (int step = 0; step < steps(); step++) {
      int first = step * depth;
      Value own =
          code.load(vector, code.address(weights, vector.scalar(), (long) step * vector.lanes()));
      for (int row = 0; row < inputs.size(); row++) {
        Value spread =
            code.shuffle(
                code.cast("zext", inputs.get(row), vector.scalar()),
                vector.lanes(),
                i -> i / depth / columns * run() + first + i % depth);
        Code.Variable sum = sums.get(row).get(0);
        code.set(sum, accumulate(code, code.get(sum), spread, own));
      }
      // Else LLVM would prepare the weights of several taps at once, and spill.
      code.fence(unit.registerClass(), sums.stream().map(row -> code.get(row.get(0))).toList());
    }
  }

  @Override
  public Value total(Code code, List<Code.Variable> sums) {
    return code.get(sums.get(0));
  }

  private Value accumulate(Code code, Value sums, Value inputs, Value weights) {
    return depth() == 1
        ? multiplyAdd().accumulateLanes(code, sums, inputs, weights)
        : multiplyAdd()
            .accumulate(
                code,
                sums,
                code.reinterpret(inputs, Scalar.I32),
                code.reinterpret(weights, Scalar.I32));
  }

  /** The inputs that a lane takes in one step. Those past its group's meet weights of zero. */
  private int depth() {
    return multiplyAdd().depth() / multiplyAdd().parts();
  }

  /** A step's weights fill a lane's 32 bits. */
  private DType packed() {
    return switch (depth()) {
      case 1 -> shape.node().dtype();
      case 2 -> DType.I16;
      default -> DType.I8;
    };
  }

  private MultiplyAdd multiplyAdd() {
    if (!shape.isQuantized()) {
      return MultiplyAdd.FLOAT;
    }
    MultiplyAdd fastest = unit.integerMultiplyAdd();
    // Shuffles of single bytes are slow across a wide vector.
    if (fastest.parts() > 1 || run() % fastest.depth() != 0) {
      return fastest.forWords().orElse(fastest);
    }
    // This one's shortfall is the same in every row, so the zero point's row takes it off too.
    return fastest.saturates() ? MultiplyAdd.X86_MULTIPLY_MAGNITUDES : fastest;
  }

  private int run() {
    return (int) shape.run().value();
  }
}
