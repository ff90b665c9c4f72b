package dev.fleetc.compiler.quantize;

import com.google.common.collect.Lists;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.DType;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.ScalarFn;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.UnaryOperator;

/**
 * Rewrites some of a graph's layers to integer arithmetic. The nodes depend on which layers those
 * are and never on the numbers, so a retrained model needs no new code.
 */
final class Quantizer {
  /** How many operations a quantization may pass on its way to the producers. */
  private static final int MAX_HOIST = 8;

  private final Builder b = new Builder();
  private final Layers layers;
  private final Scheme scheme;
  private final Map<Node, Layer> byResult = new HashMap<>();
  private final Set<Node> contractions = new HashSet<>();
  private final Set<Node> activations = new HashSet<>();
  private final Set<Node> neededInFloat = new HashSet<>();
  private final Map<Node, Node> values = new HashMap<>();
  private final Map<Node, Quantized> quantized = new HashMap<>();
  private final Map<Weights, Node> weightNodes = new HashMap<>();

  private record Quantized(Node node, Grid grid) {}

  private Quantizer(Layers layers, Scheme scheme, Collection<Layer> chosen) {
    this.layers = layers;
    this.scheme = scheme;
    for (Layer layer : chosen) {
      byResult.put(layer.result(), layer);
      contractions.add(layer.contraction());
      activations.add(layer.activation());
    }
    neededInFloat.addAll(layers.graph().results());
    for (Node node : Lists.reverse(layers.graph().nodes())) {
      boolean moves =
          node.isView() || node.op() instanceof Op.Pad || node.op() instanceof Op.Concat;
      boolean staysFloat =
          node.isControl() || (node.isContraction() && !contractions.contains(node));
      if (staysFloat || (moves && neededInFloat.contains(node))) {
        neededInFloat.addAll(node.operands());
      }
    }
  }

  static Graph quantize(Layers layers, Scheme scheme, Collection<Layer> chosen) {
    return new Quantizer(layers, scheme, chosen).rewrite(layers.graph());
  }

  /** Makes each value in every form in which it can be had, and drops those that nothing uses. */
  private Graph rewrite(Graph graph) {
    graph.constraints().forEach(b::require);
    for (Node node : graph.nodes()) {
      b.source(node.source());
      if (byResult.containsKey(node)) {
        values.put(node, inIntegers(byResult.get(node)));
      } else if (!contractions.contains(node)) {
        values.put(
            node, b.add(node.op(), Lists.transform(node.operands(), values::get), node.type()));
      }
      if (activations.contains(node)) {
        quantizeActivation(node);
      } else if (Layers.keepsRange(node) && quantized.containsKey(node.operand(0))) {
        Quantized source = quantized.get(node.operand(0));
        Node moved = onBytes(node, source.grid(), operand -> source.node());
        quantized.put(node, new Quantized(moved, source.grid()));
      }
    }
    return b.build(Lists.transform(graph.results(), values::get)).withoutDeadCode();
  }

  private Node inIntegers(Layer layer) {
    Node old = layer.contraction();
    b.source(old.source());
    Quantized input = quantized.get(old.operand(0));
    Weights weights = scheme.weights(layer);
    Node filter = weightNodes.computeIfAbsent(weights, shared -> b.constant(shared.values()));
    Node sums =
        b.add(
            old.op(),
            List.of(input.node(), filter, input.grid().zero(b)),
            old.type().withDType(DType.I32));
    Node biased = b.map(ScalarFn.ADD, sums, b.constant(weights.biases(layer, input.grid())));
    return b.map(
        ScalarFn.MUL, b.convert(biased, DType.F32), b.constant(weights.units(layer, input.grid())));
  }

  /** Where it can, the tensor then exists only as u8, which is a quarter of the memory traffic. */
  private void quantizeActivation(Node node) {
    Grid grid = scheme.grid(node);
    boolean onlyBytes = layers.mayDropFloat(node) && !neededInFloat.contains(node);
    Node bytes = hoist(node, grid, onlyBytes ? MAX_HOIST : 0);
    quantized.put(node, new Quantized(bytes, grid));
    if (onlyBytes) {
      values.put(node, grid.dequantize(b, bytes));
    }
  }

  /**
   * The node on the grid, quantized as early as gives the same bytes: there it fuses into the
   * functions that produce the values.
   */
  private Node hoist(Node node, Grid grid, int reach) {
    boolean commutes =
        node.op() instanceof Op.Concat
            || ((Layers.keepsRange(node) || isMaxPool(node)) && layers.isPrivate(node.operand(0)));
    return reach > 0 && commutes
        ? onBytes(node, grid, x -> hoist(x, grid, layers.isPrivate(x) ? reach - 1 : 0))
        : grid.quantize(b, values.get(node));
  }

  private Node onBytes(Node node, Grid grid, UnaryOperator<Node> bytesOf) {
    List<Node> operands = new ArrayList<>();
    for (Node operand : node.operands()) {
      boolean filler = node.op() instanceof Op.Pad && !operands.isEmpty();
      operands.add(filler ? grid.zero(b) : bytesOf.apply(operand));
    }
    return b.add(node.op(), operands, node.type().withDType(DType.U8));
  }

  private static boolean isMaxPool(Node node) {
    return node.op() instanceof Op.WindowReduce pool && pool.function() == ScalarFn.MAX;
  }
}
