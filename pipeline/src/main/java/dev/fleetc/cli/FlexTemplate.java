package dev.fleetc.cli;

import java.util.stream.Stream;

/** What Dataflow's launcher of Flex Templates starts. It passes only flags, and must not wait. */
public final class FlexTemplate {
  private FlexTemplate() {}

  public static void main(String[] flags) {
    Main.main(
        Stream.concat(Stream.of("build", "--no-wait"), Stream.of(flags)).toArray(String[]::new));
  }
}
