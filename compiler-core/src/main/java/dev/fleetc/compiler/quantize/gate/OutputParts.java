package dev.fleetc.compiler.quantize.gate;

import dev.fleetc.compiler.interpret.Interpreter;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.UnaryOperator;

/** The tensors that were concatenated into an output, and which of its elements each one gave. */
final class OutputParts {
  /** More than this are steps in time or the like, and not things of different kinds. */
  private static final int MAX_PARTS = 32;

  private static final int MAX_STEPS = 12;

  private final List<String> sources = new ArrayList<>();
  private final Node output;

  /** The movements that make the output, on the parts' numbers. */
  private final Node numbers;

  private Map<String, Dim> lastSizes;
  private Optional<Tensor> last = Optional.empty();

  OutputParts(Node output) {
    this.output = output;
    numbers = trace(new Builder(), output, MAX_STEPS);
  }

  /** The source node of each part; empty for an output of one piece. */
  List<String> sources() {
    return sources.size() < 2 || sources.size() > MAX_PARTS ? List.of() : sources;
  }

  /**
   * The number of each element's part, from 1, where the sizes of the inputs and the output tell
   * it.
   */
  Optional<Tensor> of(Map<String, Dim> inputSizes, Type found) {
    if (sources().isEmpty()) {
      return Optional.empty();
    }
    Map<String, Dim> sizes = new HashMap<>(inputSizes);
    for (int axis = 0; axis < found.rank(); axis++) {
      Dim size = found.dim(axis);
      output.dim(axis).asSymbol().ifPresent(symbol -> sizes.put(symbol.name(), size));
    }
    if (!sizes.equals(lastSizes)) {
      lastSizes = sizes;
      boolean fits = output.type().mapDims(size -> size.substitute(sizes)).equals(found);
      last = fits ? Optional.of(evaluate(numbers, sizes)) : Optional.empty();
    }
    return last;
  }

  private Node trace(Builder b, Node node, int steps) {
    Optional<Node> through =
        steps == 0 || sources.size() > MAX_PARTS ? Optional.empty() : joined(node, steps);
    if (through.isEmpty()) {
      sources.add(node.source());
      return b.broadcast(b.scalar(DType.I32, sources.size()), node.dims());
    }
    if (node.isElementwise()) {
      return trace(b, through.get(), steps - 1);
    }
    List<Node> operands = node.operands().stream().map(x -> trace(b, x, steps - 1)).toList();
    return b.add(node.op(), operands, node.type().withDType(DType.I32));
  }

  /** The operand through which the node comes from a concatenation, if it does. */
  private static Optional<Node> joined(Node node, int steps) {
    if (node.op() instanceof Op.Concat) {
      return Optional.of(node.operand(0));
    }
    List<Node> computed =
        node.operands().stream()
            .filter(x -> !(x.viewed().op() instanceof Op.Constant))
            .distinct()
            .toList();
    return steps > 1 && (node.isView() || node.isElementwise()) && computed.size() == 1
        ? Optional.of(computed.get(0)).filter(x -> joined(x, steps - 1).isPresent())
        : Optional.empty();
  }

  private static Tensor evaluate(Node node, Map<String, Dim> sizes) {
    UnaryOperator<Dim> bound = size -> size.substitute(sizes);
    return Interpreter.evaluate(
        node.op().mapDims(bound),
        node.operands().stream().map(x -> evaluate(x, sizes)).toList(),
        node.type().mapDims(bound));
  }
}
