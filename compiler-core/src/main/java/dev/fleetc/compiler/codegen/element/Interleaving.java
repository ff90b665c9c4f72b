package dev.fleetc.compiler.codegen.element;

import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
import com.google.common.math.IntMath;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.codegen.math.Arithmetic;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * Computes each long function, such as a logistic, for several scopes as one wide vector. Their
 * chains of dependent instructions then overlap, and share their constants.
 */
record Interleaving(Frame frame, List<Scope> scopes) {
  /** The {@link Element#cost} of an exponential. */
  private static final int LONG_FUNCTION = 16;

  static boolean helps(Element element) {
    return Iterables.any(element.parts(), Interleaving::isLong);
  }

  /** Leaves the values of the element's long functions in the scopes. */
  void compute(Element element) {
    if (scopes.size() > 1 && IntMath.isPowerOfTwo(scopes.size())) {
      compute(element, new HashSet<>());
    }
  }

  private void compute(Element part, Set<Element> seen) {
    if (!(part.form() instanceof Element.Apply apply) || !seen.add(part)) {
      return;
    }
    part.operands().forEach(operand -> compute(operand, seen));
    if (!isLong(part)) {
      return;
    }
    Code code = frame.code();
    int width = frame.vectors().lanes();
    List<Value> wide =
        scopes.stream()
            .map(scope -> new ElementEmitter(frame).value(part.operand(0), scope))
            .toList();
    if (wide.stream().anyMatch(x -> x.lanes() != width)) {
      return;
    }
    while (wide.size() > 1) {
      wide =
          Lists.partition(wide, 2).stream()
              .map(pair -> code.shuffle(pair.get(0), pair.get(1), 2 * pair.get(0).lanes(), i -> i))
              .toList();
    }
    Value all =
        new Arithmetic(code).apply(apply.function(), part.operand(0).dtype(), part.dtype(), wide);
    for (int i = 0; i < scopes.size(); i++) {
      int skipped = i * width;
      scopes.get(i).remember(part, code.shuffle(all, width, lane -> skipped + lane));
    }
  }

  private static boolean isLong(Element part) {
    return part.cost() >= LONG_FUNCTION && part.operands().size() == 1;
  }
}
