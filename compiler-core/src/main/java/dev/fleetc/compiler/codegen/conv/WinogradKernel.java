package dev.fleetc.compiler.codegen.conv;

import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Kernel;
import dev.fleetc.compiler.codegen.matmul.InputRows;
import dev.fleetc.compiler.codegen.matmul.PanelPacking;
import dev.fleetc.compiler.codegen.matmul.Tiling;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.target.Target;
import java.util.Optional;

/** Float convolutions with fewer multiplications, by a {@link WinogradPlan}. */
public record WinogradKernel(Function function, Target target, WinogradPlan plan, Tiling tiling)
    implements Kernel {
  public static Optional<Kernel> of(Function function, Contraction shape, Target target) {
    return WinogradPlan.of(shape, target.vectors())
        .filter(plan -> InputRows.of(shape).filter(rows -> rows.stride().is(1)).isPresent())
        .map(
            plan ->
                new WinogradKernel(
                    function,
                    target,
                    plan,
                    Tiling.of(
                        plan.products(), target, /* taps= */ 1, shape.run(), /* dense= */ false)));
  }

  @Override
  public String llvm(String symbol) {
    Frame frame = new Frame(function, target);
    new WinogradLoops(frame, function, plan, tiling, plainSums()).emit();
    return frame.finish(symbol);
  }

  @Override
  public Dim scratchBytes() {
    return Dim.of(Float.BYTES * WinogradLoops.Scratch.of(plan, tiling).end());
  }

  @Override
  public Dim work() {
    return tiling.work();
  }

  @Override
  public Tensor pack(int parameter, Tensor weight) {
    return function.body().parameters().get(parameter).equals(plan.filter())
        ? plainSums()
            .append(
                PanelPacking.pack(tiling, plan.transform(weight), target.byteOrder()),
                weight,
                target.byteOrder())
        : weight;
  }

  private PlainSums plainSums() {
    Dim end = tiling.panelStart(Dim.of((long) plan.groups() * plan.points()), Dim.ZERO);
    return new PlainSums(plan.shape(), tiling.lanes(), end);
  }

  @Override
  public String path() {
    return "winograd";
  }
}
