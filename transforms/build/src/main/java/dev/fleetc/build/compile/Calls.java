package dev.fleetc.build.compile;

import dev.fleetc.build.CompiledFunctions;
import dev.fleetc.compiler.codegen.attention.AttentionKernel;
import dev.fleetc.compiler.codegen.kernel.Kernel;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.attention.Attention;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.weights.BlockProduct;
import dev.fleetc.compiler.ir.weights.CompactWeights;
import dev.fleetc.compiler.pass.Lifter;
import dev.fleetc.compiler.quantize.analysis.Method;
import dev.fleetc.compiler.quantize.gate.Report;
import dev.fleetc.compiler.target.Target;
import dev.fleetc.io.output.Manifest;
import dev.fleetc.io.output.Manifest.FunctionCall;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;

/** Describes a lifted model's calls for manifests and reports. */
public final class Calls {
  private Calls() {}

  /**
   * One description for each of {@link Lifter#calls}.
   *
   * @param sizes the values of the model's symbols; one that is not given counts as 1
   * @param layers what the gate says of the model's layers
   */
  public static List<FunctionCall> describe(
      Model lifted, Target target, Map<String, Dim> sizes, List<Report.Row> layers) {
    Map<String, Report.Row> bySource = new HashMap<>();
    layers.forEach(row -> bySource.put(row.source(), row));

    List<FunctionCall> calls = new ArrayList<>();
    for (Node node : Lifter.calls(lifted)) {
      Op.Call call = (Op.Call) node.op();
      Function function = call.function();
      Kernel kernel = CompiledFunctions.kernel(function, target);
      Optional<Node> contraction = function.contraction();
      Method found =
          Attention.of(function).flatMap(Attention::rounding).isPresent()
              ? Method.DYNAMIC
              : contraction.map(Calls::method).orElse(Method.FLOAT);
      Optional<Report.Row> layer =
          Optional.ofNullable(bySource.get(node.source()))
              .filter(row -> describes(row, function, found));
      Method method = layer.map(row -> Method.named(row.method())).orElse(found);
      Dim work = function.multiplyAdds();
      calls.add(
          new FunctionCall(
              layer
                  .filter(row -> Attention.of(function).isEmpty())
                  .map(Report.Row::function)
                  .orElse(call.name()),
              node.source(),
              function.digest(),
              method == Method.FLOAT
                  ? contraction.orElse(node).dtype().toString()
                  : method.toString(),
              Math.max(
                  0, work.substitute(Function.bind(call.sizes())).substitute(sizes).estimate(1)),
              kernel.path(),
              kernel.isSlow(),
              layer.map(Report.Row::reason).orElse(""),
              layer
                  .map(Report.Row::weightBytes)
                  .filter(bytes -> bytes > 0)
                  .orElseGet(() -> constantBytes(node)),
              layer.filter(row -> row.sqnrDb() != null).map(Calls::rounding).orElse(null)));
    }
    return calls;
  }

  /** The share of the multiply-adds whose method is one of these. */
  public static double share(List<FunctionCall> calls, Predicate<Method> counts) {
    double all = calls.stream().mapToDouble(FunctionCall::multiplyAdds).sum();
    double part =
        calls.stream()
            .filter(
                call ->
                    Method.names().contains(call.precision())
                        && counts.test(Method.named(call.precision())))
            .mapToDouble(FunctionCall::multiplyAdds)
            .sum();
    return all == 0 ? 0 : part / all;
  }

  /**
   * The share of the multiply-adds that the target runs in integers. The gate knows no target, and
   * counts a rounded attention even where its products are floats.
   */
  public static double integerShare(Report report, Target target) {
    if (AttentionKernel.sumsIntegers(target)) {
      return report.integerMacFraction();
    }
    // An attention has no quantized weights, and so no scales.
    Predicate<Report.Row> isLayer = row -> row.greatestWeightScale() > 0;
    Predicate<Report.Row> isInteger = row -> Method.named(row.method()).isInteger();
    if (work(report, isInteger.and(isLayer.negate())) == 0) {
      return report.integerMacFraction();
    }
    double integers = work(report, isLayer.and(isInteger));
    return integers == 0 ? 0 : report.quantizedMacFraction() * (integers / work(report, isLayer));
  }

  private static double work(Report report, Predicate<Report.Row> counts) {
    return report.layers().stream().filter(counts).mapToDouble(Report.Row::multiplyAdds).sum();
  }

  private static Method method(Node contraction) {
    if (BlockProduct.of(contraction).isPresent()) {
      return Method.DYNAMIC4;
    }
    return contraction.isIntegerContraction()
        ? Method.STATIC
        : CompactWeights.of(contraction)
            .filter(w -> !w.values().dtype().isHalf())
            .map(w -> w.blocks().isEmpty() ? Method.WEIGHTS8 : Method.WEIGHTS4)
            .orElse(Method.FLOAT);
  }

  /** Other functions come from a layer's source node too, as do layers of other signatures. */
  private static boolean describes(Report.Row row, Function function, Method found) {
    return function.contraction().isPresent()
        ? (found == Method.FLOAT) == (Method.named(row.method()) == Method.FLOAT)
        : row.multiplyAdds() == 0
            && function.body().nodes().stream().anyMatch(n -> n.op() instanceof Op.Gather);
  }

  private static long constantBytes(Node call) {
    return call.operands().stream()
        .filter(x -> x.op() instanceof Op.Constant)
        .mapToLong(x -> Tensor.byteCount(x.type()))
        .sum();
  }

  private static Manifest.Rounding rounding(Report.Row row) {
    return new Manifest.Rounding(
        row.inputScale(),
        row.inputZeroPoint(),
        row.leastWeightScale(),
        row.greatestWeightScale(),
        row.sqnrDb());
  }
}
