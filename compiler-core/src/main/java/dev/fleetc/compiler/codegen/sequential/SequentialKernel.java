package dev.fleetc.compiler.codegen.sequential;

import dev.fleetc.compiler.codegen.element.Element;
import dev.fleetc.compiler.codegen.element.Lowering;
import dev.fleetc.compiler.codegen.element.Scope;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Indices;
import dev.fleetc.compiler.codegen.kernel.Kernel;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.target.Target;
import java.util.List;
import java.util.function.Consumer;

/** What the kernels of scatter, sort and scan share: one loop for each axis of an operand. */
abstract class SequentialKernel implements Kernel {
  final Function function;
  final Target target;
  final Node result;
  final Lowering lowering = new Lowering();
  final List<Element.Axis> loops;

  /** The operand, at the loops' position. */
  final Element element;

  SequentialKernel(Function function, Target target, int operand) {
    this(function, target, function.result(), operand);
  }

  SequentialKernel(Function function, Target target, Node result, int operand) {
    this.function = function;
    this.target = target;
    this.result = result;
    loops = result.operand(operand).dims().stream().map(lowering::axis).toList();
    element = lowering.at(result.operand(operand), position());
  }

  abstract void emit(Frame frame);

  @Override
  public final String llvm(String symbol) {
    Frame frame = new Frame(function, target);
    if (!function.result().type().count().is(0)) {
      emit(frame);
    }
    return frame.finish(symbol);
  }

  @Override
  public final Tensor pack(int parameter, Tensor weight) {
    return weight;
  }

  @Override
  public final boolean isSlow() {
    return false;
  }

  final List<Dim> position() {
    return loops.stream().map(Element.Axis::index).toList();
  }

  /** Runs this task's share of all positions on the axes. */
  static void share(Frame frame, List<Element.Axis> axes, Consumer<Scope> body) {
    List<Dim> extents = axes.stream().map(Element.Axis::extent).toList();
    frame.loop(
        frame.share(Dim.product(extents)),
        1,
        unit -> {
          List<Dim> index = Indices.unflatten(unit, extents);
          Scope scope = new Scope();
          for (int i = 0; i < axes.size(); i++) {
            scope = scope.at(axes.get(i), frame.fix(index.get(i)));
          }
          body.accept(scope);
        });
  }
}
