package dev.fleetc.compiler.quantize.calibrate;

import static dev.fleetc.compiler.pass.generic.GenericFunction.floats;
import static dev.fleetc.compiler.pass.generic.GenericFunction.size;

import com.google.common.collect.Lists;
import com.google.common.collect.Maps;
import com.google.common.collect.Streams;
import com.google.common.primitives.Longs;
import dev.fleetc.compiler.interpret.Interpreter;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Measures;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.Window;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.pass.Lifter;
import dev.fleetc.compiler.pass.generic.GenericFunction;
import dev.fleetc.compiler.quantize.analysis.Layer;
import dev.fleetc.compiler.quantize.analysis.Layers;
import dev.fleetc.compiler.quantize.sample.Engine;
import dev.fleetc.compiler.quantize.sample.Probes;
import dev.fleetc.compiler.quantize.sample.Samples;
import java.io.IOException;
import java.nio.FloatBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SplittableRandom;

/**
 * Gathers {@link Moments} from rows that the layers really multiply: for a convolution, whole
 * windows. A probe takes the pixels' numbers as extra inputs, and gives their channels.
 */
public final class RowSampler {
  private static final int ROWS = 1024;
  private static final int MAX_SAMPLES = 256;
  private static final long FLOATS_IN_CALL = 1 << 24;
  private static final long COVARIANCES = 1 << 25;
  private static final int MAX_BLOCK = 128;
  private static final int PADDING = -1;

  private static final GenericFunction TAKE =
      new GenericFunction(
          List.of(floats(size(0), size(1)), new Type(DType.I64, List.of(size(2)))),
          (b, own) -> b.take(own.get(0), own.get(1), 0));

  /** Layers that read one tensor in one way, as query, key and value do, share their rows. */
  private record Reading(Node input, Op op, List<Dim> rowSizes, int groups, int depth) {
    static Reading of(Layer layer) {
      Node node = layer.node();
      return new Reading(
          layer.input(),
          node.op(),
          node.dims().subList(0, node.rank() - 1),
          layer.weights().groups(),
          layer.matrix().depth());
    }

    List<Window> windows() {
      return op instanceof Op.Convolution convolution ? convolution.windows() : List.of();
    }

    int channels() {
      return (int) input.dim(-1).value();
    }

    int taps() {
      return groups * depth / channels();
    }
  }

  private final Graph graph;
  private final List<Layer> layers;
  private final List<Reading> readings;
  private final long floatsInRow;

  /** Layers inside regions are not sampled, nor are those whose sizes depend on values. */
  public RowSampler(Layers all) {
    graph = all.graph();
    Measures late = Measures.late(graph);
    layers =
        all.all().stream()
            .filter(layer -> !layer.nested() && !layer.isEmbedding())
            .filter(layer -> layer.input().dims().stream().noneMatch(late::decide))
            .toList();
    readings = layers.stream().map(Reading::of).distinct().toList();
    floatsInRow = readings.stream().mapToLong(r -> (long) r.groups * r.depth).sum();
  }

  public boolean hasLayers() {
    return !layers.isEmpty();
  }

  /** Runs the probe on one shard of the samples, and gives the moments of each way of reading. */
  public List<Moments> measure(Engine.Session probe, Samples samples, int shard, int shards)
      throws IOException {
    int block = (int) Longs.constrainToRange(COVARIANCES / floatsInRow, 1, MAX_BLOCK);
    List<Moments> moments =
        readings.stream().map(r -> new Moments(r.groups, r.depth, block)).toList();
    Samples some = samples.spread(MAX_SAMPLES);
    long quota =
        Longs.constrainToRange(FLOATS_IN_CALL / floatsInRow, 1, ROWS / Math.max(1, some.count()));
    SplittableRandom random = new SplittableRandom(1L + shard);
    some.shard(shard, shards).forEach(sample -> take(probe, sample, quota, random, moments));
    return moments;
  }

  /** Merges what {@link #measure} gave for each shard. A layer that saw no row is left out. */
  public Map<Layer, Moments> merge(Iterable<List<Moments>> shards) {
    Map<Reading, Moments> merged = new HashMap<>();
    for (List<Moments> shard : shards) {
      Streams.forEachPair(
          readings.stream(),
          shard.stream(),
          (reading, moments) -> {
            Moments earlier = merged.putIfAbsent(reading, moments);
            if (earlier != null) {
              earlier.addAll(moments);
            }
          });
    }
    return merged.isEmpty()
        ? Map.of()
        : Maps.filterValues(
            Maps.toMap(layers, layer -> merged.get(Reading.of(layer))), m -> !m.isEmpty());
  }

  public Model probe() {
    Builder b = new Builder();
    List<Node> results = new ArrayList<>();
    for (Node x : Lifter.tap(b, graph, Lists.transform(readings, Reading::input))) {
      Reading reading = readings.get(results.size());
      Dim count = Dim.symbol("sampled pixels of " + reading.taps());
      results.add(
          TAKE.call(
              b,
              List.of(x.type().count().floorDiv(reading.channels()), x.dim(-1), count),
              List.of(x, b.parameter(new Type(DType.I64, List.of(count))))));
    }
    return Probes.model(b.build(results).withoutDeadCode());
  }

  private void take(
      Engine.Session probe,
      Samples.Sample sample,
      long quota,
      SplittableRandom random,
      List<Moments> moments) {
    Map<String, Dim> sizes = Interpreter.bind(graph, sample.inputs());
    long[] available =
        readings.stream().mapToLong(r -> Dim.product(r.rowSizes).evaluate(sizes)).toArray();
    if (Longs.min(available) == 0
        || readings.stream().anyMatch(r -> r.input.type().count().evaluate(sizes) == 0)) {
      return;
    }
    int rows = (int) Math.min(quota, Longs.max(available));
    List<long[]> pixels = readings.stream().map(r -> choosePixels(r, rows, sizes, random)).toList();
    List<Tensor> found =
        sample.runOn(
            probe,
            pixels.stream()
                .map(p -> Tensor.ofLongs(Type.of(DType.I64, p.length), i -> Math.max(0, p[i])))
                .toArray(Tensor[]::new));
    for (int i = 0; i < readings.size(); i++) {
      FloatBuffer values = found.get(i).bytes().asFloatBuffer();
      for (int row = 0; row < Math.min(rows, available[i]); row++) {
        row(readings.get(i), values, pixels.get(i), row).ifPresent(moments.get(i)::add);
      }
    }
  }

  /** The pixel of each tap of so many rows. They repeat only where there are too few. */
  private static long[] choosePixels(
      Reading reading, int rows, Map<String, Dim> sizes, SplittableRandom random) {
    long[] outputs = reading.rowSizes.stream().mapToLong(size -> size.evaluate(sizes)).toArray();
    long[] inputs = reading.input.type().mapDims(size -> size.substitute(sizes)).shape();
    List<Window> windows = reading.windows();
    long[] padding = windows.stream().mapToLong(w -> w.padBefore().evaluate(sizes)).toArray();
    long all = Arrays.stream(outputs).reduce(1, Math::multiplyExact);
    int taps = reading.taps();
    long[] pixels = new long[rows * taps];
    for (int row = 0; row < rows; row++) {
      long chosen =
          all <= rows ? row % all : random.nextLong(all * row / rows, all * (row + 1) / rows);
      for (int tap = 0; tap < taps; tap++) {
        long rest = chosen;
        int restOfTap = tap;
        long pixel = 0;
        long stride = 1;
        boolean inside = true;
        for (int axis = windows.size(); axis > 0; axis--) {
          Window window = windows.get(axis - 1);
          long position =
              rest % outputs[axis] * window.stride()
                  + (long) (restOfTap % window.size()) * window.dilation()
                  - padding[axis - 1];
          inside &= position >= 0 && position < inputs[axis];
          pixel += position * stride;
          stride *= inputs[axis];
          rest /= outputs[axis];
          restOfTap /= window.size();
        }
        pixels[row * taps + tap] = inside ? pixel + rest * stride : PADDING;
      }
    }
    return pixels;
  }

  /** One sampled row, by group and position in the depth; nothing where a value is not finite. */
  private static Optional<float[][]> row(
      Reading reading, FloatBuffer values, long[] pixels, int row) {
    float[][] groups = new float[reading.groups][reading.depth];
    int channels = reading.channels();
    int taps = reading.taps();
    int run = channels / reading.groups;
    for (int tap = 0; tap < taps; tap++) {
      int pixel = row * taps + tap;
      for (int group = 0; pixels[pixel] != PADDING && group < groups.length; group++) {
        values.get(pixel * channels + group * run, groups[group], tap * run, run);
      }
    }
    for (float[] group : groups) {
      for (float value : group) {
        if (!Float.isFinite(value)) {
          return Optional.empty();
        }
      }
    }
    return Optional.of(groups);
  }
}
