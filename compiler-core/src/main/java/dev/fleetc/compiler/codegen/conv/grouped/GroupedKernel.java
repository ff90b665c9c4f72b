package dev.fleetc.compiler.codegen.conv.grouped;

import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Kernel;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.target.Target;
import java.util.Optional;

/** Convolutions whose groups' outputs are a fraction of a vector. A vector holds several groups. */
public record GroupedKernel(Function function, Target target, Contraction shape) implements Kernel {
  /** With more inputs for each output, the shuffles span too many vectors. */
  private static final int MOST_NARROWING = 4;

  public static Optional<Kernel> of(Function function, Contraction shape, Target target) {
    int lanes = target.vectors().lanes();
    boolean fits =
        !shape.windows().isEmpty()
            && shape.hasConstantWeights()
            && !shape.batchSizes().get(0).is(1)
            && !shape.run().times(shape.columns()).is(1)
            && shape.run().value() <= MOST_NARROWING * shape.columns().value()
            && 2 * shape.columns().value() <= lanes;
    return fits ? Optional.of(new GroupedKernel(function, target, shape)) : Optional.empty();
  }

  @Override
  public String llvm(String symbol) {
    Frame frame = new Frame(function, target);
    new GroupedLoops(frame, function, shape, products()).emit();
    return frame.finish(symbol);
  }

  @Override
  public Dim scratchBytes() {
    Target.Vectors unit = target.vectors();
    Dim vectors = shape.node().dim(-1).ceilDiv(vectorChannels(shape, unit));
    return shape.isQuantized() ? vectors.times(unit.bytes()) : Dim.ZERO;
  }

  @Override
  public Dim work() {
    return shape.node().multiplyAdds().floorDiv(target.vectors().lanes());
  }

  @Override
  public Tensor pack(int parameter, Tensor weight) {
    return function.body().parameters().get(parameter).equals(shape.weights())
        ? products().pack(weight)
        : weight;
  }

  @Override
  public String path() {
    return "grouped";
  }

  /** The output channels of a whole vector: those of as many groups as fit. */
  static int vectorChannels(Contraction shape, Target.Vectors unit) {
    return unit.lanes() - unit.lanes() % (int) shape.columns().value();
  }

  private GroupProducts products() {
    return !shape.isQuantized()
            && shape.run().equals(shape.columns())
            && target.vectors().lanes() % shape.columns().value() == 0
        ? new ExchangedSums(shape, target.vectors())
        : new SpreadInputs(shape, target.vectors());
  }
}
