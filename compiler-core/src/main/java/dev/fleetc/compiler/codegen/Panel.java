package dev.fleetc.compiler.codegen;

import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.ir.Dim;

/** Some rows of one batch against one panel of weights, whose last vectors may be partial. */
record Panel(
    Dim batch, Frame.Range block, Dim firstColumn, Dim columns, int vectors, Value weights) {
  CompactPanels.Place place() {
    return new CompactPanels.Place(batch, firstColumn, vectors);
  }

  /** An inner scope whose lanes are the columns of one vector. */
  Scope along(Frame frame, Scope scope, Element.Axis column, int vector) {
    int width = frame.vectors().lanes();
    long skipped = (long) vector * width;
    return scope.along(
        column, firstColumn.plus(skipped), frame.firstLanes(columns.plus(-skipped), width));
  }
}
