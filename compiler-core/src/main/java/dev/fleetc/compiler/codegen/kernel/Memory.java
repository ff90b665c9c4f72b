package dev.fleetc.compiler.codegen.kernel;

import com.google.common.math.IntMath;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Lanes;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Shape;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.ir.size.Dim;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** Loads and stores at an offset that may differ from lane to lane, each in the cheapest way. */
public final class Memory {
  /** Up to this stride, loading the gaps too and dropping them beats loading lane by lane. */
  public static final int SHORT_STRIDE = 4;

  private static final Scalar VOID = Scalar.VOID;

  private final Frame frame;
  private final Code code;

  public Memory(Frame frame) {
    this.frame = frame;
    this.code = frame.code();
  }

  /** Reads memory that the kernel does not write. Lanes that do not exist are zero. */
  public Value read(Value base, Scalar element, Dim offset, Lanes lanes) {
    if (!frame.varies(offset)) {
      return code.read(element.lanes(1), frame.address(base, element, offset));
    }
    int count = lanes.count();
    Shape shape = element.lanes(count);
    Optional<Dim> stride = stride(offset);
    if (stride.isPresent() && stride.get().is(1)) {
      Value address = lane(base, element, offset, 0);
      return lanes
          .mask()
          .map(m -> maskedLoad(shape, address, m))
          .orElseGet(() -> code.read(shape, address));
    }
    Optional<Integer> shortStride =
        stride
            .filter(step -> step.isConstant() && step.value() > 1 && step.value() <= SHORT_STRIDE)
            .map(step -> (int) step.value());
    if (lanes.mask().isPresent() && shortStride.isPresent() && frame.vectors().masks()) {
      return maskedEvery(
          lane(base, element, offset, 0), shape, shortStride.get(), lanes.mask().get());
    }
    if (lanes.mask().isPresent() || stride.isEmpty()) {
      Value addresses = code.address(base, element, frame.value(offset, lanes));
      return code.intrinsic(
          "masked.gather", shape, addresses, align(element), mask(lanes), Value.zero(shape));
    }
    if (shortStride.isPresent()) {
      return readEvery(lane(base, element, offset, 0), shape, shortStride.get());
    }
    Value result = Value.zero(shape);
    for (int i = 0; i < count; i++) {
      result = code.insert(result, code.read(element.lanes(1), lane(base, element, offset, i)), i);
    }
    return result;
  }

  /** Reads consecutive elements of memory that the kernel writes too. */
  public Value readBack(Value base, Scalar element, Dim offset, Lanes lanes) {
    Shape shape = element.lanes(lanes.count());
    Value address = lane(base, element, offset, 0);
    return lanes
        .mask()
        .map(m -> maskedLoad(shape, address, m))
        .orElseGet(() -> code.load(shape, address));
  }

  private Value maskedLoad(Shape shape, Value address, Value mask) {
    return code.intrinsic(
        "masked.load", shape, address, align(shape.scalar()), mask, Value.zero(shape));
  }

  /** A strided load of some lanes, as a dense one whose mask leaves out the gaps too. */
  private Value maskedEvery(Value address, Shape shape, int stride, Value mask) {
    int count = shape.lanes();
    int span = count * IntMath.ceilingPowerOfTwo(stride);
    Value spread =
        code.shuffle(
            mask,
            Value.zero(mask.shape()),
            span,
            i -> i % stride == 0 && i / stride < count ? i / stride : count);
    return code.shuffle(
        maskedLoad(shape.scalar().lanes(span), address, spread), count, lane -> lane * stride);
  }

  /**
   * A strided load, as two dense ones and a shuffle. The second ends at the last element, so that
   * nothing past it is read.
   */
  private Value readEvery(Value address, Shape shape, int stride) {
    int span = (shape.lanes() - 1) * stride + 1;
    int half = IntMath.floorPowerOfTwo(span - 1);
    Shape part = shape.scalar().lanes(half);
    return code.shuffle(
        code.read(part, address),
        code.read(part, code.address(address, shape.scalar(), span - half)),
        shape.lanes(),
        i -> i * stride < half ? i * stride : i * stride + 2 * half - span);
  }

  public void write(Value value, Value base, Dim offset, Lanes lanes) {
    Scalar element = value.scalar();
    if (!frame.varies(offset)) {
      code.store(value, frame.address(base, element, offset));
      return;
    }
    Value vector = code.splat(value, lanes.count());
    Optional<Dim> stride = stride(offset);
    if (stride.isPresent() && stride.get().is(1)) {
      Value address = lane(base, element, offset, 0);
      lanes
          .mask()
          .ifPresentOrElse(
              m ->
                  code.intrinsic("masked.store", VOID.lanes(1), vector, address, align(element), m),
              () -> code.store(vector, address));
    } else if (lanes.mask().isPresent() || stride.isEmpty()) {
      Value addresses = code.address(base, element, frame.value(offset, lanes));
      code.intrinsic(
          "masked.scatter", VOID.lanes(1), vector, addresses, align(element), mask(lanes));
    } else {
      for (int i = 0; i < lanes.count(); i++) {
        code.store(code.extract(vector, i), lane(base, element, offset, i));
      }
    }
  }

  /** Writes lane 0 of each vector, then lane 1 of each, and so on, from the given offset. */
  public void writeInterleaved(List<Value> vectors, Value base, Dim first, Lanes lanes) {
    int parts = vectors.size();
    int count = parts * lanes.count();
    Value result = Value.zero(vectors.get(0).scalar().lanes(count));
    for (int i = 0; i < parts; i++) {
      int part = i;
      Value spread =
          code.shuffle(code.splat(vectors.get(i), lanes.count()), count, lane -> lane / parts);
      result =
          code.shuffle(result, spread, count, lane -> lane % parts == part ? count + lane : lane);
    }
    Lanes all =
        new Lanes(count, lanes.mask().map(m -> code.shuffle(m, count, lane -> lane / parts)));
    write(result, base, atLane(first, 0).plus(Dim.of(Lanes.LANE)), all);
  }

  /** The distance from one lane to the next, if all are the same. */
  public Optional<Dim> stride(Dim offset) {
    return offset.slope(Lanes.LANE).filter(s -> !frame.varies(atLane(offset, 0).plus(s)));
  }

  public static Dim atLane(Dim offset, int lane) {
    return offset.substitute(Map.of(Lanes.LANE.name(), Dim.of(lane)));
  }

  private Value lane(Value base, Scalar element, Dim offset, int lane) {
    return frame.address(base, element, atLane(offset, lane));
  }

  private static Value mask(Lanes lanes) {
    return lanes.mask().orElse(Value.integers(Scalar.I1.lanes(lanes.count()), lane -> 1));
  }

  private static Value align(Scalar element) {
    return Value.integer(Scalar.I32, element.bits() / 8);
  }
}
