package dev.fleetc.compiler.target;

import static com.google.common.base.Preconditions.checkState;
import static java.util.Objects.requireNonNull;

import com.google.common.base.Splitter;
import dev.fleetc.compiler.target.Architecture.Cpu;
import dev.fleetc.compiler.target.Target.Tile;
import java.util.List;

/** Names each field of a row of {@link Targets}. {@link Target} says what the fields mean. */
final class TargetBuilder {
  private final String name;
  private final Architecture architecture;
  private String needs;
  private Cpu cpu;
  private List<String> cpuFlags = List.of();
  private int vectorBits;
  private int registers;
  private String registerClass = "";
  private boolean masks;
  private boolean widensHalves;
  private boolean multipliesByLane;
  private int interleavedVectors = 1;
  private Tile floatTile;
  private Tile integerTile;
  private MultiplyAdd integerMultiplyAdd;
  private int l1KiB;
  private int l2KiB;

  /** Starts from the architecture's oldest processor, with no flags and no masks. */
  TargetBuilder(String name, Architecture architecture) {
    this.name = name;
    this.architecture = architecture;
    this.cpu = architecture.oldest();
  }

  TargetBuilder needs(String words) {
    needs = words;
    return this;
  }

  TargetBuilder cpu(String llvmName, String llvmFeatures) {
    cpu = new Cpu(llvmName, llvmFeatures);
    return this;
  }

  TargetBuilder cpuFlags(String words) {
    cpuFlags = Splitter.on(' ').splitToList(words);
    return this;
  }

  TargetBuilder vectorBits(int bits) {
    vectorBits = bits;
    return this;
  }

  TargetBuilder registers(int count) {
    registers = count;
    return this;
  }

  TargetBuilder registerClass(String constraint) {
    registerClass = constraint;
    return this;
  }

  TargetBuilder withMasks() {
    masks = true;
    return this;
  }

  TargetBuilder widensHalves() {
    widensHalves = true;
    return this;
  }

  TargetBuilder multipliesByLane() {
    multipliesByLane = true;
    return this;
  }

  TargetBuilder interleavedVectors(int count) {
    interleavedVectors = count;
    return this;
  }

  TargetBuilder floatTile(Tile tile) {
    floatTile = tile;
    return this;
  }

  TargetBuilder integerTile(Tile tile) {
    integerTile = tile;
    return this;
  }

  TargetBuilder integerMultiplyAdd(MultiplyAdd instructions) {
    integerMultiplyAdd = instructions;
    return this;
  }

  TargetBuilder l1KiB(int size) {
    l1KiB = size;
    return this;
  }

  TargetBuilder l2KiB(int size) {
    l2KiB = size;
    return this;
  }

  Target build() {
    checkState(vectorBits > 0 && registers > 0 && l1KiB > 0 && l2KiB > 0, "%s lacks a size", name);
    return new Target(
        name,
        requireNonNull(needs),
        architecture,
        cpu,
        cpuFlags,
        new Target.Vectors(
            vectorBits / Byte.SIZE,
            registers,
            registerClass,
            masks,
            widensHalves,
            multipliesByLane,
            interleavedVectors,
            requireNonNull(floatTile),
            requireNonNull(integerTile),
            requireNonNull(integerMultiplyAdd),
            l1KiB * 1024,
            l2KiB * 1024));
  }
}
