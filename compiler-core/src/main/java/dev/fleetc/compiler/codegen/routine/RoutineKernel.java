package dev.fleetc.compiler.codegen.routine;

import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Kernel;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.routine.RoutineKind;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.target.Target;

/** Calls a routine on the task's share of its first operand. All operands are parameters. */
public final class RoutineKernel implements Kernel {
  private final Function function;
  private final Target target;
  private final Node result;
  private final RoutineKind kind;

  public RoutineKernel(Function function, Target target) {
    this.function = function;
    this.target = target;
    result = function.result();
    kind = ((Op.Routine) result.op()).kind();
  }

  @Override
  public String llvm(String symbol) {
    Frame frame = new Frame(function, target);
    Code code = frame.code();
    int last = kind.arity();
    Value tensors = code.array(Scalar.POINTER.lanes(1), last + 1);
    Value counts = code.array(Scalar.I64.lanes(1), last + 1);
    for (int i = 0; i <= last; i++) {
      Node node = i < last ? result.operand(i) : result;
      code.store(
          i < last ? frame.tensor(node) : frame.output(), code.address(tensors, Scalar.POINTER, i));
      code.store(frame.value(node.type().count()), code.address(counts, Scalar.I64, i));
    }
    Frame.Range share = frame.share(result.operand(0).type().count());
    Value status =
        code.call(
            "fleetc_routine_" + kind,
            Scalar.I32,
            tensors,
            counts,
            Value.index(result.dtype().code()),
            frame.value(share.from()),
            frame.value(share.to()));
    frame.failIf(code.compare("ne", status, Value.integer(Scalar.I32, 0)));
    return frame.finish(symbol);
  }

  @Override
  public Dim work() {
    return result.type().count().times(kind == RoutineKind.DIGITS ? 3 : 40);
  }

  @Override
  public String path() {
    return "routine";
  }
}
