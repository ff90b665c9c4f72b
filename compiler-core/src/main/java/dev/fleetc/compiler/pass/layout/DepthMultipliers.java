package dev.fleetc.compiler.pass.layout;

import com.google.common.math.IntMath;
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
 * Gives each filter of a depthwise layer its own copy of its channel. Only a layer of one filter
 * for each channel sums several taps of bytes in one instruction, and fills its vectors whatever
 * the multiplier.
 */
public final class DepthMultipliers {
  private DepthMultipliers() {}

  public static Graph run(Graph graph) {
    return Rewriter.rewrite(
        graph, (b, old, node) -> hasMultiplier(node) ? repeated(b, node) : node);
  }

  private static boolean hasMultiplier(Node node) {
    if (!(node.op() instanceof Op.Convolution convolution)
        || convolution.groups() == 1
        || node.rank() == Verifier.MAX_RANK
        || !(node.operand(1).op() instanceof Op.Constant)
        || !node.operand(1).dim(-1).is(1)) {
      return false;
    }
    int multiplier = (int) node.dim(-1).value() / convolution.groups();
    // Floats gain only where the filters of whole channels cannot fill a vector.
    return multiplier > 1 && (node.isIntegerContraction() || !IntMath.isPowerOfTwo(multiplier));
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
    List<Node> operands = new ArrayList<>(node.operands());
    operands.set(0, copies);
    return b.add(
        new Op.Convolution(((Op.Convolution) node.op()).windows(), (int) filters.value()),
        operands,
        node.type());
  }
}
