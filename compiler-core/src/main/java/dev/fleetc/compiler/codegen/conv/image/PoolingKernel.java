package dev.fleetc.compiler.codegen.conv.image;

import com.google.common.collect.Lists;
import dev.fleetc.compiler.codegen.element.Element;
import dev.fleetc.compiler.codegen.element.ElementEmitter;
import dev.fleetc.compiler.codegen.element.LoopKernel;
import dev.fleetc.compiler.codegen.element.Lowering;
import dev.fleetc.compiler.codegen.element.Scope;
import dev.fleetc.compiler.codegen.kernel.Banding;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Indices;
import dev.fleetc.compiler.codegen.kernel.Kernel;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.target.Target;
import java.util.List;
import java.util.Optional;

/** Pools a large float image line by line, so that it can be chained to the layer before it. */
public record PoolingKernel(Function function, Target target) implements Kernel {
  public static Optional<Kernel> of(Function function, Target target) {
    Node result = function.result();
    return result.op() instanceof Op.WindowReduce
            && result.dtype() == DType.F32
            && result.operand(0).op() instanceof Op.Parameter
            && result.dim(-1).isAtLeast(Dim.of(target.vectors().lanes()))
        ? Optional.<Kernel>of(new PoolingKernel(function, target))
            .filter(kernel -> kernel.banding().isPresent())
        : Optional.empty();
  }

  @Override
  public String llvm(String symbol) {
    Frame frame = new Frame(function, target);
    Node result = function.result();
    Lowering lowering = new Lowering();
    List<Element.Axis> axes = result.dims().stream().map(lowering::axis).toList();
    List<Dim> index = Lists.transform(axes, Element.Axis::index);
    Element pooled = lowering.at(result, index);
    Dim offset = Indices.flatten(index, result.dims());
    List<Dim> lineSizes = result.dims().subList(0, 2);
    frame.loop(
        frame.share(frame.band(Dim.product(lineSizes))),
        1,
        i -> {
          List<Dim> line = Indices.unflatten(i, lineSizes).stream().map(frame::fix).toList();
          Scope outer = new Scope().at(axes.get(0), line.get(0)).at(axes.get(1), line.get(1));
          frame.loop(
              result.dim(2),
              x ->
                  frame.vectorLoop(
                      result.dim(3),
                      target.vectors().lanes(),
                      (channel, lanes) ->
                          new ElementEmitter(frame)
                              .store(
                                  pooled,
                                  offset,
                                  outer.at(axes.get(2), x).along(axes.get(3), channel, lanes))));
        });
    return frame.finish(symbol);
  }

  @Override
  public Optional<Banding> banding() {
    return Banding.of(function, target);
  }

  @Override
  public Dim work() {
    return new LoopKernel(function, target).work();
  }

  @Override
  public String path() {
    return "loops";
  }
}
