package dev.fleetc.compiler.quantize.analysis;

import com.google.common.collect.Streams;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.Window;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.weights.BlockProduct;
import dev.fleetc.compiler.quantize.range.RangeMethod;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.ToDoubleFunction;
import java.util.stream.IntStream;

/** The methods that are open to each layer, under the variant, the specs and its own kind. */
public final class Choices {
  /** A product of one row with at most this many weights takes a few microseconds either way. */
  private static final int FEW_FOR_SPEED = 1 << 16;

  private static final int FEW_FOR_SIZE = 1 << 10;

  /** Small layers stay float only while they are, together, at most this share of the model. */
  private static final double NEGLIGIBLE = 0.05;

  /** The same for thin layers. */
  private static final double MINORITY = 0.5;

  /** A thin convolution has fewer multiply-adds for each input, or for each output. */
  private static final int THIN = 32;

  private static final int LEAST_BLOCK = 8;

  /** The output channels, and for integer blocks the input channels, that four bits want. */
  private static final int LEAST_COLUMNS = 16;

  private static final int LEAST_CHANNELS = 32;

  /**
   * One layer's choices.
   *
   * @param ladder the first method, and those that the gate may step back to
   * @param reason why the first is not the variant's, or empty
   * @param block the size of its blocks, if the first method has four bits
   */
  public record Choice(
      List<Method> ladder, String reason, Policy.Granularity granularity, int block) {
    public Method first() {
      return ladder.get(0);
    }
  }

  private final Policy policy;
  private final Layers layers;
  private final LayerNames names;

  public Choices(Policy policy, Layers layers, LayerNames names) {
    this.policy = policy;
    this.layers = layers;
    this.names = names;
  }

  public Map<Layer, Choice> all(Workload workload, Predicate<Node> hasRange) {
    Map<Layer, String> unpaid = new HashMap<>();
    thin(workload).forEach(layer -> unpaid.put(layer, "too thin to repay rounding in each call"));
    small(workload).forEach(layer -> unpaid.put(layer, "too small to gain"));
    Map<Layer, Choice> choices = new LinkedHashMap<>();
    layers
        .all()
        .forEach(
            layer ->
                choices.put(layer, of(layer, Optional.ofNullable(unpaid.get(layer)), hasRange)));
    return choices;
  }

  /** Of the layers that read one tensor, the last to have a spec for it decides. */
  public RangeMethod calibration(Node activation) {
    return Streams.findLast(
            layers.readers(activation).stream()
                .flatMap(layer -> specified(layer, Policy.Spec::calibration).stream()))
        .orElse(policy.calibration());
  }

  /** Whether no spec keeps a product that is no layer in float. */
  public boolean allowIntegers(Node product) {
    return specified(product, Policy.Spec::method).map(Method::isInteger).orElse(true);
  }

  public List<String> specsThatMatchNothing() {
    return policy.specs().stream()
        .filter(spec -> layers.reported().stream().noneMatch(node -> matches(spec, node)))
        .map(spec -> spec.match().text())
        .toList();
  }

  /**
   * Of the even divisors of the depth that the method takes, the nearest to that asked for, or 0.
   */
  private static int blockSize(Layer layer, Method method, Policy.Granularity granularity) {
    if (!method.hasFourBits()) {
      return 0;
    }
    int depth = layer.matrix().depth();
    int wanted = granularity.block() == 0 ? depth : granularity.block();
    return IntStream.rangeClosed(LEAST_BLOCK, Math.min(depth, 4 * wanted))
        .filter(size -> size % 2 == 0 && depth % size == 0)
        .filter(size -> method != Method.DYNAMIC4 || BlockProduct.takesBlocks(layer.node(), size))
        .boxed()
        .min(Comparator.comparingDouble(size -> Math.abs(StrictMath.log((double) size / wanted))))
        .orElse(0);
  }

  /** A layer that would gain nothing comes with the reason. */
  private Choice of(Layer layer, Optional<String> unpaid, Predicate<Node> hasRange) {
    Policy.Granularity granularity =
        specified(layer, Policy.Spec::granularity).orElse(Policy.Granularity.DEFAULT);
    Optional<Method> pinned = specified(layer, Policy.Spec::method);
    if (unpaid.isPresent() && pinned.isEmpty()) {
      return new Choice(List.of(Method.FLOAT), unpaid.get(), granularity, 0);
    }
    Method wanted = pinned.orElse(policy.method());
    Function<Method, Optional<String>> obstacle =
        method -> obstacle(layer, method, granularity, hasRange);
    List<Method> ladder =
        (wanted == Method.DYNAMIC4 && layer.isEmbedding() ? Method.WEIGHTS4 : wanted)
            .ladder().stream()
                .filter(method -> obstacle.apply(method).isEmpty())
                .limit(pinned.isPresent() ? 1 : Long.MAX_VALUE)
                .toList();
    String reason =
        obstacle
            .apply(wanted)
            .orElse(pinned.map(method -> "quantization.specs says " + method).orElse(""));
    return new Choice(ladder, reason, granularity, blockSize(layer, ladder.get(0), granularity));
  }

  private Optional<String> obstacle(
      Layer layer, Method method, Policy.Granularity granularity, Predicate<Node> hasRange) {
    if (method.isInteger() && layer.isEmbedding()) {
      return Optional.of("an embedding has only weights");
    } else if (method == Method.STATIC && layer.nested()) {
      return Optional.of("inside an if or a while, each call finds its own ranges");
    } else if (method == Method.STATIC && !hasRange.test(layer.activation())) {
      return Optional.of("no sample and no known range covers its input");
    } else if (method != Method.STATIC && method != Method.FLOAT && layer.isDepthwise()) {
      return Optional.of("a depthwise layer gains only from static int8");
    } else if (method.hasFourBits() && blockSize(layer, method, granularity) == 0) {
      return Optional.of("its depth does not divide into even blocks");
    } else if (isTooNarrow(layer, method)
        && specified(layer, Policy.Spec::method).isEmpty()
        && specified(layer, Policy.Spec::granularity).isEmpty()) {
      return Optional.of("a narrow convolution is many times faster with bytes");
    }
    return Optional.empty();
  }

  /**
   * Four-bit tiles leave the lanes of missing columns idle, and pay for each block that they end.
   */
  private static boolean isTooNarrow(Layer layer, Method method) {
    return method.hasFourBits()
        && layer.node().op() instanceof Op.Convolution convolution
        && !hasOneRow(layer.node())
        && (layer.matrix().columns() / convolution.groups() < LEAST_COLUMNS
            || (method.isInteger() && layer.node().operand(1).dim(-1).value() < LEAST_CHANNELS));
  }

  private List<Layer> small(Workload workload) {
    boolean speed = policy.method().isInteger();
    ToDoubleFunction<Layer> size = l -> speed ? workload.of(l.node()) : l.matrix().count();
    List<Layer> small =
        layers.all().stream()
            .filter(l -> l.matrix().count() <= (speed ? FEW_FOR_SPEED : FEW_FOR_SIZE))
            .filter(l -> !speed || (!l.isEmbedding() && hasOneRow(l.node())))
            .toList();
    return ifUnder(NEGLIGIBLE, small, size);
  }

  /** Finding an image's range and rounding it takes two passes, and ends a chain of kernels. */
  private List<Layer> thin(Workload workload) {
    List<Layer> thin =
        layers.all().stream().filter(l -> policy.method() == Method.DYNAMIC && isThin(l)).toList();
    return ifUnder(MINORITY, thin, l -> workload.of(l.node()));
  }

  private static boolean isThin(Layer layer) {
    if (!(layer.node().op() instanceof Op.Convolution convolution) || layer.isDepthwise()) {
      return false;
    }
    double uses = (double) layer.matrix().columns() / convolution.groups();
    for (Window window : convolution.windows()) {
      uses *= (double) window.size() / window.stride();
    }
    return uses < THIN || layer.matrix().depth() < THIN;
  }

  /** These layers, or none unless they are together under this share of all. */
  private List<Layer> ifUnder(double share, List<Layer> some, ToDoubleFunction<Layer> size) {
    double all = layers.all().stream().mapToDouble(size).sum();
    return some.stream().mapToDouble(size).sum() < share * all ? some : List.of();
  }

  /** For each item of the batch: a squeeze-and-excite layer, say. */
  private static boolean hasOneRow(Node contraction) {
    Dim rows = Dim.product(contraction.dims().subList(0, contraction.rank() - 1));
    return rows.is(1) || (rows.equals(contraction.dim(0)) && rows.asSymbol().isPresent());
  }

  private <T> Optional<T> specified(Layer layer, Function<Policy.Spec, Optional<T>> choice) {
    return specified(layer.node(), choice);
  }

  private <T> Optional<T> specified(Node node, Function<Policy.Spec, Optional<T>> choice) {
    return Streams.findLast(
        policy.specs().stream()
            .filter(spec -> matches(spec, node))
            .flatMap(spec -> choice.apply(spec).stream()));
  }

  private boolean matches(Policy.Spec spec, Node node) {
    return names.of(node).anyMatch(spec.match()::matches);
  }
}
