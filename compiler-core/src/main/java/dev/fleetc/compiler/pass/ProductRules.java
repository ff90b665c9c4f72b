package dev.fleetc.compiler.pass;

import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Dim;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.ScalarFn;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** Simplifications of matrix products. */
final class ProductRules {
  private ProductRules() {}

  /** A batch that repeats its weights, or has one item, is more rows of one plain product. */
  static Node plainProduct(Builder b, Node node) {
    if (!(node.op() instanceof Op.Dot) || node.operand(1).rank() == 2) {
      return node;
    }
    Node weights = Match.unbroadcast(node.operand(1));
    List<Dim> matrix = node.operand(1).dims().subList(weights.rank() - 2, weights.rank());
    if (!weights.dims().subList(0, weights.rank() - 2).stream().allMatch(size -> size.is(1))
        || !weights.dims().subList(weights.rank() - 2, weights.rank()).equals(matrix)) {
      return node;
    }
    List<Node> operands = new ArrayList<>(node.operands());
    operands.set(1, b.reshape(weights, matrix));
    return b.add(node.op(), operands, node.type());
  }

  /** Kernels pack, and variants quantize, the right side: W x is the transpose of x' W'. */
  static Node constantToTheRight(Builder b, Node node) {
    if (!(node.op() instanceof Op.Dot)
        || node.operands().size() > 2
        || node.operand(0).rank() != node.operand(1).rank()
        || !isWeight(node.operand(0))
        || isWeight(node.operand(1))) {
      return node;
    }
    List<Integer> swap = new ArrayList<>(Builder.axes(node.rank()));
    Collections.swap(swap, node.rank() - 2, node.rank() - 1);
    Node product = b.dot(b.transpose(node.operand(1), swap), b.transpose(node.operand(0), swap));
    return b.assume(b.transpose(product, swap), node.dims());
  }

  private static boolean isWeight(Node node) {
    Node source = node.viewed();
    return Match.isKnown(source.is(ScalarFn.DEQUANTIZE) ? source.operand(0) : source);
  }
}
