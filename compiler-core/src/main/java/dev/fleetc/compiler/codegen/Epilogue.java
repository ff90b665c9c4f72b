package dev.fleetc.compiler.codegen;

import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.ir.Dim;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import java.util.List;

/** What a tuned contraction does with a vector of finished sums: the rest of its function. */
final class Epilogue {
  private final Element sum;
  private final Element result;
  private final Dim offset;

  /** The index is the contraction's own, over symbols that the caller's scopes will place. */
  Epilogue(Lowering lowering, Function function, List<Dim> index) {
    Node contraction = function.contraction().orElseThrow();
    Node root = function.result();
    List<Dim> rootIndex =
        root.op() instanceof Op.Transpose transpose
            ? Indices.pick(index, transpose.permutation())
            : index;
    sum = Lowering.leaf(new Element.Sum(), contraction.dtype());
    lowering.give(contraction, sum);
    result = lowering.at(root, rootIndex);
    offset = Indices.flatten(rootIndex, root.dims());
  }

  /** About how many instructions one vector takes. */
  int cost() {
    int cost = 1;
    for (Element part : result.parts()) {
      boolean invariant = part.form() instanceof Element.Load && part.symbols().isEmpty();
      cost += invariant ? 0 : part.cost();
    }
    return cost;
  }

  /** Prefetches what {@link #store} will write, and the operands as large as that. */
  void prefetch(Frame frame, Scope scope) {
    frame.code().prefetch(address(frame, frame.output(), result, scope.resolve(offset)));
    for (Element part : result.parts()) {
      if (part.form() instanceof Element.Load load && load.offset().equals(offset)) {
        frame
            .code()
            .prefetch(address(frame, frame.tensor(load.parameter()), part, scope.resolve(offset)));
      }
    }
  }

  private static Value address(Frame frame, Value base, Element element, Dim offset) {
    return frame.address(base, Arithmetic.stored(element.dtype()), Memory.atLane(offset, 0));
  }

  int resultBytes() {
    return result.dtype().bytes();
  }

  void store(Frame frame, Value sums, Scope scope) {
    scope.remember(sum, scope.lanes().fit(frame.code(), sums));
    new ElementEmitter(frame).store(result, offset, scope);
  }
}
