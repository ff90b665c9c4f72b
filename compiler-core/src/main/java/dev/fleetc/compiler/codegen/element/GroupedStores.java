package dev.fleetc.compiler.codegen.element;

import com.google.common.collect.Lists;
import com.google.common.math.IntMath;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Memory;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Lanes;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.codegen.math.Arithmetic;
import dev.fleetc.compiler.ir.ScalarFn;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.target.Packs;
import dev.fleetc.compiler.target.SaturatingPacks;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * Stores an element at several places of the result. Where it ends in a quantization to bytes and
 * the target has {@link Packs}, four vectors take that step together.
 *
 * @param offset the element's place in the result
 */
public record GroupedStores(Frame frame, Element element, Dim offset) {
  /** The {@link Element#cost} of an exponential. */
  private static final int LONG_FUNCTION = 16;

  /** About how many registers such a function takes for one vector. */
  private static final int VECTOR_REGISTERS = 4;

  /** How many vectors are best stored at once. */
  public int vectors() {
    boolean packs =
        frame.packs().isPresent()
            && element.form().equals(new Element.Apply(ScalarFn.QUANTIZE))
            && element.dtype().bits() == Byte.SIZE
            && element.operand(2).symbols().isEmpty();
    return packs ? SaturatingPacks.VECTORS : 1;
  }

  /** Each scope has at most a vector's lanes. */
  public void store(List<Scope> scopes) {
    if (vectors() == 1) {
      scopes.forEach(scope -> new ElementEmitter(frame).store(element, offset, scope));
    } else {
      Lists.partition(scopes, vectors()).forEach(this::pack);
    }
  }

  private void pack(List<Scope> scopes) {
    Code code = frame.code();
    int width = frame.vectors().lanes();
    Packs packs = frame.packs().orElseThrow();
    if (frame.vectors().registers() >= VECTOR_REGISTERS * SaturatingPacks.VECTORS) {
      interleave(element.operand(0), scopes, new HashSet<>());
    }
    Value bytes =
        packs.quantize(
            code,
            scopes.stream().map(this::scaled).toList(),
            new ElementEmitter(frame).value(element.operand(2), scopes.get(0)),
            element.dtype().isSigned());
    for (int first = 0; first < scopes.size(); ) {
      int run = 1;
      while (first + run < scopes.size()
          && adjoin(scopes.get(first + run - 1), scopes.get(first + run))) {
        run++;
      }
      Scope scope = scopes.get(first);
      Lanes lanes = run == 1 ? scope.lanes() : Lanes.all(run * width);
      Value part = packs.part(code, bytes, first * width, lanes.count());
      new Memory(frame).write(part, frame.output(), scope.resolve(offset), lanes);
      first += run;
    }
  }

  /**
   * Computes each long function, such as a logistic, for all the scopes as one wide vector. Their
   * chains of dependent instructions then overlap, and share their constants.
   */
  private void interleave(Element part, List<Scope> scopes, Set<Element> seen) {
    if (!(part.form() instanceof Element.Apply apply) || !seen.add(part)) {
      return;
    }
    part.operands().forEach(operand -> interleave(operand, scopes, seen));
    if (part.cost() < LONG_FUNCTION
        || part.operands().size() > 1
        || scopes.size() == 1
        || !IntMath.isPowerOfTwo(scopes.size())) {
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

  private Value scaled(Scope scope) {
    Code code = frame.code();
    ElementEmitter emitter = new ElementEmitter(frame);
    Value product =
        code.op(
            "fmul",
            emitter.value(element.operand(0), scope),
            emitter.value(element.operand(1), scope));
    return Lanes.all(frame.vectors().lanes()).fit(code, code.splat(product, scope.lanes().count()));
  }

  /** Whether both are whole vectors of consecutive elements, the second right after the first. */
  private boolean adjoin(Scope a, Scope b) {
    Lanes whole = Lanes.all(frame.vectors().lanes());
    return a.lanes().equals(whole)
        && b.lanes().equals(whole)
        && new Memory(frame).stride(a.resolve(offset)).filter(step -> step.is(1)).isPresent()
        && b.resolve(offset).minus(a.resolve(offset)).is(whole.count());
  }
}
