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
   * @param widensHalves whether an instruction converts a vector of f16 to f32
   * @param multipliesByLane whether a multiply-add can repeat one lane of an operand at no cost
   * @param interleavedVectors how many vectors go through a long float function, such as an
   *     exponential, at once
   * @param floatTile the largest register tile of a float product
   * @param integerTile the largest register tile of a quantized product
   * @param integerMultiplyAdd the instructions that sum 8-bit products
   */
  public record Vectors(
      int bytes,
      int registers,
      String registerClass,
      boolean masks,
      boolean widensHalves,
      boolean multipliesByLane,
      int interleavedVectors,
      Tile floatTile,
      Tile integerTile,
      MultiplyAdd integerMultiplyAdd,
      int l1Bytes,
      int l2Bytes) {
    /** The 32-bit lanes of a register. */
    public int lanes() {
      return bytes / 4;
    }

    /** The time of a load, in float multiply-adds. Loads of a whole cache line do not pair up. */
    public double loadCost() {
      return bytes < 64 ? 1 : 1.75;
    }

    /**
     * The time to fetch a float product's weights from memory, in rows that could be multiplied.
     */
    public int streamedRows() {
      return lanes() / 2;
    }

    /** The least time for weights that fit no cache, in the same rows: about 15 GB a second. */
    public int uncachedRows() {
      return 3 * streamedRows();
    }
  }

  /** A register tile of at most this many rows, vectors in a row, and accumulators in all. */
  public record Tile(int rows, int vectors, int accumulators) {
    static Tile withAccumulators(int count) {
      return new Tile(count, count, count);
    }

    Tile maxRows(int most) {
      return new Tile(most, vectors, accumulators);
    }

    Tile maxVectors(int most) {
      return new Tile(rows, most, accumulators);
    }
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
