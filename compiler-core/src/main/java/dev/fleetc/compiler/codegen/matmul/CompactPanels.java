package dev.fleetc.compiler.codegen.matmul;

import com.google.common.collect.Streams;
import com.google.common.math.IntMath;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.codegen.math.Arithmetic;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.ir.weights.CompactWeights;
import dev.fleetc.compiler.ir.weights.WeightMatrix;
import java.math.RoundingMode;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * Packs and reads the panels of weight-only quantization ({@link CompactWeights}). They lie as
 * float panels do, by batch, panel, step and vector, with a byte or a 16-bit float for each weight.
 * Four-bit weights of two steps share a byte. Scales and zero points have the same layout, with one
 * step for each block.
 */
public record CompactPanels(Tiling tiling, CompactWeights weights) {
  /** The steps in one round of a loop over bytes or 16-bit floats. */
  private static final int UNROLLED = 4;

  private static final int FEW_ROWS = 4;
  private static final int FEW_TILES = 2;

  /** The body of a loop over the depth. It is given the step's number and its weights as floats. */
  interface Step extends BiConsumer<Dim, List<Value>> {}

  /** Where a panel starts, and how wide it is. */
  public record Place(Dim batch, Dim firstColumn, int vectors) {}

  static Optional<CompactPanels> of(Tiling tiling) {
    return CompactWeights.of(tiling.shape().node()).map(found -> new CompactPanels(tiling, found));
  }

  /**
   * Packs the weights, their scales or their zero points. Any other parameter is returned as it is.
   */
  public Tensor pack(Node parameter, Tensor value) {
    if (weights.blocks().isEmpty()) {
      return parameter.equals(weights.values()) ? pack(value, 1, 1) : value;
    }
    CompactWeights.Blocks blocks = weights.blocks().get();
    if (parameter.equals(weights.values())) {
      return pack(value, 1, 2);
    }
    return parameter.equals(blocks.scales()) || parameter.equals(blocks.zeroPoints())
        ? pack(value, blocks.size(), 1)
        : value;
  }

  private Tensor pack(Tensor value, int block, int inElement) {
    WeightMatrix matrix = WeightMatrix.of(tiling.shape().node()).inBlocksOf(block);
    int columns = (int) tiling.shape().columns().value();
    int padded = (int) paddedColumns().value();
    int splitK = tiling.splitK();
    int run = splitK == 1 ? matrix.depth() : (int) tiling.run().value();
    int stepsOfRun = IntMath.divide(run, splitK * inElement, RoundingMode.CEILING);
    int inColumn = matrix.depth() / run * stepsOfRun * splitK;
    int panelSize = inColumn * tiling.panelColumns();
    return Tensor.ofBits(
        Type.of(value.dtype(), tiling.batches().value(), (long) inColumn * padded),
        i -> {
          int inBatch = i % (inColumn * padded);
          int first = inBatch / panelSize * tiling.panelColumns();
          int width = Math.min(tiling.panelColumns(), padded - first) * splitK;
          int lane = inBatch % panelSize % width;
          int step = inBatch % panelSize / width;
          int column = first + lane / splitK;
          int inRun = step % stepsOfRun * splitK * inElement + lane % splitK;
          if (column >= columns || inRun >= run) {
            return 0;
          }
          int k = step / stepsOfRun * run + inRun;
          int source = i / (inColumn * padded) * columns + column;
          long bits = value.bits(matrix.index(source, k));
          return inElement == 1 ? bits : (bits & 15) | value.bits(matrix.index(source, k + 1)) << 4;
        });
  }

  /**
   * With at most this many rows, the weights are multiplied as they are unpacked, and never stored
   * as floats. Where that takes an instruction or two, several tiles may each do it.
   */
  int fewRows() {
    DType dtype = weights.values().dtype();
    boolean cheap = dtype == DType.BF16 || (dtype == DType.F16 && tiling.unit().widensHalves());
    return cheap ? Math.max(FEW_ROWS, FEW_TILES * tiling.rows()) : FEW_ROWS;
  }

  /** Fetches a slab of the next panel while the tiles work, if the weights outgrow the cache. */
  IntConsumer prefetchNext(Frame frame, Panel panel, Dim slab) {
    long bits = weights.blocks().isEmpty() ? weights.values().dtype().bits() : 4;
    Dim depth = tiling.shape().node().depth();
    if (depth.times(paddedColumns()).value() * bits / 8 <= tiling.unit().l2Bytes() / 4) {
      return unused -> {};
    }
    Dim steps = tiling.packedSteps();
    Dim step = steps.plus(slab.times(steps.floorDiv(tiling.slabs())));
    Dim offset = start(panel.place(), steps, step).times(bits).floorDiv(8);
    Value next = frame.address(frame.tensor(weights.values()), Scalar.I8, offset);
    return Prefetcher.weights(
        frame, tiling, panel, next, bits * panel.vectors() * tiling.lanes() / 8);
  }

  /** How many steps {@link #forEachStep} writes out in each round. */
  int unrolled() {
    return weights.blocks().isEmpty() ? UNROLLED : 2;
  }

  /** Loops over the panel's steps. */
  void forEachStep(Frame frame, Place panel, Step body) {
    Code code = frame.code();
    if (weights.blocks().isEmpty()) {
      Dim steps = tiling.packedSteps();
      // A partial last step stays out of the loop, since it must read no input past its run.
      long rounds =
          (steps.value() - (tiling.run().value() % tiling.splitK() == 0 ? 0 : 1)) / UNROLLED;
      Consumer<Dim> step =
          k -> {
            List<Value> stored = load(frame, weights.values(), panel, steps, k);
            body.accept(k, stored.stream().map(x -> widen(frame, x)).toList());
          };
      frame.loop(
          Dim.of(rounds),
          round -> {
            prefetch(frame, panel, steps, round.times(UNROLLED));
            IntStream.range(0, UNROLLED).forEach(i -> step.accept(round.times(UNROLLED).plus(i)));
          });
      LongStream.range(rounds * UNROLLED, steps.value()).forEach(k -> step.accept(Dim.of(k)));
      return;
    }
    CompactWeights.Blocks blocks = weights.blocks().get();
    Dim depth = tiling.shape().node().depth();
    Dim count = depth.floorDiv(blocks.size());
    frame.loop(
        count,
        block -> {
          List<Value> scales = load(frame, blocks.scales(), panel, count, block);
          List<Value> offsets =
              Streams.zip(
                      load(frame, blocks.zeroPoints(), panel, count, block).stream(),
                      scales.stream(),
                      (zero, scale) ->
                          code.op(
                              "fneg",
                              code.op("fmul", code.cast("uitofp", zero, Scalar.F32), scale)))
                  .toList();
          frame.loop(
              Dim.of(blocks.size() / 2),
              i -> {
                Dim pair = block.times(blocks.size() / 2).plus(i);
                List<Value> bytes = load(frame, weights.values(), panel, depth.floorDiv(2), pair);
                for (int half = 0; half < 2; half++) {
                  List<Value> real = new ArrayList<>();
                  for (int v = 0; v < panel.vectors(); v++) {
                    Value q = nibble(code, bytes.get(v), half);
                    real.add(code.math("fmuladd", q, scales.get(v), offsets.get(v)));
                  }
                  body.accept(pair.times(2).plus(half), real);
                }
              });
        });
  }

  private Value widen(Frame frame, Value stored) {
    Code code = frame.code();
    DType dtype = weights.values().dtype();
    return dtype == DType.F16 && frame.vectors().widensHalves()
        ? code.cast("fpext", code.reinterpret(stored, Scalar.F16), Scalar.F32)
        : new Arithmetic(code).convert(stored, dtype, DType.F32);
  }

  private void prefetch(Frame frame, Place panel, Dim steps, Dim step) {
    Node values = weights.values();
    Scalar element = Arithmetic.stored(values.dtype());
    Prefetcher.ahead(
        frame.code(),
        frame.address(frame.tensor(values), element, start(panel, steps, step)),
        UNROLLED * panel.vectors() * tiling.lanes() * values.dtype().bytes());
  }

  private static Value nibble(Code code, Value bytes, int half) {
    Value wide = code.cast("zext", bytes, Scalar.I32);
    Value bits =
        half == 0
            ? code.op("and", wide, Value.integer(Scalar.I32, 15))
            : code.op("lshr", wide, Value.integer(Scalar.I32, 4));
    return code.cast("sitofp", bits, Scalar.F32);
  }

  /** Loads the vectors of one step of a packed parameter, whose panels have {@code steps} steps. */
  public List<Value> load(Frame frame, Node parameter, Place panel, Dim steps, Dim step) {
    Scalar element = Arithmetic.stored(parameter.dtype());
    int lanes = tiling.lanes();
    Dim start = start(panel, steps, step);
    return IntStream.range(0, panel.vectors())
        .mapToObj(
            v -> frame.address(frame.tensor(parameter), element, start.plus((long) v * lanes)))
        .map(address -> frame.code().read(element.lanes(lanes), address))
        .toList();
  }

  /** The element of a packed parameter at which a step of a panel starts. */
  public Dim start(Place panel, Dim steps, Dim step) {
    Dim columnsBefore = panel.batch().times(paddedColumns()).plus(panel.firstColumn());
    return columnsBefore
        .times(steps)
        .times(tiling.splitK())
        .plus(step.times((long) panel.vectors() * tiling.lanes()));
  }

  private Dim paddedColumns() {
    return tiling.shape().columns().ceilDiv(tiling.vectorColumns()).times(tiling.vectorColumns());
  }
}
