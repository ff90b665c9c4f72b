package dev.fleetc.compiler.codegen.conv.grouped;

import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.ir.tensor.Tensor;
import java.util.List;

/** How one vector of output channels is summed from the inputs of its groups. */
interface GroupProducts {
  /** The neighbouring pixels in a whole tile. */
  int pixels();

  /** How many sums each row of a tile keeps. */
  int sums();

  /** How many vectors of packed weights each tap takes. */
  int steps();

  /** Packs the filter by vector of channels, by tap, and by step. */
  Tensor pack(Tensor filter);

  /**
   * Adds one tap.
   *
   * @param inputs for each row, the channels of the vector's groups
   * @param weights the tap's first step
   */
  void add(Code code, List<List<Code.Variable>> sums, List<Value> inputs, Value weights);

  /** A row's results, in the order of the channels. */
  Value total(Code code, List<Code.Variable> sums);
}
