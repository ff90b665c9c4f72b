package dev.fleetc.compiler.quantize;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.ImmutableSet;
import com.google.common.collect.ListMultimap;
import dev.fleetc.compiler.interpret.Interpreter;
import dev.fleetc.compiler.ir.DType;
import dev.fleetc.compiler.ir.Dim;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.ScalarFn;
import dev.fleetc.compiler.ir.Tensor;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;

/** Sorts a graph's contractions into candidates for int8 and those that stay float in any case. */
final class Layers {
  /** A product of one row with at most this many weights takes a few microseconds either way. */
  private static final int SMALL_WEIGHTS = 1 << 16;

  /** Small layers stay float only while they are, together, at most this share of the work. */
  private static final double NEGLIGIBLE = 0.05;

  /** What a size that is known only at run time is taken to be, in estimates of work. */
  private static final int TYPICAL_SIZE = 64;

  private final Graph graph;
  private final ListMultimap<Node, Node> users;
  private final ImmutableSet<Node> results;
  private final List<Layer> candidates = new ArrayList<>();
  private final Map<Node, String> obstacles = new HashMap<>();
  private final ImmutableSet<Node> activations;
  private final ImmutableSet<Node> readByDots;

  Layers(Graph graph) {
    this.graph = graph;
    this.users = graph.users();
    this.results = ImmutableSet.copyOf(graph.results());
    ImmutableSet<Node> outer = ImmutableSet.copyOf(graph.nodes());
    for (Node node : contractions()) {
      (outer.contains(node) ? findObstacle(node) : Optional.of("it is inside an if or a while"))
          .ifPresentOrElse(why -> obstacles.put(node, why), () -> candidates.add(layer(node)));
    }
    List<Layer> small = candidates.stream().filter(Layers::isSmall).toList();
    if (work(small) < NEGLIGIBLE * work(candidates)) {
      small.forEach(layer -> obstacles.put(layer.contraction(), "too small to gain from int8"));
      candidates.removeIf(Layers::isSmall);
    }
    this.activations = candidates.stream().map(Layer::activation).collect(toImmutableSet());
    this.readByDots =
        candidates.stream()
            .filter(layer -> layer.contraction().op() instanceof Op.Dot)
            .map(Layer::activation)
            .collect(toImmutableSet());
  }

  Graph graph() {
    return graph;
  }

  List<Node> contractions() {
    return graph.allNodes().filter(Node::isContraction).distinct().toList();
  }

  List<Layer> candidates() {
    return candidates;
  }

  /** The tensors that the candidates read, in the order of {@link Ranges#tensors}. */
  ImmutableSet<Node> activations() {
    return activations;
  }

  /** Why a contraction is no candidate. */
  Optional<String> obstacle(Node contraction) {
    return Optional.ofNullable(obstacles.get(contraction));
  }

  /** Whether the node has one use, and is no result. */
  boolean isPrivate(Node node) {
    return users.get(node).size() == 1 && !results.contains(node);
  }

  /**
   * Whether all users of an activation may read it from its bytes. That pays for the large images
   * between convolutions. It does not where the float is in memory anyway, nor between products,
   * whose residual stream is small beside their weights and has outliers that bytes would spoil.
   */
  boolean mayDropFloat(Node activation) {
    boolean inMemory = activation.operands().isEmpty() || activation.isControl();
    return !inMemory && (isPrivate(activation) || !readByDots.contains(activation));
  }

  /** Whether the node only rearranges all of its first operand's elements, or adds zeros. */
  static boolean keepsRange(Node node) {
    if (node.op() instanceof Op.Pad) {
      return constant(node.operand(1)).filter(filler -> filler.getDouble(0) == 0).isPresent();
    }
    return node.isView() && node.type().count().equals(node.operand(0).type().count());
  }

  private static Optional<String> findObstacle(Node contraction) {
    if (contraction.dtype() != DType.F32) {
      return Optional.of("its elements are " + contraction.dtype() + ", not f32");
    }
    if (!(contraction.operand(1).op() instanceof Op.Constant weights)) {
      return Optional.of("it has no constant weights");
    }
    if (weights.value().count() == 0) {
      return Optional.of("its weights are empty");
    }
    return isFinite(weights.value()) ? Optional.empty() : Optional.of("a weight is not finite");
  }

  private Layer layer(Node contraction) {
    Node activation = contraction.operand(0);
    while (keepsRange(activation)) {
      activation = activation.operand(0);
    }
    if (isPrivate(contraction) && users.get(contraction).get(0).is(ScalarFn.ADD)) {
      Node sum = users.get(contraction).get(0);
      Optional<Tensor> biases = perChannel(sum.operand(1 - sum.operands().indexOf(contraction)));
      if (biases.isPresent()) {
        return new Layer(contraction, activation, sum, biases);
      }
    }
    return new Layer(contraction, activation, contraction, Optional.empty());
  }

  /** The finite constant behind the node, if it varies along the last axis alone. */
  private static Optional<Tensor> perChannel(Node node) {
    Node narrow = node.op() instanceof Op.Broadcast ? node.operand(0) : node;
    return narrow.type().count().equals(narrow.dim(-1))
        ? constant(narrow).filter(Layers::isFinite)
        : Optional.empty();
  }

  /** The value of a constant, possibly behind views of static sizes. */
  private static Optional<Tensor> constant(Node node) {
    if (node.op() instanceof Op.Constant constant) {
      return Optional.of(constant.value());
    }
    boolean known =
        node.viewed().op() instanceof Op.Constant
            && node.type().isStatic()
            && node.op().dims().stream().allMatch(Dim::isConstant);
    return known
        ? constant(node.operand(0))
            .map(value -> Interpreter.evaluate(node.op(), List.of(value), node.type()))
        : Optional.empty();
  }

  private static boolean isFinite(Tensor tensor) {
    return IntStream.range(0, tensor.count()).allMatch(i -> Double.isFinite(tensor.getDouble(i)));
  }

  /** Few weights, and one row for each item of the batch: a squeeze-and-excite layer, say. */
  private static boolean isSmall(Layer layer) {
    List<Dim> dims = layer.contraction().dims();
    Dim rows = Dim.product(dims.subList(0, dims.size() - 1));
    boolean batch = rows.equals(dims.get(0)) && rows.asSymbol().isPresent();
    return (rows.is(1) || batch) && layer.weights().count() <= SMALL_WEIGHTS;
  }

  private static double work(List<Layer> layers) {
    return layers.stream()
        .mapToDouble(layer -> (double) layer.contraction().multiplyAdds().estimate(TYPICAL_SIZE))
        .sum();
  }
}
