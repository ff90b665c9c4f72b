package dev.fleetc.compiler.pass;

import com.google.common.collect.Streams;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.pass.fusion.AttentionFusion;
import dev.fleetc.compiler.pass.fusion.ConcatPlacement;
import dev.fleetc.compiler.pass.fusion.FunctionNames;
import dev.fleetc.compiler.pass.fusion.Fusion;
import dev.fleetc.compiler.pass.fusion.OutlinedFunction;
import dev.fleetc.compiler.pass.generic.SizeErasure;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Lifts a flat graph into calls of functions. What is left holds only parameters, constants,
 * control, calls, and reshapes that are aliases; and each result is a call of its own, possibly
 * behind reshapes. A call that the graph has already stays as it is.
 */
public final class Lifter {
  private final Builder b;
  private final FunctionNames names;
  private final Map<Node, Node> values = new HashMap<>();
  private final Map<Function, Function> distinct = new HashMap<>();

  private Lifter(Builder b, FunctionNames names) {
    this.b = b;
    this.names = names;
  }

  public static Model lift(Model model) {
    return liftInOrder(model).mapGraphs(graph -> Passes.apply(Passes.SIBLINGS, graph));
  }

  /** Functions are numbered in the order of the model, wherever they move afterwards. */
  private static Model liftInOrder(Model model) {
    if (model.signatures().stream().noneMatch(s -> AttentionFusion.appliesTo(s.graph()))) {
      return liftInPlace(model);
    }
    Model fused = liftInPlace(model.mapGraphs(g -> Passes.apply(Passes.ATTENTION, g)));
    return withNames(
        fused, FunctionNames.keepingLayers(calls(fused), calls(liftProductsApart(model))));
  }

  private static Model liftInPlace(Model model) {
    return liftProductsApart(
        model.mapGraphs(
            graph ->
                Passes.apply(
                    Passes.CONCATS,
                    Passes.apply(Passes.MULTIPLIERS, Passes.apply(Passes.UNPAD, graph)))));
  }

  /** Lifts with a function for every product, an attention's too. That gives layers their names. */
  public static Model liftProductsApart(Model model) {
    return model.mapGraphs(graph -> Passes.apply(Passes.LIFT, graph));
  }

  /**
   * Lifts a graph into a builder, and gives the values of some of its nodes. Looking changes none
   * of the graph's functions: a value that they never store is computed again by generic ones.
   */
  public static List<Node> tap(Builder b, Graph graph, List<Node> wanted) {
    Lifter lifter = new Lifter(b, new FunctionNames());
    Map<Node, Node> placed = new HashMap<>();
    lifter.liftAll(ConcatPlacement.run(graph, placed));
    return wanted.stream()
        .map(x -> placed.getOrDefault(x, x))
        .map(new SizeErasure(b, lifter.values)::value)
        .toList();
  }

  /** The calls of a lifted model, in order. */
  public static List<Node> calls(Model lifted) {
    return lifted.signatures().stream()
        .flatMap(signature -> signature.graph().allNodes())
        .filter(node -> node.op() instanceof Op.Call)
        .toList();
  }

  /** The same model with these names, one for each of {@link #calls}. */
  public static Model withNames(Model lifted, List<String> names) {
    Map<Node, String> byCall = new HashMap<>();
    Streams.forEachPair(calls(lifted).stream(), names.stream(), byCall::put);
    return lifted.mapGraphs(graph -> withNames(graph, byCall));
  }

  private static Graph withNames(Graph graph, Map<Node, String> names) {
    Map<Node, Node> copies = new LinkedHashMap<>();
    for (Node node : graph.nodes()) {
      Op op =
          node.op() instanceof Op.Call call
              ? new Op.Call(names.get(node), call.function(), call.sizes(), call.lookups())
              : node.op().mapRegions(region -> withNames(region, names));
      copies.put(
          node,
          new Node(
              op, node.operands().stream().map(copies::get).toList(), node.type(), node.source()));
    }
    return new Graph(
        List.copyOf(copies.values()),
        graph.results().stream().map(copies::get).toList(),
        graph.constraints());
  }

  static Graph run(Graph graph) {
    return new Lifter(new Builder(), new FunctionNames()).liftAll(graph);
  }

  private Graph liftAll(Graph whole) {
    Graph graph = whole.withoutDeadCode();
    graph.constraints().forEach(b::require);
    Set<Node> stored = Fusion.storedValues(graph);
    for (Node node : graph.nodes()) {
      b.source(node.source());
      if (node.op() instanceof Op.WriteState
          && values.get(node.operand(0)).viewed().op() instanceof Op.ReadState) {
        // Another write may replace that variable before this one reads it.
        b.add(node.op(), List.of(copy(node.operand(0))), node.type());
      } else if (node.op() instanceof Op.Parameter
          || node.op() instanceof Op.Constant
          || node.isControl()) {
        Op op = node.op().mapRegions(region -> new Lifter(new Builder(), names).liftAll(region));
        values.put(
            node, b.add(op, node.operands().stream().map(values::get).toList(), node.type()));
      } else if (node.op() instanceof Op.Call call) {
        values.put(
            node,
            b.add(
                new Op.Call(
                    names.next(call.function()), call.function(), call.sizes(), call.lookups()),
                node.operands().stream().map(values::get).toList(),
                node.type()));
      } else if (node.op() instanceof Op.Reshape && values.containsKey(node.operand(0))) {
        values.put(node, alias(values.get(node.operand(0)), node));
      } else if (stored.contains(node)) {
        values.put(node, call(new OutlinedFunction(node, values)));
      }
    }
    Set<Node> taken = new HashSet<>();
    List<Node> results = new ArrayList<>();
    for (Node result : graph.results()) {
      Node memory = values.get(result).viewed();
      boolean ownCall = memory.op() instanceof Op.Call && taken.add(memory);
      results.add(ownCall ? values.get(result) : copy(result));
    }
    return b.build(results);
  }

  private Node copy(Node node) {
    return call(
        new OutlinedFunction(
            new Node(new Op.Reshape(), List.of(node), node.type(), node.source()), values));
  }

  private Node alias(Node memory, Node reshape) {
    return reshape.type().isStatic() && memory.op() instanceof Op.Constant constant
        ? b.constant(constant.value().reshape(reshape.type()))
        : b.add(reshape.op(), List.of(memory), reshape.type());
  }

  private Node call(OutlinedFunction outline) {
    Function function = distinct.computeIfAbsent(outline.function(), same -> same);
    b.source(outline.source());
    return b.add(
        new Op.Call(names.next(function), function, outline.sizes(), outline.lookups()),
        outline.arguments(),
        outline.type());
  }
}
