package dev.fleetc.compiler.codegen;

import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.target.Target;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * The instructions that multiply and accumulate: all that tuned kernels ask about a target's
 * arithmetic. One step adds {@link #depth} products to each lane of a vector of sums.
 */
enum Products {
  FLOAT(1, 1) {
    @Override
    List<Value> weights(Code code, Value address, int lanes) {
      return List.of(code.load(Scalar.F32.lanes(lanes), address));
    }

    @Override
    List<Value> inputs(Code code, Value run, int lanes) {
      return List.of(code.splat(run, lanes));
    }

    @Override
    Value accumulate(Code code, Value sums, Value input, Value weights) {
      return code.math("fmuladd", input, weights, sums);
    }
  },

  WIDENING_MULTIPLY(4, 4) {
    @Override
    List<Value> weights(Code code, Value address, int lanes) {
      Value all = code.cast("sext", code.load(Scalar.I8.lanes(4 * lanes), address), Scalar.I16);
      return IntStream.range(0, 4)
          .mapToObj(k -> code.shuffle(all, lanes, i -> k * lanes + i))
          .toList();
    }

    @Override
    List<Value> inputs(Code code, Value run, int lanes) {
      Value all = code.cast("zext", run, Scalar.I16);
      return IntStream.range(0, 4).mapToObj(k -> code.shuffle(all, lanes, i -> k)).toList();
    }

    @Override
    Value accumulate(Code code, Value sums, Value input, Value weights) {
      Value product =
          code.op(
              "mul", code.cast("sext", input, Scalar.I32), code.cast("sext", weights, Scalar.I32));
      return code.op("add", sums, product);
    }
  },

  X86_MULTIPLY_PAIRS(4, 2) {
    @Override
    List<Value> weights(Code code, Value address, int lanes) {
      return Stream.of(address, code.address(address, Scalar.I8, 2L * lanes))
          .map(half -> code.cast("sext", code.load(Scalar.I8.lanes(2 * lanes), half), Scalar.I16))
          .toList();
    }

    @Override
    List<Value> inputs(Code code, Value run, int lanes) {
      Value words =
          code.reinterpret(code.splat(code.reinterpret(run, Scalar.I32), lanes), Scalar.I16);
      return List.of(
          code.op("and", words, Value.integer(Scalar.I16, 0xFF)),
          code.op("lshr", words, Value.integer(Scalar.I16, 8)));
    }

    @Override
    Value accumulate(Code code, Value sums, Value input, Value weights) {
      String name = sums.lanes() == 4 ? "x86.sse2.pmadd.wd" : "x86.avx2.pmadd.wd";
      return code.op("add", sums, code.intrinsic(name, sums.shape(), input, weights));
    }

    @Override
    Value accumulateLanes(Code code, Value sums, Value inputs, Value weights) {
      return accumulate(
          code, sums, code.reinterpret(inputs, Scalar.I16), code.reinterpret(weights, Scalar.I16));
    }
  },

  X86_VNNI(4, 1) {
    @Override
    List<Value> weights(Code code, Value address, int lanes) {
      return List.of(code.load(Scalar.I32.lanes(lanes), address));
    }

    @Override
    List<Value> inputs(Code code, Value run, int lanes) {
      return List.of(code.splat(code.reinterpret(run, Scalar.I32), lanes));
    }

    @Override
    Value accumulate(Code code, Value sums, Value input, Value weights) {
      return code.math("x86.avx512.vpdpbusd." + 32 * sums.lanes(), sums, input, weights);
    }

    @Override
    Value accumulateLanes(Code code, Value sums, Value inputs, Value weights) {
      return code.math("x86.avx512.vpdpwssd." + 32 * sums.lanes(), sums, inputs, weights);
    }
  };

  private final int depth;
  private final int parts;

  Products(int depth, int parts) {
    this.depth = depth;
    this.parts = parts;
  }

  static Products of(Contraction contraction, Target target) {
    return contraction.isQuantized() ? valueOf(target.vectors().integerIdiom().name()) : FLOAT;
  }

  /** Loads one step's weights for one vector of sums, in as many parts as the step has. */
  abstract List<Value> weights(Code code, Value address, int lanes);

  /** Spreads one step's consecutive inputs over the lanes, in as many parts. */
  abstract List<Value> inputs(Code code, Value run, int lanes);

  /** Adds one part of a step. */
  abstract Value accumulate(Code code, Value sums, Value input, Value weights);

  /** Adds one product to each lane. An integer input is an i32 that fits 16 bits. */
  Value accumulateLanes(Code code, Value sums, Value inputs, Value weights) {
    return accumulate(code, sums, inputs, weights);
  }

  /** The 32 bits that {@link #accumulateLanes} wants for a weight. */
  long laneWeight(long bits) {
    // x86 multiplies pairs of 16 bits, of which the upper must add nothing.
    return this == X86_VNNI || this == X86_MULTIPLY_PAIRS ? bits & 0xFFFF : bits;
  }

  int depth() {
    return depth;
  }

  /** Where among one step's weights for one vector that of this lane and depth lies. */
  int position(int lane, int k, int lanes) {
    int perLane = depth / parts;
    return (k % parts * lanes + lane) * perLane + k / parts;
  }

  Scalar operand() {
    return this == FLOAT ? Scalar.F32 : Scalar.I8;
  }

  Scalar sum() {
    return this == FLOAT ? Scalar.F32 : Scalar.I32;
  }
}
