package dev.fleetc.compiler.quantize.analysis;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.HashMultiset;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Iterables;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.Multiset;
import dev.fleetc.compiler.interpret.Interpreter;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.ScalarFn;
import dev.fleetc.compiler.ir.Window;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.weights.WeightMatrix;
import java.nio.FloatBuffer;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/** Finds what can be quantized in a graph and its regions, and how those layers are joined. */
public final class Layers {
  /** Fewer channels than fill a vector share one scale, so that their tensor is one long row. */
  private static final int LEAST_CHANNELS = 8;

  private static final int LEAST_TABLE = 1 << 14;
  private static final int LEAST_ROW = 16;

  private final Graph graph;
  private final ListMultimap<Node, Node> users = ArrayListMultimap.create();
  private final Set<Node> results = new HashSet<>();
  private final Map<Node, Layer> layers = new LinkedHashMap<>();
  private final Map<Node, String> obstacles = new HashMap<>();
  private final ListMultimap<Node, Layer> readers = ArrayListMultimap.create();
  private final Multiset<Tensor> weightUses = HashMultiset.create();
  private final Map<Node, Node> pooled = new HashMap<>();
  private final ImmutableSet<Node> activations;
  private final List<Node> reported;
  private final Map<Node, Integer> layerIds = new HashMap<>();
  private final Map<Node, Integer> inputIds = new HashMap<>();

  public Layers(Graph graph) {
    this.graph = graph;
    find(graph, false);
    all().forEach(layer -> weightUses.add(layer.weights().values()));
    List<Layer> products = all().stream().filter(layer -> !layer.isEmbedding()).toList();
    products.forEach(layer -> readers.put(layer.activation(), layer));
    List<Node> read = products.stream().filter(l -> !l.nested()).map(Layer::activation).toList();
    read.forEach(x -> averaged(x).ifPresent(source -> pooled.put(x, source)));
    activations =
        read.stream()
            .flatMap(x -> Stream.concat(pooledFrom(x).stream(), Stream.of(x)))
            .collect(toImmutableSet());
    reported =
        graph
            .allNodes()
            .filter(n -> n.isContraction() || layers.containsKey(n))
            .distinct()
            .toList();
    reported.forEach(node -> layerIds.put(node, layerIds.size()));
    Stream.concat(activations.stream(), products.stream().map(Layer::activation))
        .forEach(x -> inputIds.putIfAbsent(x, inputIds.size()));
  }

  public Graph graph() {
    return graph;
  }

  public List<Layer> all() {
    return List.copyOf(layers.values());
  }

  public Optional<Layer> of(Node node) {
    return Optional.ofNullable(layers.get(node));
  }

  /** The layers' nodes, and the contractions that are no layers, in order. */
  public List<Node> reported() {
    return reported;
  }

  /** The layer's position in {@link #reported}, by which a plan knows it. */
  public int id(Layer layer) {
    return layerIds.get(layer.node());
  }

  /** The number by which a plan knows an activation. Those of {@link #activations} come first. */
  public int inputId(Node activation) {
    return inputIds.get(activation);
  }

  /** Why a contraction is no layer. */
  public String obstacle(Node contraction) {
    return obstacles.get(contraction);
  }

  /** The tensors that may get a fixed grid, in the order of {@link Statistics#tensors}. */
  public ImmutableSet<Node> activations() {
    return activations;
  }

  public List<Layer> readers(Node activation) {
    return readers.get(activation);
  }

  /** The image of which an activation is an average pooling. It then exists only as bytes too. */
  public Optional<Node> pooledFrom(Node activation) {
    return Optional.ofNullable(pooled.get(activation));
  }

  /** Shared weights are stored once, so nothing adapts them to one layer's input. */
  public boolean sharesWeights(Layer layer) {
    return weightUses.count(layer.weights().values()) > 1;
  }

  /** Whether the node has one use, and is no result. */
  public boolean isPrivate(Node node) {
    return users.get(node).size() == 1 && !results.contains(node);
  }

  /**
   * Whether all users of an activation may read it from its bytes. That pays for the large images
   * between convolutions. It does not where the float is in memory anyway, nor between products,
   * whose residual stream is small beside their weights and has outliers that bytes would spoil.
   */
  public boolean mayDropFloat(Node activation) {
    boolean inMemory = activation.operands().isEmpty() || activation.isControl();
    return !inMemory && (isPrivate(activation) || !isReadByProducts(activation));
  }

  public boolean isReadByProducts(Node activation) {
    return readers(activation).stream().anyMatch(layer -> layer.node().op() instanceof Op.Dot);
  }

  /** How many scales an activation has, along its last axis. */
  public static int channels(Node activation) {
    long size = activation.dim(-1).value();
    return size < LEAST_CHANNELS ? 1 : (int) size;
  }

  /**
   * Whether the node only rearranges all of its operand's elements or adds zeros, and each place on
   * its last axis holds one channel of the operand, in turn.
   */
  public static boolean keepsChannels(Node node) {
    if (node.operands().isEmpty() || node.rank() == 0 || node.operand(0).rank() == 0) {
      return false;
    }
    int last = node.rank() - 1;
    Dim before = node.operand(0).dim(-1);
    if (!before.isConstant() || before.is(0)) {
      return false;
    } else if (node.op() instanceof Op.Pad pad) {
      return pad.before().get(last).is(0)
          && node.dim(last).equals(before)
          && Interpreter.constant(node.operand(1))
              .filter(filler -> filler.getDouble(0) == 0)
              .isPresent();
    } else if (node.op() instanceof Op.Transpose transpose) {
      return transpose.permutation().get(last) == last;
    }
    return node.op() instanceof Op.Reshape && node.dim(last).mod(before).is(0);
  }

  public static boolean isMaxPool(Node node) {
    return node.op() instanceof Op.WindowReduce pool
        && pool.function() == ScalarFn.MAX
        && Iterables.getLast(pool.windows()).equals(Window.UNIT);
  }

  private void find(Graph region, boolean nested) {
    users.putAll(region.users());
    results.addAll(region.results());
    Set<Node> read = new HashSet<>();
    for (Node node : region.nodes()) {
      if (node.isContraction()) {
        findObstacle(node)
            .ifPresentOrElse(
                why -> obstacles.put(node, why), () -> read.add(above(node.operand(0))));
      }
    }
    for (Node node : region.nodes()) {
      node.op().regions().forEach(inner -> find(inner, true));
      if (node.isContraction() && !obstacles.containsKey(node)) {
        layers.put(node, contraction(node, read, nested));
      } else if (isEmbedding(node)) {
        Tensor table = Interpreter.constant(node.operand(0)).orElseThrow();
        long[] shape = table.type().shape();
        Node rows = node.operand(1).operand(0);
        WeightMatrix matrix = new WeightMatrix((int) shape[0], (int) shape[1], 1, false);
        LayerWeights weights =
            new LayerWeights(table, matrix, Optional.empty(), 1, matrix.depth(), 1);
        layers.put(node, new Layer(node, rows, rows, node, weights, nested));
      }
    }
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

  static boolean isEmbedding(Node node) {
    return node.op() instanceof Op.Gather gather
        && gather.follows().equals(List.of(Op.Gather.INDEXED, node.rank() - 1))
        && node.dtype() == DType.F32
        && node.operand(0).op() instanceof Op.Constant table
        && node.dim(-1).equals(node.operand(0).dim(1))
        && node.operand(1).op() instanceof Op.Broadcast
        && node.operand(1).operand(0).dim(-1).is(1)
        && table.value().count() >= LEAST_TABLE
        && node.dim(-1).value() >= LEAST_ROW
        && isFinite(table.value());
  }

  /** A max pooling of what another layer reads takes that layer's grid, and works on its bytes. */
  private Layer contraction(Node node, Set<Node> read, boolean nested) {
    Node activation = above(node.operand(0));
    for (Node x = activation; isMaxPool(x); ) {
      x = above(x.operand(0));
      activation = read.contains(x) ? x : activation;
    }
    Node sum = isPrivate(node) ? users.get(node).get(0) : node;
    Optional<Tensor> biases =
        sum.is(ScalarFn.ADD)
            ? perChannel(sum.operand(1 - sum.operands().indexOf(node)))
            : Optional.empty();
    int groups = node.op() instanceof Op.Convolution convolution ? convolution.groups() : 1;
    LayerWeights weights =
        new LayerWeights(
            Interpreter.constant(node.operand(1)).orElseThrow(),
            WeightMatrix.of(node),
            biases,
            groups,
            (int) node.operand(0).dim(-1).value() / groups,
            channels(activation));
    return new Layer(
        node, node.operand(0), activation, biases.isPresent() ? sum : node, weights, nested);
  }

  private static Node above(Node node) {
    Node source = node;
    while (keepsChannels(source)) {
      source = source.operand(0);
    }
    return source;
  }

  private Optional<Node> averaged(Node activation) {
    Node sum =
        activation.is(ScalarFn.DIV) || activation.is(ScalarFn.MUL)
            ? activation.operand(0)
            : activation;
    return sum.op() instanceof Op.WindowReduce pool && pool.function() == ScalarFn.ADD
        ? Optional.of(sum.operand(0))
            .filter(x -> x.isElementwise() && isPrivate(x) && x.dim(-1).equals(sum.dim(-1)))
        : Optional.empty();
  }

  /** The finite constant behind the node, if it varies along the last axis alone. */
  private static Optional<Tensor> perChannel(Node node) {
    Node narrow = node.op() instanceof Op.Broadcast ? node.operand(0) : node;
    return narrow.type().count().equals(narrow.dim(-1))
        ? Interpreter.constant(narrow).filter(Layers::isFinite)
        : Optional.empty();
  }

  private static boolean isFinite(Tensor tensor) {
    FloatBuffer values = tensor.bytes().asFloatBuffer();
    float[] chunk = new float[Math.min(values.remaining(), 4096)];
    while (values.hasRemaining()) {
      values.get(chunk, 0, Math.min(chunk.length, values.remaining()));
      for (float value : chunk) {
        if (!Float.isFinite(value)) {
          return false;
        }
      }
    }
    return true;
  }
}
