package dev.fleetc.compiler.pass.fusion;

import static dev.fleetc.compiler.ir.ScalarFn.EQ;
import static dev.fleetc.compiler.ir.ScalarFn.MUL;
import static dev.fleetc.compiler.ir.ScalarFn.SELECT;

import com.google.common.collect.Iterables;
import com.google.common.collect.ListMultimap;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.Rewriter;
import dev.fleetc.compiler.ir.ScalarFn;
import dev.fleetc.compiler.ir.attention.KeyValueCache;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.pass.simplify.Match;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * Makes each attention one call, in the form of {@link dev.fleetc.compiler.ir.attention.Attention}.
 * It runs as part of lifting, so quantizers, gradients and exports see two ordinary products.
 */
public final class AttentionFusion {
  private static final int MAX_MASK_NODES = 32;

  /** What a mask may be made of and still be computed anew for each head. */
  private static final Set<ScalarFn> CHEAP =
      EnumSet.of(
          ScalarFn.ADD,
          ScalarFn.SUB,
          MUL,
          ScalarFn.NEG,
          ScalarFn.ABS,
          ScalarFn.MIN,
          ScalarFn.MAX,
          ScalarFn.AND,
          ScalarFn.OR,
          ScalarFn.XOR,
          ScalarFn.NOT,
          EQ,
          ScalarFn.LT,
          ScalarFn.LE,
          SELECT,
          ScalarFn.CONVERT);

  private final Builder body = new Builder();
  private final AttentionMatch match;
  private final Optional<Node> keyCache;
  private final Optional<Node> valueCache;

  /** The new graph's node for each of the old one's. */
  private final Map<Node, Node> copies;

  private final Map<Node, Node> arguments = new HashMap<>();
  private final Map<Node, Node> masks = new HashMap<>();
  private final List<Node> keyScales = new ArrayList<>();
  private int maskNodes;

  private AttentionFusion(
      AttentionMatch match,
      Optional<Node> keyCache,
      Optional<Node> valueCache,
      Map<Node, Node> copies) {
    this.keyCache = keyCache;
    this.valueCache = valueCache;
    this.match = match;
    this.copies = copies;
  }

  /** Whether the graph or one of its regions holds an attention. */
  public static boolean appliesTo(Graph graph) {
    return !AttentionMatch.allIn(graph).isEmpty()
        || graph.nodes().stream()
            .flatMap(node -> node.op().regions().stream())
            .anyMatch(AttentionFusion::appliesTo);
  }

  /** Enters regions too. */
  public static Graph run(Graph graph) {
    return run(graph, /* isLoop= */ false);
  }

  private static Graph run(Graph graph, boolean isLoop) {
    if (!appliesTo(graph)) {
      return graph;
    }
    ListMultimap<Node, Node> users = graph.users();
    Map<Node, Node> copies = new HashMap<>();
    Map<Node, AttentionFusion> byEnd = new HashMap<>();
    Set<Node> filled = new HashSet<>();
    // A loop may give a result the memory of a value that it still reads, so none is begun early.
    Predicate<Node> isReadApart = cache -> !isLoop || !graph.results().contains(cache);
    for (AttentionMatch match : AttentionMatch.allIn(graph)) {
      List<Node> next = users.get(match.mixture());
      boolean takesNext =
          next.size() == 1
              && !graph.results().contains(match.mixture())
              && storesThrough(match, next.get(0));
      CacheMatch caches = new CacheMatch(graph, users, match);
      Optional<Node> keys = caches.ofKeys().filter(isReadApart);
      Optional<Node> values = caches.ofValues().filter(isReadApart);
      Stream.concat(keys.stream(), values.stream())
          .filter(graph.results()::contains)
          .forEach(filled::add);
      byEnd.put(
          takesNext ? next.get(0) : match.mixture(),
          new AttentionFusion(match, keys, values, copies));
    }
    return Rewriter.rewrite(
            graph,
            (b, old, copy) -> {
              Node node = copy;
              if (byEnd.containsKey(old)) {
                node = byEnd.get(old).call(b, old);
              } else if (filled.contains(old)) {
                node = asInserts(b, copy);
              } else if (!old.op().regions().isEmpty()) {
                Op op = old.op().mapRegions(region -> run(region, old.op() instanceof Op.While));
                node = b.add(op, copy.operands(), copy.type());
              }
              copies.put(old, node);
              return node;
            })
        .withoutDeadCode();
  }

  /**
   * A cache that is a result: the new part, and then the past. The linker runs the second insert
   * only in calls where the attention does not fill the past in.
   */
  private static Node asInserts(Builder b, Node concat) {
    KeyValueCache cache = new KeyValueCache(concat);
    Op after = new Op.Insert(cache.axis(), cache.pastLength());
    Node whole = b.add(after, List.of(cache.rest()), concat.type());
    return b.add(
        new Op.Insert(cache.axis(), Dim.ZERO), List.of(cache.past(), whole), concat.type());
  }

  /** Whether an operand's view is index arithmetic inside the function. */
  static boolean readsThrough(Node view) {
    return !Fusion.mergesAxes(view) || view.operand(0).op() instanceof Op.Broadcast;
  }

  /** Whether the node is a transpose of whole rows, which the kernel can store in any order. */
  private static boolean storesThrough(AttentionMatch match, Node node) {
    return node.op() instanceof Op.Transpose transpose
        && Iterables.getLast(transpose.permutation()) == node.rank() - 1
        && match.flip().isEmpty()
        && match.mixture().dims().equals(match.withWidth(match.products()));
  }

  private Node call(Builder b, Node end) {
    body.source(match.products().source());
    Node mixture = mixture();
    boolean transposed = !end.equals(match.mixture());
    OutlinedFunction outline =
        new OutlinedFunction(
            transposed ? body.add(end.op(), List.of(mixture), end.type()) : mixture, arguments);
    b.source(match.products().source());
    Node call =
        b.add(
            new Op.Call("attention", outline.function(), outline.sizes(), outline.lookups()),
            outline.arguments(),
            outline.type());
    return match.restore(b, call, end.dims());
  }

  private Node mixture() {
    Node keys = inPlace(match.keys(), keyCache, /* unscaled= */ true);
    Node queries = inPlace(match.queries(), Optional.empty(), /* unscaled= */ false);
    for (Node scale : keyScales) {
      queries = body.map(MUL, queries, scale);
    }
    Node scores = match.multiply(body, queries, keys, match.isRounded());
    for (int i = 1; i < match.chain().size(); i++) {
      Node step = match.chain().get(i);
      List<Node> operands = new ArrayList<>();
      for (Node operand : step.operands()) {
        operands.add(
            operand.equals(match.chain().get(i - 1))
                ? scores
                : mask(operand, /* forEachPair= */ true));
      }
      scores = body.add(step.op(), operands, step.type());
    }
    return match.mix(
        body,
        scores,
        match.fallback().map(this::scalar),
        inPlace(match.values(), valueCache, /* unscaled= */ false),
        match.isRounded());
  }

  /**
   * An operand as views of memory. Heads that are repeated are not written out, and the scale of
   * the keys goes to the queries, so that a cache is not copied for either.
   */
  private Node inPlace(Node node, Optional<Node> cache, boolean unscaled) {
    if (cache.equals(Optional.of(node))) {
      Node joined = copies.get(node);
      joined.operands().forEach(part -> arguments.put(part, part));
      return body.add(joined.op(), joined.operands(), joined.type());
    } else if (node.isView() && readsThrough(node)) {
      return body.add(node.op(), List.of(inPlace(node.operand(0), cache, unscaled)), node.type());
    } else if (unscaled && node.is(MUL) && Match.isUniform(node.operand(1))) {
      keyScales.add(scalar(node.operand(1)));
      return inPlace(node.operand(0), cache, /* unscaled= */ true);
    }
    return argument(node);
  }

  /**
   * Takes in what has an element for each pair of query and key, and leaves the rest in memory.
   *
   * @param forEachPair whether no step above repeats the node along the queries or the keys
   */
  private Node mask(Node node, boolean forEachPair) {
    if (masks.containsKey(node)) {
      return masks.get(node);
    }
    boolean paired = forEachPair && node.rank() >= 2 && !node.dim(-1).is(1) && !node.dim(-2).is(1);
    boolean inside =
        node.op() instanceof Op.Iota
            || (node.isView() && !Fusion.mergesAxes(node))
            || (node.op() instanceof Op.Elementwise step
                && CHEAP.contains(step.function())
                && paired
                && maskNodes++ < MAX_MASK_NODES);
    Node copy =
        inside
            ? body.add(
                node.op(), node.operands().stream().map(x -> mask(x, paired)).toList(), node.type())
            : argument(node);
    // Each use of a constant is a parameter of its own.
    if (!Match.isKnown(node)) {
      masks.put(node, copy);
    }
    return copy;
  }

  private Node scalar(Node uniform) {
    return body.reshape(argument(uniform.viewed()), List.of());
  }

  private Node argument(Node node) {
    arguments.put(node, copies.get(node));
    return node;
  }
}
