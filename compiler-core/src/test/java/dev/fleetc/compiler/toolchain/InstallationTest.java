package dev.fleetc.compiler.toolchain;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class InstallationTest {
  @TempDir Path root;

  @Test
  void theFirstToFinishWins() throws IOException {
    Path folder = root.resolve("tools");
    Installation.once(
        folder,
        slow -> {
          Files.writeString(slow.resolve("file"), "slow");
          Installation.once(folder, fast -> Files.writeString(fast.resolve("file"), "fast"));
        });
    assertThat(folder.resolve("file")).hasContent("fast");
    assertThat(root.toFile().list()).containsExactly("tools");
  }

  @Test
  void aFailureLeavesNothingAndNamesTheRemedy() {
    Installation.Contents failing =
        draft -> {
          Files.writeString(draft.resolve("file"), "half");
          throw new IOException("No space left on device");
        };
    assertThatThrownBy(() -> Installation.once(root.resolve("tools"), failing))
        .hasMessageContainingAll("No space left on device", "FLEETC_TOOLCHAIN_DIR");
    assertThat(root).isEmptyDirectory();
  }
}
