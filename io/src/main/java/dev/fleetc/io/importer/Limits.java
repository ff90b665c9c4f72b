package dev.fleetc.io.importer;

import static dev.fleetc.compiler.ErrorCode.LIMIT_EXCEEDED;

import com.google.common.math.LongMath;
import dev.fleetc.compiler.ModelException;
import dev.fleetc.compiler.ir.Type;

/** The limits on a tensor of any model, which keep its sizes far from overflow. */
public final class Limits {
  private static final int MAX_RANK = 16;
  private static final long MAX_ELEMENTS = 1L << 40;

  private Limits() {}

  public static void checkRank(int rank) {
    if (rank > MAX_RANK) {
      throw ModelException.of(LIMIT_EXCEEDED, "%d axes are past the limit of %d", rank, MAX_RANK);
    }
  }

  public static void check(Type type) {
    checkRank(type.rank());
    long elements =
        type.dims().stream()
            .mapToLong(size -> Math.max(1, size.bounds().min()))
            .reduce(1, LongMath::saturatedMultiply);
    if (elements > MAX_ELEMENTS) {
      throw ModelException.of(LIMIT_EXCEEDED, "%s is past the limit of 2^40 elements", type);
    }
  }
}
