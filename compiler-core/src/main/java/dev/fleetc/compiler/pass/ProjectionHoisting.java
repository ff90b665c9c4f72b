package dev.fleetc.compiler.pass;

import com.google.common.collect.Iterables;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.Rewriter;
import dev.fleetc.compiler.ir.Type;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Takes a recurrent layer's input projection out of its loop. Where each turn multiplies one step
 * of a sequence by constant weights, all steps are multiplied at once before the loop.
 */
final class ProjectionHoisting {
  /** A product whose left operand is the step, reshaped. The step is a gather of the sequence. */
  private record Projection(Node product, Node step, Node position) {
    Node sequence() {
      return step.operand(0);
    }
  }

  private ProjectionHoisting() {}

  static Graph run(Graph graph) {
    return Rewriter.rewrite(
        graph, (b, old, node) -> node.op() instanceof Op.While loop ? hoist(b, node, loop) : node);
  }

  private static Node hoist(Builder b, Node node, Op.While loop) {
    List<Node> parameters = loop.body().parameters();
    List<Node> invariant = parameters.subList(loop.body().results().size(), parameters.size());
    List<Projection> found =
        loop.body().nodes().stream()
            .flatMap(x -> match(x).stream())
            .filter(p -> invariant.contains(p.sequence()))
            .toList();
    if (found.isEmpty()) {
      return node;
    }
    List<Node> projected = new ArrayList<>();
    for (Projection p : found) {
      b.source(p.product().source());
      Node sequence = b.assume(node.operand(parameters.indexOf(p.sequence())), p.sequence().dims());
      projected.add(
          b.dot(sequence, b.constant(Match.constant(p.product().operand(1)).orElseThrow())));
    }
    b.source(node.source());
    return b.add(
        loop.mapRegions(region -> reading(region, found, projected)),
        Stream.concat(node.operands().stream(), projected.stream()).toList(),
        node.type());
  }

  private static Optional<Projection> match(Node product) {
    if (!(product.op() instanceof Op.Dot)
        || product.isIntegerContraction()
        || product.operand(1).rank() != 2
        || Match.constant(product.operand(1)).isEmpty()) {
      return Optional.empty();
    }
    Node left = product.operand(0);
    Node step = left.op() instanceof Op.Reshape ? left.operand(0) : left;
    if (!(step.op() instanceof Op.Gather gather)
        || step.operands().size() != 2
        || step.rank() == 0) {
      return Optional.empty();
    }
    Node position = Match.unbroadcast(step.operand(1));
    boolean wholeRows =
        Iterables.getLast(gather.follows()) == step.rank() - 1
            && Collections.frequency(gather.follows(), step.rank() - 1) == 1
            && step.dim(-1).equals(left.dim(-1))
            && step.dim(-1).equals(step.operand(0).dim(-1));
    return wholeRows && position.type().count().is(1)
        ? Optional.of(new Projection(product, step, position))
        : Optional.empty();
  }

  /**
   * The region with one more parameter for each projected sequence, read in the product's place.
   */
  private static Graph reading(Graph region, List<Projection> found, List<Node> projected) {
    Builder b = new Builder();
    region.constraints().forEach(b::require);
    Map<Node, Node> copies = new HashMap<>();
    region.parameters().forEach(old -> copies.put(old, b.parameter(old.type())));
    List<Node> added = projected.stream().map(x -> b.parameter(x.type())).toList();
    List<Node> products = found.stream().map(Projection::product).toList();
    for (Node old : region.nodes()) {
      b.source(old.source());
      int index = products.indexOf(old);
      if (index >= 0) {
        Node step = found.get(index).step();
        Type type = step.type().withDim(step.rank() - 1, old.dim(-1));
        Node position = b.broadcast(copies.get(found.get(index).position()), type.dims());
        copies.put(
            old,
            b.reshape(b.add(step.op(), List.of(added.get(index), position), type), old.dims()));
      } else if (!copies.containsKey(old)) {
        copies.put(
            old, b.add(old.op(), old.operands().stream().map(copies::get).toList(), old.type()));
      }
    }
    return b.build(region.results().stream().map(copies::get).toList()).withoutDeadCode();
  }
}
