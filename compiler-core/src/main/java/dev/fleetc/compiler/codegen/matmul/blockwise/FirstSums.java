package dev.fleetc.compiler.codegen.matmul.blockwise;

import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Value;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Memory where each of a tile's sums finds its first value, the bits of {@link
 * BlockRounding#WHOLE}. Loading them takes no vector pipe, as zeroing would. And with an integer
 * under 2^22 added, they are the float that is greater by as much, so no sum is ever converted.
 */
record FirstSums(Code code, Value address) {
  private static final int LANES = UnpackedTiles.LANES;
  private static final int MOST = 12;

  static final int BYTES = MOST * LANES * Float.BYTES;

  static FirstSums filled(Code code, Value address) {
    code.store(code.splat(whole(), MOST * LANES), address);
    return new FirstSums(code, address);
  }

  static Value whole() {
    return Value.real(Scalar.F32, BlockRounding.WHOLE);
  }

  List<Code.Variable> start(int count) {
    return IntStream.range(0, count)
        .mapToObj(i -> code.address(address, Scalar.I32, (long) i * LANES))
        .map(first -> code.variable(code.load(Scalar.I32.lanes(LANES), first)))
        .toList();
  }

  /** What was added to a first value, as floats. */
  Value real(Value sums) {
    return code.op("fsub", code.reinterpret(sums, Scalar.F32), whole());
  }
}
