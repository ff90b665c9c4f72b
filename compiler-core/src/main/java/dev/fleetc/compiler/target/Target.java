package dev.fleetc.compiler.target;

import java.nio.ByteOrder;
import java.util.List;

/**
 * Everything that the compiler knows about one kind of processor.
 *
 * @param name the name that users give
 * @param needs what a processor must have, in words
 * @param triple LLVM's target triple
 * @param baselineCpu LLVM's name of the architecture's oldest processor, which must be able to run
 *     {@code supported} and {@code plan}
 * @param cpu LLVM's name of the processor that kernels are compiled for
 * @param features LLVM's features beyond those of {@code cpu}
 * @param cpuFlags the words in /proc/cpuinfo of a processor that runs the target
 */
public record Target(
    String name,
    String needs,
    String triple,
    String baselineCpu,
    String cpu,
    String features,
    List<String> cpuFlags,
    ByteOrder byteOrder,
    Vectors vectors) {

  /**
   * The vector unit, and the caches that tiles are blocked for.
   *
   * @param bytes the width of a register
   * @param registers how many there are
   * @param registerClass their name in the constraints of inline assembly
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
  }

  /** A register tile of at most this many rows, vectors in a row, and accumulators in all. */
  public record Tile(int rows, int vectors, int accumulators) {}

  /** The instructions that sum 8-bit products exactly. */
  public enum IntegerIdiom {
    /** Widen to 16 bits, multiply and accumulate to 32: portable, and NEON's smlal. */
    WIDENING_MULTIPLY,
    /** Widen to 16 bits, and x86's pmaddwd. */
    X86_MULTIPLY_PAIRS,
    /** x86's vpdpbusd. */
    X86_VNNI
  }

  /** The first part of the triple, such as x86_64. */
  public String architecture() {
    return triple.substring(0, triple.indexOf('-'));
  }

  @Override
  public String toString() {
    return name;
  }
}
