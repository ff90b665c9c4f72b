package dev.fleetc.compiler.quantize;

import static java.util.stream.Collectors.groupingBy;

import com.google.common.base.Preconditions;
import com.google.common.collect.Streams;
import dev.fleetc.compiler.ir.Node;
import java.util.HashMap;
import java.util.Map;

/** The numbers with which each candidate is quantized, whichever of them stay float. */
final class Scheme {
  private final Map<Node, Grid> grids = new HashMap<>();
  private final Map<Node, Weights> weights = new HashMap<>();

  private record Sharing(Node constant, int channels, int channelStride) {
    static Sharing of(Layer layer) {
      return new Sharing(layer.contraction().operand(1), layer.channels(), layer.channelStride());
    }
  }

  Scheme(Layers layers, Ranges ranges) {
    ranges.samples().requireSome("calibration");
    Preconditions.checkArgument(
        ranges.tensors().size() == layers.activations().size(), "the ranges are another model's");
    Streams.forEachPair(
        layers.activations().stream(), ranges.tensors().stream().map(Grid::covering), grids::put);
    for (var sharers : layers.candidates().stream().collect(groupingBy(Sharing::of)).values()) {
      Weights shared = new Weights(sharers, grids);
      sharers.forEach(layer -> weights.put(layer.contraction(), shared));
    }
  }

  Grid grid(Node activation) {
    return grids.get(activation);
  }

  Weights weights(Layer layer) {
    return weights.get(layer.contraction());
  }
}
