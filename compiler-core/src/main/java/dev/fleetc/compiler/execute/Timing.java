package dev.fleetc.compiler.execute;

import dev.fleetc.compiler.toolchain.Wire;
import java.io.IOException;
import java.time.Duration;
import java.util.Arrays;

/** How long repeated calls took, after one to warm up. Nine in ten took at most {@code p90}. */
public record Timing(
    int calls, Duration fastest, Duration median, Duration p90, long workspaceBytes) {

  static Timing receive(Wire wire) throws IOException {
    long workspaceBytes = wire.receiveWord();
    long[] nanoseconds = new long[wire.receiveInt()];
    for (int i = 0; i < nanoseconds.length; i++) {
      nanoseconds[i] = wire.receiveWord();
    }
    Arrays.sort(nanoseconds);
    return new Timing(
        nanoseconds.length,
        Duration.ofNanos(nanoseconds[0]),
        Duration.ofNanos(nanoseconds[nanoseconds.length / 2]),
        Duration.ofNanos(nanoseconds[nanoseconds.length * 9 / 10]),
        workspaceBytes);
  }
}
