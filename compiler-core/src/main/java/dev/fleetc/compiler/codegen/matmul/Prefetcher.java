package dev.fleetc.compiler.codegen.matmul;

import com.google.common.math.LongMath;
import dev.fleetc.compiler.codegen.element.Scope;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Memory;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.codegen.math.Arithmetic;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.DType;
import java.math.RoundingMode;
import java.util.function.IntConsumer;

/**
 * Software prefetching, spread over the rounds of a tile's innermost loop. Otherwise the first tile
 * to read some data would wait for memory, while the others leave it idle.
 *
 * <p>A loop calls the hooks that are returned here in each round with that round's number of steps.
 */
public final class Prefetcher {
  public static final int CACHE_LINE = 64;

  private static final int MOST_LINES_IN_ROUND = 4;

  private static final int BYTES_AHEAD = 2048;

  /** A tensor that a kernel goes through once, at an offset over the kernel's axes. */
  public record Stream(Value base, DType dtype, Dim offset) {
    public Value address(Frame frame, Scope scope) {
      return frame.address(base, Arithmetic.stored(dtype), Memory.atLane(scope.resolve(offset), 0));
    }
  }

  private Prefetcher() {}

  /**
   * Rounds bytes up to an odd number of cache lines, since addresses a power of two apart would
   * compete for one set of the cache.
   */
  public static long oddLines(long bytes) {
    return (LongMath.divide(bytes, CACHE_LINE, RoundingMode.CEILING) | 1) * CACHE_LINE;
  }

  /** For a loop that reads straight ahead, and in this round so many bytes from this address. */
  public static void ahead(Code code, Value address, int bytes) {
    for (long line = 0; line < bytes; line += CACHE_LINE) {
      code.prefetch(code.address(address, Scalar.I8, BYTES_AHEAD + line), 1);
    }
  }

  /** Prefetches {@code bytes} bytes from {@code first} on, evenly over {@code allSteps} steps. */
  static IntConsumer span(Frame frame, Value first, long bytes, long allSteps) {
    Code.Variable ahead = frame.code().variable(first);
    return steps -> {
      long advance = LongMath.divide(bytes * steps, allSteps, RoundingMode.CEILING);
      fetch(
          frame,
          ahead,
          LongMath.divide(advance, CACHE_LINE, RoundingMode.CEILING),
          Dim.of(advance),
          2);
    };
  }

  private static void fetch(Frame frame, Code.Variable ahead, long lines, Dim advance, int level) {
    Code code = frame.code();
    Value address = code.get(ahead);
    for (long line = 0; line < lines; line++) {
      code.prefetch(code.address(address, Scalar.I8, line * CACHE_LINE), level);
    }
    code.set(ahead, frame.address(address, Scalar.I8, advance));
  }

  /**
   * Prefetches the next panel's weights from {@code next} on, evenly over all the tiles of a block.
   */
  public static IntConsumer weights(Frame frame, Tiling tiling, Panel panel, Value next) {
    return weights(frame, tiling, panel, next, (long) panel.vectors() * tiling.unit().bytes());
  }

  static IntConsumer weights(Frame frame, Tiling tiling, Panel panel, Value next, long stepBytes) {
    Dim tiles = panel.block().to().minus(panel.block().from()).ceilDiv(tiling.rows());
    Dim advance = frame.fix(Dim.of(stepBytes).ceilDiv(frame.fix(tiles)));
    long likelyTiles = Math.min(8, tiling.allRows().ceilDiv(tiling.rows()).bounds().max());
    Code.Variable ahead = frame.code().variable(next);
    return steps -> {
      long needed =
          LongMath.divide(steps * stepBytes, likelyTiles * CACHE_LINE, RoundingMode.CEILING);
      // A single tile reads straight ahead, which the processor sees by itself.
      long lines = likelyTiles == 1 ? 1 : Math.min(MOST_LINES_IN_ROUND, needed);
      // The first cache cannot wait for as many lines at once as a few tiles need.
      int level = likelyTiles <= 4 ? 2 : 1;
      fetch(frame, ahead, lines, advance.times(steps).min(Dim.of(lines * CACHE_LINE)), level);
    };
  }
}
