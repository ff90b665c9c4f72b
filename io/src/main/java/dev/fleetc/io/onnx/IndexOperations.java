package dev.fleetc.io.onnx;

import static dev.fleetc.compiler.ir.ScalarFn.LE;
import static dev.fleetc.compiler.ir.ScalarFn.SELECT;
import static dev.fleetc.compiler.ir.ScalarFn.SUB;
import static dev.fleetc.io.onnx.Invocation.counted;
import static dev.fleetc.io.onnx.Invocation.require;
import static dev.fleetc.io.onnx.Invocation.required;

import com.google.common.primitives.Ints;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Dim;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.io.blocks.Gathers;
import dev.fleetc.io.blocks.Shapes;
import dev.fleetc.io.blocks.Slices;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.LongStream;

/** Operations that pick parts of a tensor. */
final class IndexOperations {
  private IndexOperations() {}

  static void addTo(Operations table) {
    table.family("Indexing");
    table.add("Slice", IndexOperations::slice);
    table.addMany("Split", IndexOperations::split);
    table.add("Gather", IndexOperations::gather);
    table.add("GatherElements", IndexOperations::gatherElements);
    table.add(
        "GatherND",
        (b, n) ->
            Gathers.slices(
                b,
                n.known(),
                n.input(0),
                n.input(1),
                Ints.saturatedCast(n.integer("batch_dims", 0))));
    table.add("Trilu", IndexOperations::triangle);
  }

  private static Node slice(Builder b, Invocation n) {
    Node x = n.input(0);
    List<Dim> starts = required("starts", n.sizes("starts", 10, 1));
    int count = starts.size();
    List<Dim> ends = counted("ends", required("ends", n.sizes("ends", 10, 2)), count);
    List<Long> given =
        n.constants("axes", 10, 3).orElse(LongStream.range(0, count).boxed().toList());
    List<Integer> axes = Shapes.axes(counted("axes", given, count), x.rank());
    List<Long> steps =
        counted("steps", n.constants("steps", 10, 4).orElse(Collections.nCopies(count, 1L)), count);
    for (int i = 0; i < count; i++) {
      x = Slices.range(b, x, axes.get(i), starts.get(i), ends.get(i), steps.get(i));
    }
    return x;
  }

  private static List<Node> split(Builder b, Invocation n) {
    Node x = n.input(0);
    int axis = n.axis(0, x.rank());
    int parts = n.outputCount();
    require(n.integer("num_outputs", parts) == parts, "'num_outputs' must be %d", parts);
    Optional<List<Dim>> given = n.sizes("split", 13, 1).filter(sizes -> !sizes.isEmpty());
    if (given.isPresent()) {
      return Slices.split(b, x, axis, counted("split", given.get(), parts));
    }
    Dim each = x.dim(axis).ceilDiv(parts);
    List<Dim> sizes = new ArrayList<>(Collections.nCopies(parts, each));
    if (n.since(18)) {
      sizes.set(parts - 1, x.dim(axis).minus(each.times(parts - 1)));
    }
    return Slices.split(b, x, axis, sizes);
  }

  private static Node gather(Builder b, Invocation n) {
    Node table = n.input(0);
    int axis = n.axis(0, table.rank());
    Node indices = Gathers.wrap(b, n.known(), n.input(1), table.dim(axis));
    // One constant index is a view, which costs nothing.
    if (indices.rank() == 0 && n.known().constant(n.input(1)).isPresent()) {
      Dim index = n.known().numbers(indices).orElseThrow().get(0).numerator();
      return Shapes.squeeze(b, b.slice(table, axis, index, 1, Dim.ONE), List.of(axis));
    }
    return b.take(table, indices, axis);
  }

  static Node gatherElements(Builder b, Invocation n) {
    Node table = n.input(0);
    int axis = n.axis(0, table.rank());
    Node indices = n.input(1, table.rank(), table.rank());
    Node wrapped = Gathers.wrap(b, n.known(), indices, table.dim(axis));
    return Gathers.at(b, table, Map.of(axis, wrapped), indices.dims());
  }

  private static Node triangle(Builder b, Invocation n) {
    Node x = n.input(0, 2, Integer.MAX_VALUE);
    List<Dim> matrix = List.of(x.dim(-2), x.dim(-1));
    Node diagonal = b.map(SUB, b.iota(matrix, 1), b.iota(matrix, 0));
    Node edge = n.scalar(1).orElseGet(() -> b.size(Dim.ZERO));
    Node kept = n.flag("upper", true) ? b.map(LE, edge, diagonal) : b.map(LE, diagonal, edge);
    return b.map(SELECT, kept, x, b.scalar(x.dtype(), 0));
  }
}
