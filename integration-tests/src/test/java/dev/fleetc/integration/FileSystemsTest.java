package dev.fleetc.integration;

import static org.assertj.core.api.Assertions.assertThat;

import dev.fleetc.io.store.Location;
import java.nio.file.Path;
import java.util.List;
import org.apache.beam.sdk.io.FileSystems;
import org.apache.beam.sdk.options.PipelineOptionsFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class FileSystemsTest {
  @TempDir Path folder;

  @Test
  void aBuildNeedsNothingButABeamFileSystemAndPublishesInOrder() {
    FileSystems.setDefaultPipelineOptions(PipelineOptionsFactory.create());
    Fleet remote = new Fleet(Location.of("memory://in/models/"), Location.of("memory://out"));
    Fleet local = Fleet.in(folder);
    for (Fleet fleet : List.of(remote, local)) {
      fleet.putDense("m", 1);
      fleet.put("m/1/model.onnx", Models.denseWithExternalData("data/w.bin"));
      fleet.repository().resolve("m/1/data/w.bin").write(Models.random(Models.WEIGHTS, 1).bytes());
      fleet.build(0, "--variants", "int8", "--run-id", "r");
    }

    assertThat(remote.published()).hasSize(8).isEqualTo(local.published());
    assertThat(MemoryFileSystem.OBJECTS.keySet()).noneMatch(uri -> uri.contains("/."));
    assertThat(MemoryFileSystem.ARRIVALS.stream().map(uri -> new Location(uri).name()))
        .containsSubsequence(
            "libm.a",
            "libm.so",
            "m.h",
            "manifest.json",
            "current.json",
            "summary.json",
            "latest.json");
  }
}
