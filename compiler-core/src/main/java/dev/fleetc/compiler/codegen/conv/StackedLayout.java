package dev.fleetc.compiler.codegen.conv;

import com.google.common.collect.Iterables;
import com.google.common.math.IntMath;
import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.Window;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.target.ByteTriples;
import dev.fleetc.compiler.target.MultiplyAdd;
import dev.fleetc.compiler.target.Target;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.function.IntToLongFunction;
import java.util.stream.IntStream;

/**
 * The sizes of a quantized depthwise convolution whose input is <i>stacked</i>: copied so that each
 * lane of 32 bits holds one channel of several lines, which one instruction multiplies and sums.
 * Neighbouring lines of the result read the same stacks, with their filter moved down. Only {@link
 * ByteTriples} have a stack for each line of the result.
 *
 * <p>A <i>group</i> of lines, a <i>chunk</i> of pixels and a <i>slice</i> of channels are stacked
 * at once, and fit the first cache.
 */
record StackedLayout(Contraction shape, Target.Vectors unit, MultiplyAdd multiplyAdd) {
  private static final int MOST_GROUP_LINES = 4;
  private static final int MOST_PIXELS = 8;
  private static final int TRIPLE = 3;

  /** A smaller chunk would not repay loading a vector's filter and scales. */
  private static final int LEAST_TILES = 4;

  private static final int LEAST_COLUMNS = 32;

  /** Beyond this a dilated window's stacks hold more gaps than inputs. */
  private static final int MOST_COLUMNS = 64;

  /** Fewer do not repay the copies. */
  private static final int LEAST_FOLDED_TAPS = 5;

  /** The code for a line of the window is written out. */
  private static final int MOST_TAPS_IN_LINE = 128;

  /** Empty unless the input is a dense image, and an instruction sums the parts of a lane. */
  static Optional<StackedLayout> of(Contraction shape, Target target) {
    MultiplyAdd fastest = target.vectors().integerMultiplyAdd();
    Window down = shape.windows().size() == 1 ? Window.UNIT : shape.windows().get(0);
    // Neighbouring windows are faster still by sharing their ends.
    boolean triples = down.size() == TRIPLE && (down.stride() > 1 || down.dilation() > 1);
    MultiplyAdd multiplyAdd = triples ? fastest : fastest.forAnyWeights();
    StackedLayout layout = new StackedLayout(shape, target.vectors(), multiplyAdd);
    boolean fits =
        shape.isQuantized()
            && shape.windows().size() <= 2
            && shape.input().op() instanceof Op.Parameter
            && multiplyAdd.parts() <= 2
            && (!layout.isFolded() || layout.line().size() >= LEAST_FOLDED_TAPS)
            && layout.line().size() <= MOST_TAPS_IN_LINE
            && layout.across().span() + layout.across().stride()
                <= Math.max(MOST_COLUMNS, 2 * layout.line().size());
    return fits ? Optional.of(layout) : Optional.empty();
  }

  /**
   * Whether the window is a single line. It is then <i>folded</i>: a stack holds that line several
   * times, each a tap further on, and the window takes a column for so many taps.
   */
  boolean isFolded() {
    return shape.node().depth().is(line().size());
  }

  /** The window along a line of the image. */
  Window line() {
    return Iterables.getLast(shape.windows());
  }

  /** The window down the stacks. */
  Window down() {
    return isFolded() ? new Window(depth(), depth(), 1, Dim.ZERO) : shape.windows().get(0);
  }

  /** The window along the stacks. */
  Window across() {
    Window line = line();
    int taps = isFolded() ? depth() : 1;
    return new Window(
        (line.size() + taps - 1) / taps, line.stride(), line.dilation() * taps, line.padBefore());
  }

  /** The lines of one image of the input or the result. */
  static Dim height(Node image) {
    return Dim.product(image.dims().subList(1, image.rank() - 2));
  }

  int channels() {
    return (int) shape.node().dim(-1).value();
  }

  boolean hasTriples() {
    return multiplyAdd.saturates();
  }

  /** The lines in a stack: four bytes, a triple, or two numbers of 16 bits. */
  int depth() {
    return hasTriples() ? TRIPLE : multiplyAdd.depth() / multiplyAdd.parts();
  }

  /** The lines of the input from one stack's first to the next one's. */
  int stackStep() {
    return hasTriples() ? down().stride() : depth();
  }

  /** How many stacks one line of the result reads. */
  int windowStacks() {
    return (down().size() + depth() - 1) / depth();
  }

  /** How many lines of the result share their stacks: all whose windows need no further one. */
  int groupLines() {
    int lines = 1;
    while (lines < MOST_GROUP_LINES
        && down().dilation() == 1
        && down().stride() < down().size()
        && skippedLines(lines) + down().size() <= windowStacks() * depth()) {
      lines++;
    }
    return lines;
  }

  /** How many lines of its first stack lie above the window of this line of a group. */
  private int skippedLines(int line) {
    return line * down().stride() % stackStep();
  }

  /** After so many lines of a group, the filters repeat. */
  int filters() {
    return Math.min(groupLines(), stackStep() / IntMath.gcd(stackStep(), down().stride()));
  }

  /**
   * Whether two lines of the result share one instruction for each column. An odd window would
   * leave half a stack unused in each: the upper line's last, and the lower line's first. One lane
   * takes both used halves instead, and each line's filter cancels the product that is not its own.
   */
  boolean sharesEnds() {
    return depth() == 2 && filters() == 2 && down().stride() == 1 && down().size() % 2 == 1;
  }

  /**
   * The lines of a tile: two where they read the same stacks, and share ends or fit the registers.
   */
  int tileLines() {
    boolean sameStacks = down().stride() == 1 && filters() % 2 == 0;
    boolean fit = 2 * (windowStacks() * across().size() + MOST_PIXELS) < unit.registers() - 2;
    return sharesEnds() || (sameStacks && fit) ? 2 : 1;
  }

  /** How many lines of the input so many lines of a group read. */
  Dim inputLines(Dim lines) {
    return lines.plus(-1).times(down().stride()).plus(down().size());
  }

  /** How many stacks so many lines of a group read. */
  Dim stacks(Dim lines) {
    return inputLines(lines).plus(-depth()).ceilDiv(stackStep()).plus(1);
  }

  int groupStacks() {
    return (int) stacks(Dim.of(groupLines())).value();
  }

  /** The pixels whose sums are in registers at once. */
  int tilePixels() {
    int most = unit.registers() >= 32 ? MOST_PIXELS : MOST_PIXELS / 2;
    return (int) Math.min(most, shape.node().dim(-2).bounds().max());
  }

  /** Whole tiles: the least that pay, and more if all the channels still fit. */
  int chunkPixels() {
    long tileColumns = (long) across().stride() * tilePixels();
    long fitting = cachedLanes() / (tileColumns * channels());
    long all = shape.node().dim(-2).ceilDiv(tilePixels()).bounds().max();
    long least = Math.max(LEAST_TILES, LEAST_COLUMNS / tileColumns);
    return (int) Math.min(all, Math.max(least, fitting)) * tilePixels();
  }

  /**
   * Whole vectors of the channels' bytes, for half of the first cache. It is all the channels if
   * they fit the whole cache, or if a last vector's overlap would add over an eighth to the copy.
   */
  int sliceChannels() {
    long fitting = cachedLanes() / ((long) chunkPixels() * across().stride());
    int overlap = Math.floorMod(-channels(), unit.bytes());
    return channels() <= Math.max(unit.bytes(), 2 * fitting) || 8 * overlap > channels()
        ? channels()
        : (int) Math.max(1, fitting / unit.bytes()) * unit.bytes();
  }

  /** The lanes that each stack may take of the first cache. */
  private long cachedLanes() {
    return unit.l1Bytes() / 2 / Integer.BYTES / groupStacks();
  }

  /** How many columns of the input so many pixels read. */
  Dim columns(Dim pixels) {
    return pixels.plus(-1).times(across().stride()).plus(across().span());
  }

  /**
   * The lanes from one stack to the next. A last vector may reach past its channels, and a narrow
   * last slice's before them.
   */
  long stackLanes() {
    Dim used = columns(Dim.of(chunkPixels())).times(sliceChannels());
    return (used.ceilDiv(unit.lanes()).value() + 1) * unit.lanes() + unit.bytes();
  }

  /** The columns by which the last line of a stack lies further on than the first. */
  long foldedColumns() {
    return isFolded() ? (depth() - 1L) * line().dilation() : 0;
  }

  /** The bytes of a chunk's line, in whole vectors. */
  long lineBytes() {
    Dim used = columns(Dim.of(chunkPixels())).plus(foldedColumns()).times(channels());
    return used.ceilDiv(unit.bytes()).value() * unit.bytes();
  }

  /** Before the stacks lie a line of padding, and the padded line of a folded window. */
  long stacksStart() {
    return (isFolded() ? 2 : 1) * lineBytes();
  }

  Dim scratchBytes() {
    return Dim.of(stacksStart() + 4 * stackLanes() * groupStacks());
  }

  /** The vectors that multiply one column of a stack. */
  int tapVectors() {
    return hasTriples() ? 2 : 1;
  }

  /** The vectors of one vector of channels: each of the filters, and then the negated sum. */
  int steps() {
    return filters() * windowStacks() * across().size() * tapVectors() + 1;
  }

  Tensor pack(Tensor filter) {
    int lanes = unit.lanes();
    int steps = steps();
    int channels = channels();
    List<IntToLongFunction> lanesOfSteps =
        IntStream.range(0, steps).mapToObj(step -> lanes(filter, step)).toList();
    return Tensor.ofBits(
        Type.of(DType.I32, (channels + lanes - 1) / lanes, steps, lanes),
        i -> {
          int channel = i / (steps * lanes) * lanes + i % lanes;
          return channel < channels ? lanesOfSteps.get(i / lanes % steps).applyAsLong(channel) : 0;
        });
  }

  /** Gives each channel's lane of a step. */
  private IntToLongFunction lanes(Tensor filter, int step) {
    int width = across().size();
    int height = down().size();
    int taps = (int) shape.node().depth().value();
    if (step == steps() - 1) {
      return channel ->
          -IntStream.range(0, taps).mapToLong(tap -> filter.bits(channel * taps + tap)).sum();
    }
    if (hasTriples()) {
      return channel -> ByteTriples.of(filter, channel * taps + step / 2, width).part(step % 2);
    }
    int depth = depth();
    int line = step / width / windowStacks();
    int stack = step / width % windowStacks();
    int firstLine = stack * depth - skippedLines(line);
    boolean last = stack == windowStacks() - 1;
    boolean sharesEnds = sharesEnds();
    boolean folded = isFolded();
    int bits = Integer.SIZE / depth;
    return channel -> {
      IntToLongFunction weight =
          y -> {
            int tap = folded ? step % width * height + y : y * width + step % width;
            return y >= 0 && y < height && tap < taps ? filter.bits(channel * taps + tap) : 0;
          };
      long[] parts = new long[depth];
      Arrays.setAll(parts, i -> weight.applyAsLong(firstLine + i));
      if (sharesEnds && line == 0) {
        parts[1] += (last ? 1 : stack == 0 ? -1 : 0) * weight.applyAsLong(0);
      } else if (sharesEnds && last) {
        parts[0] -= weight.applyAsLong(height - 1);
      }
      long lane = 0;
      for (int i = 0; i < depth; i++) {
        lane |= (parts[i] & ((1L << bits) - 1)) << (bits * i);
      }
      return lane;
    };
  }
}
