package dev.fleetc.compiler.codegen.kernel;

import dev.fleetc.compiler.ir.Window;
import dev.fleetc.compiler.ir.size.Dim;

/** One axis of a convolution's result, cut into the patches of Winograd's algorithm. */
public interface PatchAxis {
  Window window();

  /** Of one patch. */
  int outputs();

  /** With one output a patch is the plain sum, which takes any stride. */
  default boolean isPlain() {
    return outputs() == 1;
  }

  /** The distance between a patch's outputs. So many patches of a dilated window interleave. */
  default int spacing() {
    return isPlain() ? 1 : window().dilation();
  }

  /** How many patches cover so many outputs. */
  default Dim patches(Dim size) {
    return size.ceilDiv((long) outputs() * spacing()).times(spacing());
  }

  /** The last patches of a dilated window may start past the result's edge. */
  default Dim firstOutput(Dim patch) {
    return patch.plus(patch.floorDiv(spacing()).times((outputs() - 1L) * spacing()));
  }
}
