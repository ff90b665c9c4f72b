package dev.fleetc.io.samples;

import java.io.Closeable;
import java.io.IOException;
import java.util.Optional;

/** A file of calls of one signature. Reading holds one call at a time. */
public interface CallFile extends Closeable {
  /** The number of calls. */
  long count();

  /** Visits the calls from {@code from} up to, but not including, {@code to}. */
  void read(long from, long to, SampleFile.Visitor visitor) throws IOException;

  /** Why these calls, which were made for another purpose, cannot calibrate a model. */
  default Optional<String> shortage() {
    return Optional.empty();
  }
}
