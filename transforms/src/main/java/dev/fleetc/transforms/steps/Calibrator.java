package dev.fleetc.transforms.steps;

import com.google.common.collect.Lists;
import com.google.common.collect.Streams;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.quantize.Calibration;
import dev.fleetc.compiler.quantize.Engine;
import dev.fleetc.compiler.quantize.Ranges;
import dev.fleetc.compiler.quantize.SampleCount;
import dev.fleetc.compiler.quantize.Samples;
import dev.fleetc.transforms.records.Job;
import dev.fleetc.transforms.records.Shard;
import dev.fleetc.transforms.records.Statistics;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Measures ranges on shards of a job's samples, and merges them. */
public final class Calibrator {
  private Calibrator() {}

  public static List<Shard> split(Job job) {
    return IntStream.range(0, job.getShards())
        .mapToObj(index -> Shard.newBuilder().setJob(job).setIndex(index).build())
        .toList();
  }

  /** The shard's job, with the statistics of its samples. */
  public static Job measure(Build build, Shard shard, Ledger ledger) {
    Job job = shard.getJob();
    return Guard.run(
        job,
        scratch -> {
          if (shard.getIndex() == 0) {
            Progress.current().working("calibrating", Jobs.name(job));
          }
          Model probe = ModelStore.get(build.cache(), job.getLifted());
          List<Long> counts = job.getSampleCountsList();
          long calls = counts.stream().mapToLong(Long::longValue).sum();
          Samples samples =
              new SampleSet(
                      build, Jobs.version(job.getSource()).calibration(), probe.main(), scratch)
                  .range(
                      counts,
                      calls * shard.getIndex() / job.getShards(),
                      calls * (shard.getIndex() + 1) / job.getShards());
          try (Engine.Session session = new HostEngine(job, ledger, scratch).open(probe)) {
            return job.toBuilder()
                .setStatistics(statistics(Calibration.measure(session, samples)))
                .build();
          }
        });
  }

  /** Two results of one job as one. It is the same in any order, where both failed too. */
  public static Job merge(Job a, Job b) {
    if (a.hasCause() || b.hasCause()) {
      return Stream.of(a, b)
          .filter(Job::hasCause)
          .min(Comparator.comparing(job -> job.getCause().getMessage()))
          .orElseThrow();
    }
    return a.toBuilder()
        .setStatistics(statistics(ranges(a.getStatistics()).merge(ranges(b.getStatistics()))))
        .build();
  }

  static Ranges ranges(Statistics seen) {
    return new Ranges(
        Streams.zip(seen.getMinimaList().stream(), seen.getMaximaList().stream(), Ranges.Range::new)
            .toList(),
        new SampleCount(seen.getUsed(), seen.getLeftOut(), seen.getLeftOutNamesList()));
  }

  private static Statistics statistics(Ranges ranges) {
    return Statistics.newBuilder()
        .addAllMinima(Lists.transform(ranges.tensors(), Ranges.Range::min))
        .addAllMaxima(Lists.transform(ranges.tensors(), Ranges.Range::max))
        .setUsed(ranges.samples().used())
        .setLeftOut(ranges.samples().leftOut())
        .addAllLeftOutNames(ranges.samples().leftOutNames())
        .build();
  }
}
