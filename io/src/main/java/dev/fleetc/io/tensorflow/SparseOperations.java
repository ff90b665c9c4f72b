package dev.fleetc.io.tensorflow;

import static dev.fleetc.compiler.ir.DType.BOOL;
import static dev.fleetc.compiler.ir.ScalarFn.ADD;
import static dev.fleetc.compiler.ir.ScalarFn.MUL;
import static dev.fleetc.compiler.ir.ScalarFn.SELECT;

import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Dim;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.io.blocks.Room;
import dev.fleetc.io.blocks.Selections;
import dev.fleetc.io.blocks.Shapes;
import java.util.List;

/** Sparse tensors inside a graph, where each is its indices, its values and its dense sizes. */
final class SparseOperations {
  private SparseOperations() {}

  static void addTo(Operations t) {
    t.family("Sparse tensors");
    t.add(
        "SparseToDense",
        (b, n) -> {
          Node indices = n.input(0).rank() == 0 ? b.reshape(n.input(0), Dim.list(1)) : n.input(0);
          return Scatters.tuples(
              b, b.broadcast(n.input(3), n.shape(1)), indices, n.input(2), SELECT);
        });
    t.add("SparseTensorDenseMatMul", SparseOperations::product);
    t.addMany(
        "SparseReshape",
        (b, n) -> {
          List<Dim> old = n.shape(1);
          List<Dim> dims =
              Shapes.reshape(b, SelectionOperations.zeros(b, BOOL, old), n.sizes(2)).dims();
          return List.of(
              Selections.tuples(b, positions(b, n.input(0), old), dims), n.known().shape(dims));
        });
    t.results("output_indices", "output_shape");
    t.addMany(
        "SparseReorder",
        (b, n) -> sorted(b, positions(b, n.input(0), n.shape(2)), n.input(0), n.input(1)));
    t.results("output_indices", "output_values");
    t.addMany("SparseFillEmptyRows", SparseOperations::fillEmptyRows);
    t.results("output_indices", "output_values", "empty_row_indicator");
  }

  private static Node product(Builder b, Invocation n) {
    int row = n.flag("adjoint_a") ? 1 : 0;
    List<Node> indices = ShapeOperations.unstack(b, n.input(0), 1);
    List<Dim> dims = n.shape(2);
    Node dense = n.flag("adjoint_b") ? b.transpose(n.input(3), List.of(1, 0)) : n.input(3);
    b.requireEqual(dims.get(1 - row), dense.dim(0));
    Node terms =
        b.map(MUL, Shapes.along(b, n.input(1), 0, 2), b.take(dense, indices.get(1 - row), 0));
    return Scatters.rows(
        b,
        SelectionOperations.zeros(b, dense.dtype(), List.of(dims.get(row), dense.dim(1))),
        List.of(Scatters.checked(b, indices.get(row), dims.get(row))),
        terms,
        ADD);
  }

  private static List<Node> fillEmptyRows(Builder b, Invocation n) {
    Dim count = n.size(b.slice(n.input(2), 0, Dim.ZERO, 1, Dim.ONE));
    Node empty =
        Scatters.rows(
            b,
            b.broadcast(b.scalar(BOOL, 1), List.of(count)),
            List.of(Scatters.checked(b, rows(b, n.input(0)), count)),
            b.scalar(BOOL, 0),
            SELECT);
    Node added = SelectionOperations.positionsOf(b, n, empty);
    Node tuples =
        Room.fill(b, Shapes.along(b, added, 0, 2), List.of(added.dim(0), n.input(0).dim(1)));
    Node indices = b.concat(List.of(n.input(0), tuples), 0);
    List<Node> all =
        sorted(
            b,
            rows(b, indices),
            indices,
            b.concat(List.of(n.input(1), b.broadcast(n.input(3), added.dims())), 0));
    return List.of(all.get(0), all.get(1), empty);
  }

  private static Node rows(Builder b, Node indices) {
    return ShapeOperations.unstack(b, indices, 1).get(0);
  }

  private static List<Node> sorted(Builder b, Node keys, Node indices, Node values) {
    Node order = b.sort(keys, 0);
    return List.of(b.take(indices, order, 0), b.take(values, order, 0));
  }

  /** Coordinates as row-major positions. */
  private static Node positions(Builder b, Node indices, List<Dim> dims) {
    List<Node> columns = ShapeOperations.unstack(b, indices, 1);
    Node position = columns.get(0);
    for (int axis = 1; axis < dims.size(); axis++) {
      position = b.map(ADD, b.map(MUL, position, b.size(dims.get(axis))), columns.get(axis));
    }
    return position;
  }
}
