package dev.fleetc.io.blocks;

import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Dim;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Window;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** Convolutions of [n, spatial..., c] with filters [o, window..., c / groups]. */
public final class Convolutions {
  private Convolutions() {}

  /** There is one sweep for each spatial axis. */
  public static Node forward(Builder b, Node x, Node filter, List<Sweep> sweeps, int groups) {
    return b.convolution(x, filter, Sweep.windows(sweeps), groups, Sweep.outputs(sweeps));
  }

  /**
   * The transposed convolution: input {@code i} adds to the output at each window's position for
   * {@code i}. It is a plain one, with the filter mirrored, over the input spread out with zeros.
   */
  public static Node transposed(
      Builder b, Node x, Node filter, List<Window> windows, int groups, List<Dim> sizes) {
    Node spread = x;
    Node mirrored = filter;
    List<Window> plain = new ArrayList<>();
    for (int axis = 1; axis <= windows.size(); axis++) {
      Window window = windows.get(axis - 1);
      spread = spread(b, spread, axis, window.stride());
      mirrored = Slices.reverse(b, mirrored, axis);
      Dim before = Dim.of(window.span() - 1).minus(window.padBefore());
      plain.add(new Window(window.size(), 1, window.dilation(), before));
    }
    return b.convolution(spread, mirrored, plain, groups, sizes);
  }

  /** Follows each element with stride - 1 zeros. */
  private static Node spread(Builder b, Node x, int axis, int stride) {
    if (stride == 1) {
      return x;
    }
    List<Dim> none = Collections.nCopies(x.rank() + 1, Dim.ZERO);
    List<Dim> after = new ArrayList<>(none);
    after.set(axis + 1, Dim.of(stride - 1));
    Node padded =
        b.pad(Shapes.unsqueeze(b, x, List.of(axis + 1)), b.scalar(x.dtype(), 0), none, after);
    return b.reshape(padded, x.type().withDim(axis, x.dim(axis).times(stride)).dims());
  }
}
