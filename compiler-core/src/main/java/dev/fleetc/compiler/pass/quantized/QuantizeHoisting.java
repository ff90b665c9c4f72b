package dev.fleetc.compiler.pass.quantized;

import dev.fleetc.compiler.interpret.Interpreter;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.ScalarFn;
import dev.fleetc.compiler.ir.Window;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.pass.simplify.Match;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.IntPredicate;

/**
 * Quantizes as early as gives the same integers: above data movement and max pooling. There it
 * joins the function that makes the values, or cancels the dequantize that made them.
 */
public final class QuantizeHoisting {
  private static final int MAX_STEPS = 8;

  private final Builder b;
  private final Set<Node> shared;

  private QuantizeHoisting(Builder b, Set<Node> shared) {
    this.b = b;
    this.shared = shared;
  }

  public static Graph run(Graph graph) {
    return QuantizeRewriter.rewrite(
        graph, (b, shared, quantize) -> new QuantizeHoisting(b, shared).hoist(quantize));
  }

  private Node hoist(Node quantize) {
    if (!Match.isUniform(quantize.operand(2))) {
      return quantize;
    }
    return Match.constant(Match.unbroadcast(quantize.operand(1)))
        .filter(QuantizeRewriter::isPositive)
        .map(m -> hoist(quantize.operand(0), m, Match.single(b, quantize.operand(2)), MAX_STEPS))
        .orElse(quantize);
  }

  /**
   * Quantizes x, above at most {@code steps} operations that only move data.
   *
   * @param multipliers of x's rank, with size 1 along the axes where they repeat
   */
  private Node hoist(Node x, Tensor multipliers, Node zeroPoint, int steps) {
    if (cancels(x, multipliers, zeroPoint)) {
      return x.operand(0);
    }
    List<Node> data = x.op() instanceof Op.Pad ? x.operands().subList(0, 1) : x.operands();
    Optional<List<Tensor>> above =
        steps == 0 || shared.contains(x) ? Optional.empty() : multipliersAbove(x, multipliers);
    // Where an operand is stored as floats anyway, moving those and quantizing is one pass.
    boolean gains =
        x.op() instanceof Op.Concat
            || data.stream()
                .allMatch(part -> !shared.contains(part) || part.is(ScalarFn.DEQUANTIZE));
    if (above.isEmpty() || !gains) {
      return b.map(ScalarFn.QUANTIZE, x, b.constant(multipliers), zeroPoint);
    }
    List<Node> operands = new ArrayList<>();
    for (Node part : data) {
      operands.add(hoist(part, above.get().get(operands.size()), zeroPoint, steps - 1));
    }
    if (x.op() instanceof Op.Pad) {
      Node multiplier = b.scalar(DType.F32, multipliers.getDouble(0));
      operands.add(
          Match.scalar(x.operand(1)) == 0
              ? zeroPoint
              : b.map(ScalarFn.QUANTIZE, x.operand(1), multiplier, zeroPoint));
    }
    return b.add(x.op(), operands, x.type().withDType(zeroPoint.dtype()));
  }

  /** The multipliers for each operand of a movement, if quantizing commutes with it. */
  private static Optional<List<Tensor>> multipliersAbove(Node x, Tensor multipliers) {
    Type type = multipliers.type();
    List<Integer> varying =
        Builder.axes(x.rank()).stream().filter(a -> !type.dim(a).is(1)).toList();
    if (x.op() instanceof Op.Transpose transpose) {
      List<Integer> back =
          Builder.axes(x.rank()).stream().map(transpose.permutation()::indexOf).toList();
      Type moved = type.withDims(back.stream().map(type::dim).toList());
      return Optional.of(
          List.of(Interpreter.evaluate(new Op.Transpose(back), List.of(multipliers), moved)));
    }
    if (x.op() instanceof Op.Concat concat) {
      return varying.contains(concat.axis())
          ? split(x, concat.axis(), multipliers)
          : Optional.of(Collections.nCopies(x.operands().size(), multipliers));
    }
    if (x.op() instanceof Op.Reshape) {
      Node source = x.operand(0);
      List<Dim> dims = new ArrayList<>(Collections.nCopies(source.rank(), Dim.ONE));
      if (varying.equals(List.of(x.rank() - 1)) && source.dim(-1).equals(x.dim(-1))) {
        dims.set(source.rank() - 1, x.dim(-1));
      } else if (!varying.isEmpty()) {
        return Optional.empty();
      }
      return Optional.of(List.of(multipliers.reshape(type.withDims(dims))));
    }
    IntPredicate keeps =
        a ->
            x.dim(a).equals(x.operand(0).dim(a))
                && (x.op() instanceof Op.Pad pad
                    ? pad.before().get(a).is(0) && Match.scalar(x.operand(1)) == 0
                    : ((Op.WindowReduce) x.op()).windows().get(a).equals(Window.UNIT));
    return (x.op() instanceof Op.Pad || Match.isMaxPool(x))
            && varying.stream().allMatch(keeps::test)
        ? Optional.of(List.of(multipliers))
        : Optional.empty();
  }

  private static Optional<List<Tensor>> split(Node concat, int axis, Tensor multipliers) {
    List<Tensor> parts = new ArrayList<>();
    List<Dim> starts = new ArrayList<>(Collections.nCopies(concat.rank(), Dim.ZERO));
    for (Node part : concat.operands()) {
      if (!part.dim(axis).isConstant()) {
        return Optional.empty();
      }
      Op slice = new Op.Slice(List.copyOf(starts), Collections.nCopies(concat.rank(), 1L));
      parts.add(
          Interpreter.evaluate(
              slice, List.of(multipliers), multipliers.type().withDim(axis, part.dim(axis))));
      starts.set(axis, starts.get(axis).plus(part.dim(axis)));
    }
    return Optional.of(parts);
  }

  /** Whether quantizing gives back every integer that x was dequantized from. */
  private static boolean cancels(Node x, Tensor multipliers, Node zeroPoint) {
    if (!x.is(ScalarFn.DEQUANTIZE)
        || multipliers.count() != 1
        || x.operand(0).dtype() != zeroPoint.dtype()
        || Match.scalar(x.operand(2)) != Match.scalar(zeroPoint)) {
      return false;
    }
    double drift = Math.abs(Match.scalar(x.operand(1)) * multipliers.getDouble(0) - 1);
    return Math.scalb(drift, zeroPoint.dtype().bits()) < 0.25;
  }
}
