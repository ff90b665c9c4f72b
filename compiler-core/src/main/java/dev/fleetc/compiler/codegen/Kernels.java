package dev.fleetc.compiler.codegen;

import dev.fleetc.compiler.codegen.attention.AttentionKernel;
import dev.fleetc.compiler.codegen.attention.SoftmaxKernel;
import dev.fleetc.compiler.codegen.conv.DepthwiseKernel;
import dev.fleetc.compiler.codegen.conv.FirstLayerKernel;
import dev.fleetc.compiler.codegen.conv.LineWinogradKernel;
import dev.fleetc.compiler.codegen.conv.WinogradKernel;
import dev.fleetc.compiler.codegen.conv.exact.IntegerWinogradKernel;
import dev.fleetc.compiler.codegen.conv.grouped.GroupedKernel;
import dev.fleetc.compiler.codegen.conv.image.DirectKernel;
import dev.fleetc.compiler.codegen.conv.image.PoolingKernel;
import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.codegen.element.LoopKernel;
import dev.fleetc.compiler.codegen.forest.ForestKernel;
import dev.fleetc.compiler.codegen.kernel.Kernel;
import dev.fleetc.compiler.codegen.matmul.DoublesKernel;
import dev.fleetc.compiler.codegen.matmul.StreamedKernel;
import dev.fleetc.compiler.codegen.matmul.TiledKernel;
import dev.fleetc.compiler.codegen.matmul.blockwise.BlockKernel;
import dev.fleetc.compiler.codegen.matmul.strassen.StrassenKernel;
import dev.fleetc.compiler.codegen.routine.RoutineKernel;
import dev.fleetc.compiler.codegen.sequential.ScanKernel;
import dev.fleetc.compiler.codegen.sequential.ScatterKernel;
import dev.fleetc.compiler.codegen.sequential.SortKernel;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.attention.Attention;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.target.Target;
import java.util.Optional;
import java.util.stream.Stream;

/** Chooses how a function runs. */
public final class Kernels {
  private Kernels() {}

  /** The result's own kernel, the first tuned path that takes the contraction, or plain loops. */
  public static Kernel of(Function function, Target target) {
    Op op = function.result().op();
    if (op instanceof Op.Scatter) {
      return new ScatterKernel(function, target);
    } else if (op instanceof Op.Forest) {
      return new ForestKernel(function, target);
    } else if (op instanceof Op.Sort || function.result().isSortPrefix()) {
      return new SortKernel(function, target);
    } else if (op instanceof Op.Routine) {
      return new RoutineKernel(function, target);
    } else if (op instanceof Op.Scan) {
      return new ScanKernel(function, target);
    }
    Optional<Attention> attention = Attention.of(function);
    if (attention.isPresent()) {
      return new AttentionKernel(function, target, attention.get());
    }
    Optional<Kernel> softmax = SoftmaxKernel.of(function, target);
    if (softmax.isPresent()) {
      return softmax.get();
    }
    return function
        .contraction()
        .map(Contraction::new)
        .filter(shape -> !isEmpty(shape))
        .flatMap(shape -> tuned(function, shape, target))
        .or(() -> PoolingKernel.of(function, target))
        .orElseGet(() -> new LoopKernel(function, target));
  }

  private static Optional<Kernel> tuned(Function function, Contraction shape, Target target) {
    if (!shape.isQuantized() && shape.node().dtype() != DType.F32) {
      return DoublesKernel.of(function, shape, target);
    }
    return DepthwiseKernel.of(function, shape, target)
        .or(() -> GroupedKernel.of(function, shape, target))
        .or(() -> FirstLayerKernel.of(function, shape, target))
        .or(() -> IntegerWinogradKernel.of(function, shape, target))
        .or(() -> BlockKernel.of(function, shape, target))
        .or(() -> DirectKernel.of(function, shape, target))
        .or(() -> LineWinogradKernel.of(function, shape, target))
        .or(() -> WinogradKernel.of(function, shape, target))
        .or(() -> StrassenKernel.of(function, shape, target))
        .or(() -> StreamedKernel.of(function, shape, target))
        .or(() -> TiledKernel.of(function, shape, target));
  }

  private static boolean isEmpty(Contraction shape) {
    Node node = shape.node();
    return Stream.of(node, shape.input(), shape.input().viewed(), shape.weights())
        .anyMatch(x -> x.type().count().is(0));
  }
}
