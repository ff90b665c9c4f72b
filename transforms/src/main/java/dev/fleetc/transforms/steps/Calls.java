package dev.fleetc.transforms.steps;

import dev.fleetc.compiler.codegen.Kernel;
import dev.fleetc.compiler.codegen.Kernels;
import dev.fleetc.compiler.ir.Dim;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.pass.Lifter;
import dev.fleetc.compiler.target.Target;
import dev.fleetc.io.output.Manifest.FunctionCall;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** Describes a lifted model's calls for manifests and reports. */
final class Calls {
  private static final String INT8 = "int8";

  private Calls() {}

  /**
   * One description for each of {@link Lifter#calls}.
   *
   * @param sizes the values of the model's symbols; one that is not given counts as 1
   * @param floatReasons why contractions stayed in float, by source node
   */
  static List<FunctionCall> describe(
      Model lifted, Target target, Map<String, Dim> sizes, Map<String, String> floatReasons) {
    Map<Function, Kernel> kernels = new HashMap<>();
    List<FunctionCall> calls = new ArrayList<>();
    for (Node node : Lifter.calls(lifted)) {
      Op.Call call = (Op.Call) node.op();
      Function function = call.function();
      Kernel kernel = kernels.computeIfAbsent(function, unused -> Kernels.of(function, target));
      Optional<Node> contraction = function.contraction();
      boolean quantized = contraction.filter(Node::isIntegerContraction).isPresent();
      Dim work = contraction.map(Node::multiplyAdds).orElse(Dim.ZERO);
      calls.add(
          new FunctionCall(
              call.name(),
              node.source(),
              function.digest(),
              quantized ? INT8 : contraction.orElse(node).dtype().toString(),
              Math.max(
                  0, work.substitute(Function.bind(call.sizes())).substitute(sizes).estimate(1)),
              kernel.path(),
              kernel.isSlow(),
              contraction.isEmpty() || quantized
                  ? ""
                  : floatReasons.getOrDefault(node.source(), "")));
    }
    return calls;
  }

  /** The share of the multiply-adds that run on 8-bit integers. */
  static double integerShare(List<FunctionCall> calls) {
    double all = calls.stream().mapToDouble(FunctionCall::multiplyAdds).sum();
    double integer =
        calls.stream()
            .filter(call -> call.precision().equals(INT8))
            .mapToDouble(FunctionCall::multiplyAdds)
            .sum();
    return all == 0 ? 0 : integer / all;
  }
}
