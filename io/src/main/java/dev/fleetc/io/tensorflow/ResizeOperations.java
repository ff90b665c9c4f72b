package dev.fleetc.io.tensorflow;

import static dev.fleetc.compiler.ir.DType.F32;
import static dev.fleetc.compiler.ir.ScalarFn.ADD;
import static dev.fleetc.compiler.ir.ScalarFn.DIV;
import static dev.fleetc.compiler.ir.ScalarFn.MUL;
import static dev.fleetc.compiler.ir.ScalarFn.ROUND;
import static dev.fleetc.compiler.ir.ScalarFn.SUB;

import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Dim;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.io.blocks.ResizedAxis;
import dev.fleetc.io.blocks.Resizing;
import dev.fleetc.io.blocks.Shapes;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/** Resizes images [n, h, w, c]. Coordinates are computed in TensorFlow's order, so ties agree. */
final class ResizeOperations {
  /** TensorFlow looks the cubic's weights up in a table of this many steps. */
  private static final int CUBIC_STEPS = 1024;

  private ResizeOperations() {}

  static void addTo(Operations t) {
    t.family("Images");
    t.add(
        "ResizeNearestNeighbor",
        (b, n) -> {
          Resizing.Rounding rounding =
              n.flag("align_corners")
                  ? Resizing.Rounding.ROUND_PREFER_CEIL
                  : Resizing.Rounding.FLOOR;
          return new Resizing(b, n.known())
              .nearest(n.input(0), axes(b, n), axis -> rounding.apply(b, scaled(b, n, axis)));
        });
    t.add("ResizeBilinear", (b, n) -> interpolate(b, n, Resizing.Filter.LINEAR, false, x -> x));
    t.add(
        "ResizeBicubic",
        (b, n) -> {
          boolean centred = n.flag("half_pixel_centers");
          return interpolate(
              b,
              n,
              Resizing.Filter.cubic(centred ? -0.5 : -0.75),
              centred,
              x -> b.map(DIV, b.map(ROUND, b.map(MUL, x, CUBIC_STEPS)), CUBIC_STEPS));
        });
  }

  private static List<ResizedAxis> axes(Builder b, Invocation n) {
    return Stream.of(1, 2)
        .map(axis -> ResizedAxis.toSize(b, axis, n.input(0).dim(axis), n.shape(1).get(axis - 1)))
        .toList();
  }

  private static Node interpolate(
      Builder b,
      Invocation n,
      Resizing.Filter filter,
      boolean excludeOutside,
      UnaryOperator<Node> snap) {
    Node x = b.convert(n.input(0), F32);
    for (ResizedAxis axis : axes(b, n)) {
      Node coordinates = b.map(SUB, scaled(b, n, axis), n.flag("half_pixel_centers") ? 0.5 : 0);
      if (!axis.input().equals(axis.output())) {
        x =
            new Resizing(b, n.known())
                .interpolate(x, axis, snap.apply(coordinates), filter, false, excludeOutside);
      }
    }
    return x;
  }

  /** Each output's position, or its centre, in units of the input. */
  private static Node scaled(Builder b, Invocation n, ResizedAxis axis) {
    int ends = n.flag("align_corners") ? 1 : 0;
    Node input = b.convert(b.size(axis.input().plus(-ends)), F32);
    Node output = b.convert(b.size(axis.output().plus(-ends).max(Dim.ONE)), F32);
    Node positions = b.convert(Shapes.positions(b, axis.output()), F32);
    return b.map(
        MUL,
        b.map(ADD, positions, n.flag("half_pixel_centers") ? 0.5 : 0),
        b.map(DIV, input, output));
  }
}
