package dev.fleetc.io.blocks;

import static dev.fleetc.compiler.ir.ScalarFn.MIN;
import static dev.fleetc.compiler.ir.ScalarFn.SUB;

import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Dim;
import dev.fleetc.compiler.ir.Node;
import java.util.ArrayList;
import java.util.List;

/** Padding with the tensor's own elements. {@link Builder#pad} pads with a constant. */
public enum Padding {
  /** Repeats the first and the last element. */
  EDGE,
  /** Mirrors at the first and the last element, without repeating them. */
  REFLECT,
  /** Mirrors at the ends, so that the first and the last element repeat. */
  SYMMETRIC,
  /** Goes on from the other end. */
  WRAP;

  /** Negative amounts crop, before anything is added. */
  public Node apply(Builder b, Node x, List<Dim> before, List<Dim> after) {
    Node result = x;
    for (int axis = 0; axis < x.rank(); axis++) {
      Dim head = before.get(axis);
      Dim tail = after.get(axis);
      Dim kept = x.dim(axis).plus(head.min(Dim.ZERO)).plus(tail.min(Dim.ZERO));
      b.requireAtLeast(kept, Dim.ZERO);
      result = b.slice(result, axis, head.min(Dim.ZERO).times(-1), 1, kept);
      result = extend(b, result, axis, head.max(Dim.ZERO), tail.max(Dim.ZERO));
    }
    return result;
  }

  private Node extend(Builder b, Node x, int axis, Dim head, Dim tail) {
    Dim most = head.max(tail);
    if (most.is(0)) {
      return x;
    }
    Dim size = x.dim(axis);
    b.requireAtLeast(size, Dim.ONE);
    Dim available = this == REFLECT ? size.plus(-1) : size;
    if ((this == REFLECT || this == WRAP) && size.isConstant() && !available.isAtLeast(most)) {
      return b.take(x, periodic(b, size.value(), head, tail), axis);
    }
    if (this != EDGE) {
      b.requireAtLeast(available, most);
    }
    List<Node> parts = new ArrayList<>(List.of(x));
    if (!head.is(0)) {
      Dim start =
          switch (this) {
            case EDGE -> Dim.ZERO;
            case REFLECT -> head;
            case SYMMETRIC -> head.plus(-1);
            case WRAP -> size.minus(head);
          };
      parts.add(0, border(b, x, axis, start, head));
    }
    if (!tail.is(0)) {
      Dim start = this == WRAP ? Dim.ZERO : size.plus(this == REFLECT ? -2 : -1);
      parts.add(border(b, x, axis, start, tail));
    }
    return b.concat(parts, axis);
  }

  private Node border(Builder b, Node x, int axis, Dim start, Dim amount) {
    return this == EDGE
        ? b.broadcast(b.slice(x, axis, start, 1, Dim.ONE), x.type().withDim(axis, amount).dims())
        : b.slice(x, axis, start, this == WRAP ? 1 : -1, amount);
  }

  /** The positions to read where the padding goes over the axis more than once. */
  private Node periodic(Builder b, long size, Dim head, Dim tail) {
    Node period = b.size(Dim.of(this == WRAP ? size : Math.max(1, 2 * size - 2)));
    Node offsets = b.map(SUB, Shapes.positions(b, head.plus(tail).plus(size)), b.size(head));
    Node phase = Arithmetic.floorMod(b, offsets, period);
    return this == WRAP ? phase : b.map(MIN, phase, b.map(SUB, period, phase));
  }
}
