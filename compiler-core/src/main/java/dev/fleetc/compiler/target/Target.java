package dev.fleetc.compiler.target;

import java.nio.ByteOrder;
import java.util.List;

/**
 * Everything that the compiler knows about one kind of processor.
 *
 * @param name the name that users give
 * @param needs what a processor must have, in words
 * @param cpu the processor that kernels are compiled for
 * @param cpuFlags what a processor that runs the target has, as /proc/cpuinfo spells it
 */
public record Target(
    String name,
    String needs,
    Architecture architecture,
    Architecture.Cpu cpu,
    List<String> cpuFlags,
    Vectors vectors) {

  /**
   * The vector unit, and the caches that tiles are blocked for.
   *
   * @param bytes the width of a register or, without a vector unit, of the scalars that go together
   * @param registers how many there are
   * @param registerClass their name in the constraints of inline assembly, or empty where it has
   *     none
   * @param masks whether loads and stores of some lanes are as cheap as whole ones
   * @param floatTile the largest register tile of a float product
   * @param integerTile the largest register tile of a quantized product
   * @param integerIdiom how 8-bit products are summed
   */
  public record Vectors(
      int bytes,
      int registers,
      String registerClass,
      boolean masks,
      Tile floatTile,
      Tile integerTile,
      IntegerIdiom integerIdiom,
      int l1Bytes,
      int l2Bytes) {
    /** The 32-bit lanes of a register. */
    public int lanes() {
      return bytes / 4;
    }

    /** What fetching a float product's weights from memory adds to its time, as so many rows. */
    public int streamedRows() {
      return lanes() / 2;
    }
  }

  /** A register tile of at most this many rows, vectors in a row, and accumulators in all. */
  public record Tile(int rows, int vectors, int accumulators) {}

  /** The instructions that sum 8-bit products exactly. */
  public enum IntegerIdiom {
    /** Widen to 16 bits, multiply and accumulate to 32: portable, and NEON's smlal. */
    WIDENING_MULTIPLY,
    /** Widen to 16 bits, and x86's pmaddwd. */
    X86_MULTIPLY_PAIRS,
    /** x86's pmaddubsw, on weights packed so that it cannot saturate. */
    X86_MULTIPLY_BYTES,
    /** x86's vpdpbusd. */
    X86_VNNI,
    /** NEON's sdot, on inputs less 128. */
    ARM_DOT,
    /** NEON's usmmla for pairs of rows, and usdot for the rest. */
    ARM_MATRIX,
    /** POWER's vmsummbm. */
    POWER_MULTIPLY_SUM,
    /** Widen to 16 bits, and z's multiply and add of the even and of the odd elements. */
    Z_EVEN_AND_ODD,
    /** Widen to 16 bits, and multiply by one input at a time: scalar code, and RISC-V's vwmacc. */
    SCALAR_INPUTS
  }

  public String triple() {
    return architecture.triple();
  }

  public ByteOrder byteOrder() {
    return architecture.byteOrder();
  }

  @Override
  public String toString() {
    return name;
  }
}
