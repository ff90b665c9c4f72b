package dev.fleetc.compiler.codegen.conv.exact;

import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Value;
import java.math.BigInteger;
import java.util.List;

/**
 * Winograd's F(m, 3) along one axis, scaled so that all its numbers are integers. Along two axes,
 * the transforms of bytes fit 16 bits.
 */
enum IntegerFilter {
  TWO(/* outputs= */ 2, /* scale= */ 2, /* gain= */ 2, /* cost= */ 80) {
    private static final int[][] SHARES = {{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}};

    @Override
    int share(int point, int tap) {
      return SHARES[point][tap];
    }

    @Override
    List<Value> forward(Code code, List<Value> x) {
      return List.of(
          code.op("sub", x.get(0), x.get(2)),
          code.op("add", x.get(1), x.get(2)),
          code.op("sub", x.get(2), x.get(1)),
          code.op("sub", x.get(1), x.get(3)));
    }

    @Override
    List<Value> backward(Code code, List<Value> x) {
      return List.of(
          code.op("add", code.op("add", x.get(0), x.get(1)), x.get(2)),
          code.op("sub", code.op("sub", x.get(1), x.get(2)), x.get(3)));
    }
  },

  /** The last point's weight would not fit 16 bits, so its sum takes a factor of 4 instead. */
  FOUR(/* outputs= */ 4, /* scale= */ 24, /* gain= */ -6, /* cost= */ 280) {
    private static final int[][] SHARES = {
      {6, 0, 0}, {-4, -4, -4}, {-4, 4, -4}, {1, 2, 4}, {1, -2, 4}, {0, 0, 6}
    };

    @Override
    int share(int point, int tap) {
      return SHARES[point][tap];
    }

    @Override
    List<Value> forward(Code code, List<Value> x) {
      Value even = code.op("sub", x.get(4), x.get(2));
      Value odd = code.op("sub", x.get(3), x.get(1));
      Value unitEven = code.op("sub", x.get(4), shifted(code, x.get(2), 2));
      Value unitOdd = code.op("sub", x.get(3), shifted(code, x.get(1), 2));
      return List.of(
          code.op("add", shifted(code, code.op("sub", x.get(0), x.get(2)), 2), even),
          code.op("add", unitEven, unitOdd),
          code.op("sub", unitEven, unitOdd),
          code.op("add", even, shifted(code, odd, 1)),
          code.op("sub", even, shifted(code, odd, 1)),
          code.op("sub", code.op("sub", x.get(5), x.get(3)), shifted(code, odd, 2)));
    }

    @Override
    List<Value> backward(Code code, List<Value> x) {
      Value unitEven = code.op("add", x.get(1), x.get(2));
      Value unitOdd = code.op("sub", x.get(1), x.get(2));
      Value even = code.op("add", x.get(3), x.get(4));
      Value odd = shifted(code, code.op("sub", x.get(3), x.get(4)), 1);
      return List.of(
          code.op("add", code.op("add", x.get(0), unitEven), even),
          code.op("add", unitOdd, odd),
          code.op("add", unitEven, shifted(code, even, 2)),
          code.op("add", unitOdd, shifted(code, code.op("add", odd, x.get(5)), 2)));
    }
  };

  final int outputs;

  /** What point 1 makes of inputs that are all 1. The other points make 0 of them. */
  final int gain;

  /** About how many instructions it takes to place a patch, or to transform a vector of it. */
  final int cost;

  /** How many times too large the results are, after both axes. */
  private final int excess;

  IntegerFilter(int outputs, int scale, int gain, int cost) {
    this.outputs = outputs;
    this.excess = scale * scale;
    this.gain = gain;
    this.cost = cost;
  }

  /** How much of a tap's weight goes into the weight at a point. */
  abstract int share(int point, int tap);

  abstract List<Value> forward(Code code, List<Value> inputs);

  abstract List<Value> backward(Code code, List<Value> sums);

  int side() {
    return outputs + 2;
  }

  /** The points of a square patch. */
  int points() {
    return side() * side();
  }

  /** With more channels, a sum might not fit the bits that {@link #unscaled} leaves. */
  int mostChannels() {
    return Integer.MAX_VALUE / (Integer.lowestOneBit(excess) * 9 * 255 * 128);
  }

  /**
   * The exact sum, from a result that may have wrapped around. An odd factor has an inverse modulo
   * 2^32, and only the power of two costs bits.
   */
  Value unscaled(Code code, Value result) {
    int bits = Integer.numberOfTrailingZeros(excess);
    int inverse = BigInteger.valueOf(excess >> bits).modInverse(BigInteger.TWO.pow(32)).intValue();
    Value even = inverse == 1 ? result : code.op("mul", result, Value.integer(Scalar.I32, inverse));
    return code.op("ashr", even, Value.integer(Scalar.I32, bits));
  }

  private static Value shifted(Code code, Value x, int bits) {
    return code.op("shl", x, Value.integer(x.scalar(), bits));
  }
}
