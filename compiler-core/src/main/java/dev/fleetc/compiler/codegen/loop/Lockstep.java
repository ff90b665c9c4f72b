package dev.fleetc.compiler.codegen.loop;

import java.util.stream.IntStream;

/**
 * Keeps the registers of a wide f32 vector at one step of a formula. To save registers, LLVM would
 * finish each before it starts the next, and then every instruction waits for the one before.
 *
 * @param lanes those of one register
 * @param vectors the registers of a wide vector
 */
public record Lockstep(String registerClass, int lanes, int vectors) {
  void keep(Code code, Value x) {
    if (vectors > 1 && x.shape().equals(Scalar.F32.lanes(vectors * lanes))) {
      code.fence(
          registerClass,
          IntStream.range(0, vectors)
              .mapToObj(v -> code.shuffle(x, lanes, lane -> v * lanes + lane))
              .toList());
    }
  }
}
