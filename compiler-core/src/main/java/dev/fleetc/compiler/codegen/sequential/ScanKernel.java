package dev.fleetc.compiler.codegen.sequential;

import com.google.common.math.IntMath;
import dev.fleetc.compiler.codegen.element.Element;
import dev.fleetc.compiler.codegen.element.ElementEmitter;
import dev.fleetc.compiler.codegen.element.Scope;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Indices;
import dev.fleetc.compiler.codegen.kernel.Memory;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.codegen.math.Arithmetic;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.target.Target;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** Running totals, each line in order. Lines that lie side by side share a vector. */
public final class ScanKernel extends SequentialKernel {
  private final Op.Scan scan;
  private final Optional<Element.Axis> laneLoop;

  public ScanKernel(Function function, Target target) {
    super(function, target, 0);
    scan = (Op.Scan) result.op();
    laneLoop =
        loops.stream()
            .skip(scan.axis() + 1)
            .filter(loop -> !loop.extent().is(1))
            .reduce((outer, inner) -> inner);
  }

  @Override
  public Dim work() {
    return result
        .type()
        .count()
        .times(3)
        .floorDiv(laneLoop.isEmpty() ? 1 : target.vectors().lanes());
  }

  @Override
  public String path() {
    return "scan";
  }

  @Override
  void emit(Frame frame) {
    List<Element.Axis> lines = new ArrayList<>(loops);
    lines.remove(scan.axis());
    if (laneLoop.isEmpty()) {
      share(frame, lines, scope -> line(frame, scope));
      return;
    }
    Element.Axis across = laneLoop.get();
    // Several vectors at once hide the latency of a step, and read longer runs of memory.
    int unit = frame.vectors().lanes();
    long filled = Math.min(across.extent().estimate(1) / unit, frame.vectors().registers() / 2);
    int width = unit * IntMath.floorPowerOfTwo((int) Math.max(1, filled));
    Element.Axis vectors = lowering.axis(across.extent().ceilDiv(width));
    lines.set(lines.indexOf(across), vectors);
    share(
        frame,
        lines,
        scope -> {
          Dim vector = scope.resolve(vectors.index());
          frame.vectorLoop(
              across.extent(),
              width,
              new Frame.Range(vector, vector.plus(1)),
              (first, lanes) -> line(frame, scope.along(across, first, lanes)));
        });
  }

  private void line(Frame frame, Scope scope) {
    Code code = frame.code();
    Arithmetic arithmetic = new Arithmetic(code);
    DType dtype = result.dtype();
    Element.Axis along = loops.get(scan.axis());
    Dim offset = Indices.flatten(position(), result.dims());
    Value identity = Arithmetic.literal(scan.function().identity(dtype));
    Code.Variable total = code.variable(code.splat(identity, scope.lanes().count()));
    frame.loop(
        along.extent(),
        i -> {
          Scope inner = scope.at(along, i);
          Value next = new ElementEmitter(frame).value(element, inner);
          Value sum =
              arithmetic.apply(scan.function(), dtype, dtype, List.of(code.get(total), next));
          code.set(total, sum);
          new Memory(frame)
              .write(
                  arithmetic.toMemory(sum, dtype),
                  frame.output(),
                  inner.resolve(offset),
                  inner.lanes());
        });
  }
}
