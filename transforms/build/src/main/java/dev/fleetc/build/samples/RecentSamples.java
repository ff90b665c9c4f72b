package dev.fleetc.build.samples;

import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import dev.fleetc.compiler.quantize.sample.Samples;
import dev.fleetc.compiler.quantize.sample.Samples.Sample;
import java.time.Duration;
import java.util.Collection;
import java.util.stream.Stream;

/**
 * The samples that a worker has read lately. A search passes over its samples a dozen times, and
 * would otherwise download and decode them for each.
 */
final class RecentSamples {
  static final RecentSamples SHARED = new RecentSamples(Runtime.getRuntime().maxMemory() / 16);

  /** About what a tensor and its entry take beside their data. */
  private static final int OVERHEAD_BYTES = 512;

  private record Key(String set, long index) {}

  private final long mostOfOneSet;
  private final Cache<Key, Sample> kept;

  RecentSamples(long bytes) {
    mostOfOneSet = bytes / 2;
    kept =
        CacheBuilder.newBuilder()
            // With more segments, each would hold only its share of the limit.
            .concurrencyLevel(1)
            .maximumWeight(bytes >> 10)
            .weigher((Key key, Sample sample) -> (int) (bytes(sample) >> 10) + 1)
            .softValues()
            .expireAfterAccess(Duration.ofMinutes(5))
            .build();
  }

  /** So many samples, from the reader where they are not at hand. One name is one content. */
  Samples of(String set, long count, Samples.Reader reader) {
    return Samples.of(
        count,
        (first, end, visitor) -> {
          long next = first;
          for (; next < end; next++) {
            Sample sample = kept.getIfPresent(new Key(set, next));
            if (sample == null) {
              break;
            }
            visitor.accept(sample);
          }
          reader.read(
              next,
              end,
              sample -> {
                // A larger set would push out its own start before the next pass came to it.
                if (bytes(sample) <= mostOfOneSet / count) {
                  kept.put(new Key(set, sample.index()), sample);
                }
                visitor.accept(sample);
              });
        });
  }

  private static long bytes(Sample sample) {
    return Stream.of(
            sample.inputs(), sample.labels().stream().toList(), sample.namedLabels().values())
        .flatMap(Collection::stream)
        .mapToLong(tensor -> (long) tensor.bytes().capacity() + OVERHEAD_BYTES)
        .sum();
  }
}
