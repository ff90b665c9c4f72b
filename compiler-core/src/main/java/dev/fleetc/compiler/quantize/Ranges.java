package dev.fleetc.compiler.quantize;

import com.google.common.collect.Streams;
import java.io.Serializable;
import java.util.List;

/**
 * The values that each of a probe's tensors took on some samples. Merging gives the same result in
 * any order and grouping.
 */
public record Ranges(List<Range> tensors, SampleCount samples) implements Serializable {
  /** The ranges of no samples, which merge with any. */
  public static final Ranges EMPTY = new Ranges(List.of(), SampleCount.NONE);

  /** An interval that includes zero. */
  public record Range(float min, float max) implements Serializable {
    public Range {
      min = Math.min(min, 0);
      max = Math.max(max, 0);
    }

    boolean isFinite() {
      return Float.isFinite(min) && Float.isFinite(max);
    }

    Range union(Range other) {
      return new Range(Math.min(min, other.min), Math.max(max, other.max));
    }
  }

  public Ranges merge(Ranges other) {
    List<Range> merged =
        tensors.isEmpty() || other.tensors.isEmpty()
            ? (tensors.isEmpty() ? other.tensors : tensors)
            : Streams.zip(tensors.stream(), other.tensors.stream(), Range::union).toList();
    return new Ranges(merged, samples.plus(other.samples));
  }
}
