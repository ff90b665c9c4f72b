package dev.fleetc.compiler.codegen.element;

import com.google.common.collect.Lists;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Memory;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Lanes;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.ir.ScalarFn;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.target.Packs;
import dev.fleetc.compiler.target.SaturatingPacks;
import java.util.List;

/**
 * Stores an element at several places of the result. Where it ends in a quantization to bytes and
 * the target has {@link Packs}, four vectors take that step together. Long functions are {@link
 * Interleaving interleaved}.
 *
 * @param offset the element's place in the result
 */
public record GroupedStores(Frame frame, Element element, Dim offset) {
  /** About how many registers a long function takes for one vector. */
  private static final int VECTOR_REGISTERS = 4;

  /** How many vectors are best stored at once. */
  public int vectors() {
    if (packs()) {
      return SaturatingPacks.VECTORS;
    }
    return Interleaving.helps(element) ? frame.vectors().interleavedVectors() : 1;
  }

  /** Each scope has at most a vector's lanes. */
  public void store(List<Scope> scopes) {
    Lists.partition(scopes, vectors()).forEach(packs() ? this::pack : this::storeEach);
  }

  private boolean packs() {
    return frame.packs().isPresent()
        && element.form().equals(new Element.Apply(ScalarFn.QUANTIZE))
        && element.dtype().bits() == Byte.SIZE
        && element.operand(2).symbols().isEmpty();
  }

  private void storeEach(List<Scope> scopes) {
    new Interleaving(frame, scopes).compute(element);
    scopes.forEach(scope -> new ElementEmitter(frame).store(element, offset, scope));
  }

  private void pack(List<Scope> scopes) {
    Code code = frame.code();
    int width = frame.vectors().lanes();
    Packs packs = frame.packs().orElseThrow();
    if (frame.vectors().registers() >= VECTOR_REGISTERS * SaturatingPacks.VECTORS) {
      new Interleaving(frame, scopes).compute(element.operand(0));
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
