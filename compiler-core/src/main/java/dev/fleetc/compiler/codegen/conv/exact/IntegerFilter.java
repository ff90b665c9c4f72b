package dev.fleetc.compiler.codegen.conv.exact;

import dev.fleetc.compiler.codegen.kernel.PatchAxis;
import dev.fleetc.compiler.ir.Window;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Winograd's F(m, r) in integers, along one axis. A window of more than r taps is cut into
 * <i>segments</i> of r, whose products add up at each point as those of further channels would.
 * Zeros fill the last.
 *
 * @param taps of one segment
 */
record IntegerFilter(Window window, Interpolation interpolation, int taps) implements PatchAxis {
  /** The algorithms that the window allows, the plain sum first. */
  static List<IntegerFilter> choices(Window window) {
    List<IntegerFilter> choices = new ArrayList<>();
    choices.add(new IntegerFilter(window, Interpolation.ONE_POINT, 1));
    for (Interpolation interpolation : Interpolation.values()) {
      int most = window.stride() == 1 ? Math.min(window.size(), interpolation.points() - 1) : 1;
      IntStream.rangeClosed(2, most)
          .forEach(taps -> choices.add(new IntegerFilter(window, interpolation, taps)));
    }
    return choices;
  }

  int points() {
    return interpolation.points();
  }

  @Override
  public int outputs() {
    return points() + 1 - taps;
  }

  int segments() {
    return (window.size() + taps - 1) / taps;
  }

  int share(int point, int tap) {
    return interpolation.share(point, tap, taps);
  }

  /** How many times larger than the largest tap a transformed weight may be. */
  int weightGrowth() {
    return IntStream.range(0, points())
        .map(point -> IntStream.range(0, taps).map(tap -> Math.abs(share(point, tap))).sum())
        .max()
        .orElseThrow();
  }
}
