package dev.fleetc.cli;

import java.util.logging.LogManager;

/** Keeps the runners' logs off the screen unless they are asked for. */
final class Logging {
  static final String VERBOSE = "--verbose";

  private Logging() {}

  /** Must come before the first logger is made. */
  static void configure(boolean verbose) {
    if (verbose) {
      System.setProperty("org.slf4j.simpleLogger.defaultLogLevel", "info");
      System.setProperty("org.slf4j.simpleLogger.log.dev.fleetc", "debug");
    } else {
      // Protobuf reports each field of a config.pbtxt that it skips, through the JDK's logger.
      LogManager.getLogManager().reset();
    }
  }
}
