package dev.fleetc.transforms.steps;

import dev.fleetc.compiler.ir.Model;
import dev.fleetc.io.settings.Variant;
import dev.fleetc.transforms.records.Job;
import dev.fleetc.transforms.records.Source;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/** Jobs for models that tests build as graphs, without a file format. */
public final class OpenJobs {
  private OpenJobs() {}

  /** The repository must hold a model of this name, whose file is not read. */
  public static Job of(Build build, String name, Variant variant, Model model, Path scratch)
      throws IOException {
    Source source =
        Jobs.source(
            build.discoverAll().stream()
                .filter(v -> v.model().equals(name))
                .findFirst()
                .orElseThrow());
    Job job =
        new Planner(build, source)
            .plan().stream()
                .filter(planned -> Jobs.variant(planned) == variant)
                .findFirst()
                .orElseThrow();
    return new Importer(build, source, new Ledger(build.cache(), Map.of()))
        .prepare(List.of(job), model, scratch)
        .get(0);
  }
}
