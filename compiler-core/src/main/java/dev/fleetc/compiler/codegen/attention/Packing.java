package dev.fleetc.compiler.codegen.attention;

import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Lanes;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.ir.size.Dim;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;

/**
 * Copies operands into scratch memory. On the way it finds their greatest magnitudes, which tell
 * whether masked keys can be left out without hiding a NaN.
 */
final class Packing {
  private final Group group;
  private final Frame frame;
  private final Code code;
  private final Heads heads;
  private final Scratch scratch;

  Packing(Group group) {
    this.group = group;
    this.frame = group.frame();
    this.code = frame.code();
    this.heads = group.heads();
    this.scratch = group.scratch();
  }

  /** Copies a block's queries, and gives their greatest magnitude. */
  Value queries(Dim first, Dim rows) {
    Magnitude most = new Magnitude();
    frame.loop(
        rows,
        row ->
            group.columns(
                heads.depth(),
                c -> group.store(most.of(group.query(first.plus(row), c)), scratch.query(row, c))));
    return most.get();
  }

  /** Transposes the keys, and gives their greatest magnitude. The last key fills its vector. */
  Value keys() {
    Magnitude most = new Magnitude();
    int lanes = group.lanes();
    int rest = heads.depth() % lanes;
    Dim whole = Dim.of(heads.depth() - rest);
    frame.loop(
        Frame.Range.upTo(heads.keys()),
        lanes,
        first -> {
          List<Dim> keys =
              IntStream.range(0, lanes)
                  .mapToObj(i -> frame.fix(first.plus(i).min(heads.keys().plus(-1))))
                  .toList();
          BiConsumer<Dim, Integer> square =
              (column, count) -> {
                List<Value> columns =
                    Lanes.transposed(
                        code, keys.stream().map(key -> most.of(group.key(key, column))).toList());
                for (int i = 0; i < count; i++) {
                  group.store(columns.get(i), scratch.keys(first, column.plus(i)));
                }
              };
          frame.loop(Frame.Range.upTo(whole), lanes, column -> square.accept(column, lanes));
          if (rest > 0) {
            square.accept(whole, rest);
          }
        });
    return most.get();
  }

  /** Copies the values, and gives whether all are finite. */
  Value values() {
    Magnitude most = new Magnitude();
    frame.loop(
        heads.keys(),
        key ->
            group.columns(
                heads.width(),
                c -> group.store(most.of(group.value(key, c)), scratch.value(key, c))));
    return code.compare("olt", most.get(), Value.real(Scalar.F32, Double.POSITIVE_INFINITY));
  }

  /** A running greatest magnitude. It compares bits, by which a NaN is above infinity. */
  private final class Magnitude {
    private final Code.Variable bits = code.variable(Value.zero(Scalar.I32.lanes(group.lanes())));

    Value of(Value vector) {
      Value magnitude = code.reinterpret(code.math("fabs", vector), Scalar.I32);
      code.set(bits, code.math("smax", code.get(bits), magnitude));
      return vector;
    }

    Value get() {
      return code.reinterpret(
          Lanes.combine(code, code.get(bits), (a, b) -> code.math("smax", a, b)), Scalar.F32);
    }
  }
}
