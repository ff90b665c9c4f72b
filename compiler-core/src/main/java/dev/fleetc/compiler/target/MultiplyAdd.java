package dev.fleetc.compiler.target;

import com.google.common.collect.Lists;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Lanes;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Shape;
import dev.fleetc.compiler.codegen.loop.Value;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;

/**
 * The instructions that multiply and accumulate in a micro-kernel, with the layout of weights that
 * each one wants. No other code names an instruction of one architecture.
 *
 * <p>A <i>step</i> adds {@link #depth} products to each lane of a vector of sums: one of floats,
 * two of signed 16-bit <i>words</i>, or four of u8 inputs and i8 weights. Where no instruction
 * takes four bytes in a lane, a step has several <i>parts</i>, each with its share of the four,
 * widened to 16 bits.
 */
public enum MultiplyAdd {
  /** Fused where the processor can. */
  FLOAT(/* depth= */ 1, /* parts= */ 1, /* instructions= */ 1) {
    @Override
    List<Value> spread(Code code, Value run, int lanes) {
      return List.of(code.splat(run, lanes));
    }

    @Override
    public Value accumulate(Code code, Value sums, Value input, Value weights) {
      return code.math("fmuladd", input, weights, sums);
    }

    @Override
    public Value accumulateLanes(Code code, Value sums, Value inputs, Value weights) {
      return accumulate(code, sums, inputs, weights);
    }
  },

  /** Widens to 16 bits and accumulates in 32, in portable IR that becomes NEON's smlal. */
  WIDENING_MULTIPLY(/* depth= */ 4, /* parts= */ 4, /* instructions= */ 4) {
    @Override
    public List<Value> weights(Code code, Value address, int lanes) {
      Value all = code.cast("sext", code.load(Scalar.I8.lanes(4 * lanes), address), Scalar.I16);
      return IntStream.range(0, 4)
          .mapToObj(k -> code.shuffle(all, lanes, i -> k * lanes + i))
          .toList();
    }

    @Override
    List<Value> spread(Code code, Value run, int lanes) {
      Value all = code.cast("zext", run, Scalar.I16);
      return IntStream.range(0, 4).mapToObj(k -> code.shuffle(all, lanes, i -> k)).toList();
    }

    @Override
    public Value accumulate(Code code, Value sums, Value input, Value weights) {
      return accumulateLanes(
          code, sums, code.cast("sext", input, Scalar.I32), code.cast("sext", weights, Scalar.I32));
    }
  },

  /** Multiplies by one input at a time: scalar code, and RISC-V's vwmacc. */
  SCALAR_INPUTS(/* depth= */ 4, /* parts= */ 4, /* instructions= */ 4) {
    @Override
    public List<Value> inputs(Code code, Value address, int count, int lanes) {
      return IntStream.range(0, count)
          .mapToObj(k -> code.load(Scalar.I8.lanes(1), code.address(address, Scalar.I8, k)))
          .map(input -> code.splat(code.cast("zext", input, Scalar.I32), lanes))
          .toList();
    }

    @Override
    public Value accumulate(Code code, Value sums, Value input, Value weights) {
      return WIDENING_MULTIPLY.accumulate(code, sums, input, weights);
    }
  },

  /** x86's pmaddwd, on bytes widened to 16 bits. */
  X86_MULTIPLY_PAIRS(/* depth= */ 4, /* parts= */ 2, /* instructions= */ 4) {
    @Override
    List<Value> spread(Code code, Value run, int lanes) {
      Value words = code.reinterpret(super.spread(code, run, lanes).get(0), Scalar.I16);
      return List.of(
          code.op("and", words, Value.integer(Scalar.I16, 0xFF)),
          code.op("lshr", words, Value.integer(Scalar.I16, 8)));
    }

    @Override
    public Value accumulate(Code code, Value sums, Value input, Value weights) {
      String name = sums.lanes() == 4 ? "x86.sse2.pmadd.wd" : "x86.avx2.pmadd.wd";
      return code.op("add", sums, code.intrinsic(name, sums.shape(), input, weights));
    }

    @Override
    public Value accumulateLanes(Code code, Value sums, Value inputs, Value weights) {
      return accumulate(
          code, sums, code.reinterpret(inputs, Scalar.I16), code.reinterpret(weights, Scalar.I16));
    }

    /** Each lane is a pair of 16-bit numbers, of which the upper must add nothing. */
    @Override
    public long laneWeight(long bits) {
      return bits & 0xFFFF;
    }

    /** The weights of both parts at once would leave too few registers. */
    @Override
    public List<List<Integer>> passes() {
      return List.of(List.of(0), List.of(1));
    }
  },

  /** x86's pmaddubsw. It saturates unless the weights keep to {@link BytePairs#SAFE_SUM}. */
  X86_MULTIPLY_BYTES(/* depth= */ 4, /* parts= */ 1, /* instructions= */ 3) {
    @Override
    public Value accumulate(Code code, Value sums, Value input, Value weights) {
      return addPairs(code, sums, pairs(code, input, weights));
    }

    @Override
    public Value pairs(Code code, Value unsigned, Value signed) {
      Value bytes = bytes(code, unsigned);
      Shape words = Scalar.I16.lanes(bytes.lanes() / 2);
      String name = words.lanes() == 8 ? "x86.ssse3.pmadd.ub.sw.128" : "x86.avx2.pmadd.ub.sw";
      return code.intrinsic(name, words, bytes, bytes(code, signed));
    }

    @Override
    public MultiplyAdd forAnyWeights() {
      return X86_MULTIPLY_PAIRS;
    }
  },

  /**
   * x86's pmaddubsw with its sides exchanged, which cannot saturate. It takes the weights'
   * magnitudes, times 127 - x where a weight is negative and x - 128 elsewhere. Both are one xor.
   */
  X86_MULTIPLY_MAGNITUDES(/* depth= */ 4, /* parts= */ 1, /* instructions= */ 4) {
    @Override
    public Value accumulate(Code code, Value sums, Value input, Value weights) {
      Value signed = bytes(code, weights);
      Value sign = code.op("ashr", signed, Value.integer(Scalar.I8, 7));
      Value magnitudes = code.op("sub", code.op("xor", signed, sign), sign);
      Value flips = code.op("xor", sign, Value.integer(Scalar.I8, Byte.MIN_VALUE));
      Value inputs = code.op("xor", bytes(code, input), flips);
      return X86_MULTIPLY_BYTES.addPairs(
          code, sums, X86_MULTIPLY_BYTES.pairs(code, magnitudes, inputs));
    }

    @Override
    public int shortfall(byte weight) {
      return (weight < 0 ? 127 : 128) * weight;
    }

    @Override
    public boolean takesVectorsInTurn() {
      return true;
    }
  },

  /** x86's vpdpbusd. */
  X86_VNNI(/* depth= */ 4, /* parts= */ 1, /* instructions= */ 1) {
    @Override
    public Value accumulate(Code code, Value sums, Value input, Value weights) {
      return code.math("x86.avx512.vpdpbusd." + 32 * sums.lanes(), sums, input, weights);
    }

    @Override
    public Value accumulateLanes(Code code, Value sums, Value inputs, Value weights) {
      return code.math("x86.avx512.vpdpwssd." + 32 * sums.lanes(), sums, inputs, weights);
    }

    @Override
    public long laneWeight(long bits) {
      return X86_MULTIPLY_PAIRS.laneWeight(bits);
    }
  },

  /** NEON's sdot, which is signed on both sides and so takes the inputs less 128. */
  ARM_DOT(/* depth= */ 4, /* parts= */ 1, /* instructions= */ 1) {
    @Override
    public int inputOffset() {
      return 128;
    }

    @Override
    public Value accumulate(Code code, Value sums, Value input, Value weights) {
      return accumulateShifted(code, sums, shifted(code, input), weights);
    }

    @Override
    public Value shifted(Code code, Value inputs) {
      Value signed = code.op("xor", bytes(code, inputs), Value.integer(Scalar.I8, inputOffset()));
      return code.reinterpret(signed, Scalar.I32);
    }

    /** Only the last operand can be one lane of a register. */
    @Override
    public Value accumulateShifted(Code code, Value sums, Value input, Value weights) {
      return code.intrinsic(
          "aarch64.neon.sdot", sums.shape(), sums, bytes(code, weights), bytes(code, input));
    }

    @Override
    public boolean multipliesSignedBytes() {
      return true;
    }

    @Override
    public Value accumulateSigned(Code code, Value sums, Value input, Value weights) {
      return accumulateShifted(code, sums, input, weights);
    }
  },

  /** NEON's usmmla for pairs of rows, and usdot for the rest. */
  ARM_MATRIX(/* depth= */ 4, /* parts= */ 1, /* instructions= */ 1) {
    @Override
    public Value accumulate(Code code, Value sums, Value input, Value weights) {
      return code.intrinsic(
          "aarch64.neon.usdot", sums.shape(), sums, bytes(code, input), bytes(code, weights));
    }

    @Override
    public Optional<String> twoByTwo() {
      return Optional.of("aarch64.neon.usmmla");
    }

    @Override
    public boolean multipliesSignedBytes() {
      return true;
    }

    @Override
    public Value accumulateSigned(Code code, Value sums, Value input, Value weights) {
      return code.intrinsic(
          "aarch64.neon.smmla", sums.shape(), sums, bytes(code, input), bytes(code, weights));
    }
  },

  /** POWER's vmsummbm. */
  POWER_MULTIPLY_SUM(/* depth= */ 4, /* parts= */ 1, /* instructions= */ 1) {
    @Override
    public Value accumulate(Code code, Value sums, Value input, Value weights) {
      return code.intrinsic(
          "ppc.altivec.vmsummbm", sums.shape(), bytes(code, weights), bytes(code, input), sums);
    }
  },

  /** z's multiply and add of the even and then the odd elements, on bytes widened to 16 bits. */
  Z_EVEN_AND_ODD(/* depth= */ 4, /* parts= */ 2, /* instructions= */ 4) {
    /** z is big-endian, so the first byte of a pair is the high one. */
    @Override
    List<Value> spread(Code code, Value run, int lanes) {
      return Lists.reverse(X86_MULTIPLY_PAIRS.spread(code, run, lanes));
    }

    @Override
    public Value accumulate(Code code, Value sums, Value input, Value weights) {
      Value even = code.intrinsic("s390.vmaeh", sums.shape(), input, weights, sums);
      return code.intrinsic("s390.vmaoh", sums.shape(), input, weights, even);
    }
  },

  /** {@link #WIDENING_MULTIPLY}, on words. */
  WIDENING_WORDS(/* depth= */ 2, /* parts= */ 2, /* instructions= */ 2) {
    @Override
    public List<Value> weights(Code code, Value address, int lanes) {
      Value both = code.load(Scalar.I16.lanes(2 * lanes), address);
      return List.of(code.shuffle(both, lanes, i -> i), code.shuffle(both, lanes, i -> lanes + i));
    }

    @Override
    List<Value> spread(Code code, Value run, int lanes) {
      return List.of(code.shuffle(run, lanes, i -> 0), code.shuffle(run, lanes, i -> 1));
    }

    @Override
    public Value accumulate(Code code, Value sums, Value input, Value weights) {
      return WIDENING_MULTIPLY.accumulate(code, sums, input, weights);
    }
  },

  /** x86's pmaddwd, on words. */
  X86_WORDS(/* depth= */ 2, /* parts= */ 1, /* instructions= */ 2) {
    @Override
    public Value accumulate(Code code, Value sums, Value input, Value weights) {
      return X86_MULTIPLY_PAIRS.accumulateLanes(code, sums, input, weights);
    }
  },

  /** x86's vpdpwssd. */
  X86_VNNI_WORDS(/* depth= */ 2, /* parts= */ 1, /* instructions= */ 1) {
    @Override
    public Value accumulate(Code code, Value sums, Value input, Value weights) {
      return X86_VNNI.accumulateLanes(code, sums, input, weights);
    }
  },

  /** {@link #Z_EVEN_AND_ODD}, on words. */
  Z_WORDS(/* depth= */ 2, /* parts= */ 1, /* instructions= */ 2) {
    @Override
    public Value accumulate(Code code, Value sums, Value input, Value weights) {
      return Z_EVEN_AND_ODD.accumulate(
          code, sums, code.reinterpret(input, Scalar.I16), code.reinterpret(weights, Scalar.I16));
    }
  };

  private final int depth;
  private final int parts;
  private final int instructions;

  MultiplyAdd(int depth, int parts, int instructions) {
    this.depth = depth;
    this.parts = parts;
    this.instructions = instructions;
  }

  /** These instructions if they are exact for all weights, and else slower ones that are. */
  public MultiplyAdd forAnyWeights() {
    return this;
  }

  /** The same processor's instructions for words, if kernels have a use for them. */
  public Optional<MultiplyAdd> forWords() {
    return Optional.ofNullable(
        switch (forAnyWeights()) {
          case WIDENING_MULTIPLY, SCALAR_INPUTS -> WIDENING_WORDS;
          case X86_MULTIPLY_PAIRS -> X86_WORDS;
          case X86_VNNI -> X86_VNNI_WORDS;
          case Z_EVEN_AND_ODD -> Z_WORDS;
          default -> null;
        });
  }

  /** Whether neighbouring products are added in 16 bits, which large weights would saturate. */
  public boolean saturates() {
    return forAnyWeights() != this;
  }

  /** Whether each lane can take a whole step of its own inputs, with any weights. */
  public boolean worksByLanes() {
    return parts == 1 && !saturates();
  }

  /** Whether several lanes can share one column, each summing its own part of the depth. */
  public boolean allowsSplitK() {
    return worksByLanes() && twoByTwo().isEmpty();
  }

  /**
   * Loads the inputs of {@code splitK} steps, of which {@code count} exist, and gives each lane
   * those of its step.
   */
  public List<Value> splitInputs(Code code, Value address, int count, int splitK, int lanes) {
    Value run = code.load(operand().lanes(count), address);
    Value whole = code.reinterpret(Lanes.all(depth * splitK).fit(code, run), sum());
    // As one wide number, they are repeated by the load.
    return List.of(
        splitK == 2 && lanes > 2
            ? code.reinterpret(code.splat(code.reinterpret(whole, Scalar.F64), lanes / 2), sum())
            : code.shuffle(whole, lanes, lane -> lane % splitK));
  }

  /** Loads one step's weights for one vector of sums: a vector for each part. */
  public List<Value> weights(Code code, Value address, int lanes) {
    int count = depth / parts * lanes;
    return parts == 1
        ? List.of(code.load(sum().lanes(lanes), address))
        : IntStream.range(0, parts)
            .mapToObj(part -> code.address(address, Scalar.I8, (long) part * count))
            .map(start -> code.cast("sext", code.load(Scalar.I8.lanes(count), start), Scalar.I16))
            .toList();
  }

  /**
   * Loads one step's inputs into every lane: a vector for each part. A last step may have fewer
   * than {@link #depth} inputs.
   */
  public List<Value> inputs(Code code, Value address, int count, int lanes) {
    Value run = code.load(operand().lanes(count), address);
    return spread(code, count == depth ? run : code.shuffle(run, depth, i -> i), lanes);
  }

  /** Repeats one step's inputs in every lane: a vector for each part. */
  List<Value> spread(Code code, Value run, int lanes) {
    return List.of(code.splat(code.reinterpret(run, Scalar.I32), lanes));
  }

  /** A step's parts, grouped by the pass over the tile's rows that adds them. */
  public List<List<Integer>> passes() {
    return List.of(IntStream.range(0, parts).boxed().toList());
  }

  /** Whether a vector of weights takes so many registers that each needs a pass of its own. */
  public boolean takesVectorsInTurn() {
    return false;
  }

  /** By how much {@link #accumulate} falls short of each product with this weight. */
  public int shortfall(byte weight) {
    return inputOffset() * weight;
  }

  /** Returns the sums plus the products of one part of a step. */
  public abstract Value accumulate(Code code, Value sums, Value input, Value weights);

  /** Where it {@link #saturates}, the first half of a step: neighbouring products' 16-bit sums. */
  public Value pairs(Code code, Value unsigned, Value signed) {
    throw new UnsupportedOperationException(this + " has no sums of 16 bits");
  }

  /** The second half: adds each lane's two {@link #pairs} to its sum. */
  public Value addPairs(Code code, Value sums, Value pairs) {
    return forAnyWeights()
        .accumulate(code, sums, pairs, code.splat(Value.integer(Scalar.I16, 1), pairs.lanes()));
  }

  /** Adds one product to each lane. An integer input is an i32 that fits 16 bits. */
  public Value accumulateLanes(Code code, Value sums, Value inputs, Value weights) {
    return code.op("add", sums, code.op("mul", inputs, weights));
  }

  /** What {@link #accumulate} takes off each input. */
  public int inputOffset() {
    return 0;
  }

  /** The inputs less the {@link #inputOffset}. */
  public Value shifted(Code code, Value inputs) {
    return inputs;
  }

  /** Like {@link #accumulate}, for an input that is {@link #shifted} already. */
  public Value accumulateShifted(Code code, Value sums, Value input, Value weights) {
    return accumulate(code, sums, input, weights);
  }

  /** Whether it has {@link #accumulateSigned}. */
  public boolean multipliesSignedBytes() {
    return false;
  }

  /** Adds products of two signed bytes: a step or, where there is a {@link #twoByTwo}, a square. */
  public Value accumulateSigned(Code code, Value sums, Value input, Value weights) {
    throw new UnsupportedOperationException(this + " has an unsigned side");
  }

  /** The intrinsic that multiplies two rows of eight bytes by two columns, if there is one. */
  public Optional<String> twoByTwo() {
    return Optional.empty();
  }

  /** The 32 bits that {@link #accumulateLanes} wants for a weight. */
  public long laneWeight(long bits) {
    return bits;
  }

  public int depth() {
    return depth;
  }

  public int parts() {
    return parts;
  }

  /** How many one step takes for one vector of sums. */
  public int instructions() {
    return instructions;
  }

  /**
   * The index of a lane's weight number {@code k} among the packed weights of one step and vector.
   */
  public int position(int lane, int k, int lanes) {
    int perLane = depth / parts;
    return (k % parts * lanes + lane) * perLane + k / parts;
  }

  public Scalar operand() {
    return this == FLOAT ? Scalar.F32 : depth == 2 ? Scalar.I16 : Scalar.I8;
  }

  public Scalar sum() {
    return this == FLOAT ? Scalar.F32 : Scalar.I32;
  }

  static Value bytes(Code code, Value vector) {
    return code.reinterpret(vector, Scalar.I8);
  }
}
