package dev.fleetc.compiler.pass.quantized;

import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.Rewriter;
import dev.fleetc.compiler.ir.Verifier;
import dev.fleetc.compiler.ir.size.Dim;
import java.util.ArrayList;
import java.util.List;

/**
 * Gives each filter of a quantized depthwise layer its own copy of its channel. Bytes are cheap to
 * copy, and only a layer of one filter for each channel sums several taps in one instruction.
 */
public final class DepthMultipliers {
  private DepthMultipliers() {}

  public static Graph run(Graph graph) {
    return Rewriter.rewrite(
        graph, (b, old, node) -> hasMultiplier(node) ? repeated(b, node) : node);
  }

  private static boolean hasMultiplier(Node node) {
    return node.op() instanceof Op.Convolution convolution
        && node.isIntegerContraction()
        && node.rank() < Verifier.MAX_RANK
        && convolution.groups() > 1
        && node.operand(1).dim(-1).is(1)
        && node.dim(-1).isAtLeast(Dim.of(2L * convolution.groups()));
  }

  private static Node repeated(Builder b, Node node) {
    Node x = node.operand(0);
    Dim filters = node.dim(-1);
    List<Dim> dims = new ArrayList<>(x.dims());
    dims.add(Dim.ONE);
    Node once = b.reshape(x, List.copyOf(dims));
    dims.set(x.rank(), filters.floorDiv(x.dim(-1)));
    Node copies =
        b.reshape(b.broadcast(once, dims), x.type().withDim(x.rank() - 1, filters).dims());
    return b.add(
        new Op.Convolution(((Op.Convolution) node.op()).windows(), (int) filters.value()),
        List.of(copies, node.operand(1), node.operand(2)),
        node.type());
  }
}
