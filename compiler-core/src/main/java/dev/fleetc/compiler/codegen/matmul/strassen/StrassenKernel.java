package dev.fleetc.compiler.codegen.matmul.strassen;

import dev.fleetc.compiler.Buffers;
import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Kernel;
import dev.fleetc.compiler.codegen.kernel.PreparedRows;
import dev.fleetc.compiler.codegen.kernel.SharedInput;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Lanes;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.codegen.matmul.TiledKernel;
import dev.fleetc.compiler.codegen.matmul.Tiling;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.target.Target;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Optional;

/**
 * A tiled product that takes Strassen's step in the calls that have enough rows. Whether the
 * weights allow it is data: a byte that follows them.
 */
public final class StrassenKernel implements Kernel {
  private final Function function;
  private final Target target;
  private final TiledKernel plain;
  private final StrassenPlan plan;
  private final StrassenScratch scratch;

  private StrassenKernel(Function function, Target target, TiledKernel plain, StrassenPlan plan) {
    this.function = function;
    this.target = target;
    this.plain = plain;
    this.plan = plan;
    this.scratch = StrassenScratch.of(plan, plain.scratchBytes().value());
  }

  public static Optional<Kernel> of(Function function, Contraction shape, Target target) {
    return TiledKernel.of(function, shape, target)
        .filter(plain -> plain.banding().isEmpty())
        .flatMap(
            plain ->
                StrassenPlan.of(plain.tiling())
                    .map(plan -> new StrassenKernel(function, target, plain, plan)));
  }

  @Override
  public String llvm(String symbol) {
    Frame frame = new Frame(function, target);
    Code code = frame.code();
    Tiling tiling = plan.tiling();
    PreparedRows prepared =
        new PreparedRows(
            frame, code.address(frame.scratch(), Scalar.I8, scratch.note()), /* form= */ 0);
    Dim end = tiling.panelStart(Dim.ONE, Dim.ZERO);
    Value flag = frame.address(frame.tensor(tiling.shape().weights()), Scalar.I8, end);
    Value even =
        code.compare("ne", code.read(Scalar.I8.lanes(1), flag), Value.integer(Scalar.I8, 0));
    Value tall = frame.holds(List.of(tiling.allRows().plus(-StrassenPlan.LEAST_ROWS)), Lanes.ONE);
    code.branch(
        code.op("and", tall, even),
        () -> new StrassenLoops(frame, function, plan, scratch).emit(prepared),
        () -> plain.emit(frame));
    return frame.finish(symbol);
  }

  @Override
  public Dim scratchBytes() {
    Dim tall = plan.tiling().allRows().floorDiv(StrassenPlan.LEAST_ROWS).min(Dim.ONE);
    return tall.times(scratch.end() - scratch.pairs()).plus(scratch.pairs());
  }

  /** How the tasks share the work depends on the weights, so the partition is not known. */
  @Override
  public Optional<SharedInput> sharedInput() {
    return plain
        .sharedInput()
        .map(
            shared ->
                new SharedInput(
                    shared.parameter(),
                    shared.rows(),
                    2 * plan.blockPairs(),
                    shared.cacheShare(),
                    /* partition= */ List.of(),
                    List.of(
                        scratch.note(), plan.halfDepth(), plan.slabDepth(), plan.blockPairs())));
  }

  @Override
  public Dim work() {
    return plain.work();
  }

  @Override
  public Tensor pack(int parameter, Tensor weight) {
    Tensor packed = plain.pack(parameter, weight);
    Contraction shape = plan.tiling().shape();
    if (!function.body().parameters().get(parameter).equals(shape.weights())) {
      return packed;
    }
    boolean even =
        EvenWeights.test(weight, (int) shape.run().value(), (int) shape.columns().value());
    Type type = Type.of(DType.U8, packed.count() + 1L);
    ByteBuffer all = Buffers.allocate(Tensor.byteCount(type)).put(packed.bytes());
    return Tensor.wrap(type, all.put((byte) (even ? 1 : 0)).flip());
  }

  @Override
  public String path() {
    return "strassen";
  }
}
