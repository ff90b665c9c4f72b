package dev.fleetc.compiler.codegen.conv.exact;

import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Kernel;
import dev.fleetc.compiler.codegen.matmul.InputRows;
import dev.fleetc.compiler.codegen.matmul.Tiling;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.target.Target;
import java.util.Optional;

/** Quantized convolutions with fewer multiplications, by an {@link IntegerWinogradPlan}. */
public record IntegerWinogradKernel(
    Function function, Target target, IntegerWinogradPlan plan, Tiling tiling) implements Kernel {
  public static Optional<Kernel> of(Function function, Contraction shape, Target target) {
    if (!shape.isQuantized() || !shape.hasConstantWeights()) {
      return Optional.empty();
    }
    return IntegerWinogradPlan.of(shape, target.vectors())
        .filter(plan -> InputRows.of(shape).isPresent())
        .map(plan -> new IntegerWinogradKernel(function, target, plan, plan.tiling()));
  }

  @Override
  public Tensor pack(int parameter, Tensor weight) {
    return function.body().parameters().get(parameter).equals(plan.shape().weights())
        ? new PointWeights(plan, tiling).pack(weight, target.byteOrder())
        : weight;
  }

  @Override
  public String llvm(String symbol) {
    Frame frame = new Frame(function, target);
    new IntegerWinogradLoops(frame, function, plan, tiling).emit();
    return frame.finish(symbol);
  }

  @Override
  public Dim scratchBytes() {
    return Dim.of(IntegerWinogradLoops.Scratch.of(plan, tiling).end());
  }

  @Override
  public Dim work() {
    return tiling.work();
  }

  @Override
  public String path() {
    return "winograd";
  }
}
