package dev.fleetc.compiler.codegen;

import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.ir.Atom;
import java.util.Optional;

/** How many elements are worked on at once, and which of them exist where not all do. */
record Lanes(int count, Optional<Value> mask) {
  static final Lanes ONE = all(1);

  /** In an index, the number of the lane. */
  static final Atom.Symbol LANE = new Atom.Symbol("lane", 255);

  static Lanes all(int count) {
    return new Lanes(count, Optional.empty());
  }

  Lanes where(Code code, Value condition) {
    return new Lanes(
        count, Optional.of(mask.map(m -> code.op("and", m, condition)).orElse(condition)));
  }

  /** A vector cut, or extended with zeros, to this many lanes. */
  Value fit(Code code, Value vector) {
    return vector.lanes() == count ? vector : code.shuffle(vector, count, lane -> lane);
  }
}
