package dev.fleetc.io.tflite;

import static dev.fleetc.compiler.ir.ScalarFn.ADD;

import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Dim;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.io.blocks.Ratio;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * The converter spells out a write to a tensor list as the rows before position i, the new row, and
 * the rows from i + 1 on. The two slices have sizes that depend on i, though their sum does not.
 */
final class ListWrites {
  private ListWrites() {}

  /** The scatter that a concatenation stands for, if it is such a write. */
  static Optional<Node> recognize(Builder b, Invocation n) {
    if (n.count() != 3 || n.options().integer(0) != 0) {
      return Optional.empty();
    }
    Optional<Invocation> head = slice(n, 0);
    Optional<Invocation> tail = slice(n, 2);
    if (head.isEmpty() || tail.isEmpty() || !head.get().value(0).equals(tail.get().value(0))) {
      return Optional.empty();
    }
    Optional<Node> position = leading(n, head.get().input(2), -1);
    Optional<Node> next = leading(n, tail.get().input(1), 0);
    boolean matches =
        position.isPresent()
            && n.place().known().numbers(position.get()).isEmpty()
            && next.filter(
                    sum ->
                        sum.is(ADD)
                            && sum.operand(0).viewed().equals(position.get().viewed())
                            && isAll(n, sum.operand(1), 1))
                .isPresent()
            && isAll(n, head.get().input(1), 0)
            && isAll(n, tail.get().input(2), -1)
            && n.input(1).dim(0).is(1);
    if (!matches) {
      return Optional.empty();
    }
    boolean asStored =
        head.get().slot(0).encoding().equals(n.resultSlot(0).encoding())
            && n.slot(1).encoding().equals(n.resultSlot(0).encoding());
    return Optional.of(
        n.as(
            "TensorScatterUpdate",
            Map.of(),
            asStored ? head.get().input(0) : head.get().real(0),
            b.reshape(position.get(), Dim.list(1, 1)),
            asStored ? n.input(1) : n.real(1)));
  }

  /** The slice that gives an operand, perhaps at another scale. */
  private static Optional<Invocation> slice(Invocation n, int index) {
    Optional<Invocation> producer = n.producer(index);
    return producer
        .filter(p -> p.is("QUANTIZE"))
        .flatMap(p -> p.producer(0))
        .or(() -> producer)
        .filter(p -> p.is("SLICE"));
  }

  /** The first element of a vector whose others all have this value. */
  private static Optional<Node> leading(Invocation n, Node vector, long others) {
    List<Node> parts = vector.op() instanceof Op.Concat ? vector.operands() : List.of(vector);
    Node first = parts.get(0);
    return first.type().count().is(1)
            && parts.stream().skip(1).allMatch(part -> isAll(n, part, others))
        ? Optional.of(first.op() instanceof Op.Reshape ? first.operand(0) : first)
        : Optional.empty();
  }

  private static boolean isAll(Invocation n, Node x, long value) {
    return n.place()
        .known()
        .numbers(x)
        .filter(all -> all.stream().allMatch(Ratio.of(Dim.of(value))::equals))
        .isPresent();
  }
}
