package dev.fleetc.io.frontend.decompose.layer;

import static dev.fleetc.compiler.ir.tensor.DType.I64;

import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.ScalarFn;
import dev.fleetc.compiler.ir.Window;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/**
 * A strided transposed convolution that multiplies no zeros. Position {@code m * stride + p} of the
 * padded output takes only the taps {@code j * stride + p}, from the inputs {@code m - j}. So each
 * phase {@code p} is a plain convolution, and the phases with equally many taps are the channels of
 * one.
 */
final class Phases {
  private static final int FEW_PHASES = 16;

  /** Along one axis, so many phases from the first, which have so many taps each. */
  private record Run(int first, int phases, int taps) {}

  private final Builder b;
  private final Node x;
  private final List<Window> windows;
  private final int groups;
  private final List<Dim> sizes;

  Phases(Builder b, Node x, List<Window> windows, int groups, List<Dim> sizes) {
    this.b = b;
    this.x = x;
    this.windows = windows;
    this.groups = groups;
    this.sizes = sizes;
  }

  /**
   * A depthwise filter of few phases is better off with its own kernel, and a quantized one with
   * its scales along one axis.
   */
  static boolean suit(Node filter, List<Window> windows, int groups) {
    double phases = windows.stream().mapToDouble(Window::stride).reduce(1, (p, q) -> p * q);
    return windows.stream().anyMatch(window -> window.stride() > 1)
        && windows.stream().allMatch(window -> window.stride() == 1 || window.dilation() == 1)
        && filter.type().isStatic()
        && !filter.type().count().is(0)
        && !(groups > 1 && filter.dim(0).is(groups) && phases <= FEW_PHASES)
        && !filter.viewed().is(ScalarFn.DEQUANTIZE);
  }

  Node convolve(Node filter) {
    sizes.forEach(size -> b.requireAtLeast(size, Dim.ZERO));
    List<Dim> dims = new ArrayList<>(List.of(x.dim(0)));
    for (int axis = 0; axis < windows.size(); axis++) {
      dims.add(blocks(axis).times(windows.get(axis).stride()));
    }
    dims.add(filter.dim(0));
    Node y = b.reshape(interleaved(filter, List.of()), dims);
    for (int axis = 0; axis < windows.size(); axis++) {
      y = b.slice(y, axis + 1, cropped(axis), 1, sizes.get(axis));
    }
    return y;
  }

  /** The outputs of the first block that lie in the padding. */
  private Dim cropped(int axis) {
    return windows.get(axis).padBefore().mod(Dim.of(windows.get(axis).stride()));
  }

  /** How many outputs each phase has. */
  private Dim blocks(int axis) {
    return cropped(axis).plus(sizes.get(axis)).ceilDiv(windows.get(axis).stride());
  }

  /** [n, blocks, phases, blocks, phases, ..., groups, o / groups], given the first axes' runs. */
  private Node interleaved(Node filter, List<Run> runs) {
    int axis = runs.size();
    if (axis == windows.size()) {
      return plain(filter, runs);
    }
    int stride = windows.get(axis).stride();
    int taps = windows.get(axis).size() / stride;
    int longer = windows.get(axis).size() % stride;
    List<Node> parts =
        Stream.of(new Run(0, longer, taps + 1), new Run(longer, stride - longer, taps))
            .filter(run -> run.phases() > 0)
            .map(run -> interleaved(filter, Stream.concat(runs.stream(), Stream.of(run)).toList()))
            .toList();
    return b.concat(parts, 2 + 2 * axis);
  }

  private Node plain(Node filter, List<Run> runs) {
    int rank = runs.size();
    Dim each = filter.dim(0).floorDiv(groups);
    List<Dim> blocks = Builder.axes(rank).stream().map(this::blocks).toList();
    List<Dim> dims = new ArrayList<>(List.of(x.dim(0)));
    dims.addAll(blocks);
    dims.add(Dim.of(groups));
    List<Integer> order = new ArrayList<>(List.of(0));
    List<Window> plain = new ArrayList<>();
    for (int axis = 0; axis < rank; axis++) {
      Window window = windows.get(axis);
      int taps = runs.get(axis).taps();
      Dim reach = Dim.of((taps - 1L) * window.dilation());
      Dim before = reach.minus(window.padBefore().floorDiv(window.stride()));
      plain.add(new Window(taps, 1, window.dilation(), before));
      dims.add(Dim.of(runs.get(axis).phases()));
      order.addAll(List.of(1 + axis, 2 + rank + axis));
    }
    dims.add(each);
    order.addAll(List.of(1 + rank, 2 + 2 * rank));
    Node y =
        runs.stream().anyMatch(run -> run.taps() == 0)
            ? b.broadcast(b.scalar(x.dtype(), 0), dims)
            : b.reshape(b.convolution(x, filterOf(filter, runs), plain, groups, blocks), dims);
    return b.transpose(y, order);
  }

  /** The runs' taps, mirrored, with the output channels in the order [groups, phases..., o]. */
  private Node filterOf(Node filter, List<Run> runs) {
    int rank = runs.size();
    List<Dim> grouped = new ArrayList<>(filter.dims());
    grouped.set(0, filter.dim(0).floorDiv(groups));
    grouped.add(0, Dim.of(groups));
    Node taps = b.reshape(filter, grouped);
    List<Integer> order = new ArrayList<>(List.of(0, 1));
    List<Dim> dims = new ArrayList<>(List.of(filter.dim(0)));
    for (int axis = 0; axis < rank; axis++) {
      Run run = runs.get(axis);
      long stride = windows.get(axis).stride();
      Tensor picks =
          Tensor.ofLongs(
              Type.of(I64, run.phases(), run.taps()),
              i -> (run.taps() - 1 - i % run.taps()) * stride + run.first() + i / run.taps());
      taps = b.take(taps, b.constant(picks), 2 + 2 * axis);
      order.add(1 + axis, 2 + 2 * axis);
      order.add(3 + 2 * axis);
      dims.set(0, dims.get(0).times(run.phases()));
      dims.add(Dim.of(run.taps()));
    }
    order.add(2 + 2 * rank);
    dims.add(filter.dim(-1));
    return b.reshape(b.transpose(taps, order), dims);
  }
}
