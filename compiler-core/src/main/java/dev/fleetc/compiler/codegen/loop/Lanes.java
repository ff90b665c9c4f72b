package dev.fleetc.compiler.codegen.loop;

import dev.fleetc.compiler.ir.size.Atom;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.BinaryOperator;

/** How many elements are worked on at once, and a mask of those that exist if some do not. */
public record Lanes(int count, Optional<Value> mask) {
  public static final Lanes ONE = all(1);

  /** The symbol that stands for a lane's number in an index. */
  public static final Atom.Symbol LANE = new Atom.Symbol("lane", 255);

  public static Lanes all(int count) {
    return new Lanes(count, Optional.empty());
  }

  public Lanes where(Code code, Value condition) {
    return new Lanes(
        count, Optional.of(mask.map(m -> code.op("and", m, condition)).orElse(condition)));
  }

  /** A vector cut, or extended with zeros, to this many lanes. */
  public Value fit(Code code, Value vector) {
    return vector.lanes() == count ? vector : code.shuffle(vector, count, lane -> lane);
  }

  /** A vector of the full width, with the filler in the lanes that do not exist. */
  public Value fill(Code code, Value x, Value filler, int width) {
    Value present = code.splat(mask.map(m -> code.select(m, x, filler)).orElse(x), count);
    return count == width
        ? present
        : code.shuffle(
            code.shuffle(present, width, i -> i),
            code.splat(filler, width),
            width,
            i -> i < count ? i : width + i);
  }

  /** Transposes a square by swapping the blocks off its diagonals, from the largest down. */
  public static List<Value> transposed(Code code, List<Value> square) {
    List<Value> rows = new ArrayList<>(square);
    int lanes = rows.size();
    for (int size = lanes / 2; size > 0; size /= 2) {
      int bit = size;
      for (int r = 0; r < lanes; r++) {
        if ((r & bit) == 0) {
          Value a = rows.get(r);
          Value b = rows.get(r + bit);
          rows.set(r, code.shuffle(a, b, lanes, i -> (i & bit) == 0 ? i : lanes + i - bit));
          rows.set(r + bit, code.shuffle(a, b, lanes, i -> (i & bit) == 0 ? i + bit : lanes + i));
        }
      }
    }
    return rows;
  }

  /** A horizontal reduction, by halves. The number of lanes must be a power of two. */
  public static Value combine(Code code, Value vector, BinaryOperator<Value> function) {
    Value result = vector;
    for (int lanes = vector.lanes() / 2; lanes > 0; lanes /= 2) {
      int half = lanes;
      result =
          function.apply(
              code.shuffle(result, half, i -> i), code.shuffle(result, half, i -> half + i));
    }
    return result;
  }
}
