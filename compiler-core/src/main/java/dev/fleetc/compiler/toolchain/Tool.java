package dev.fleetc.compiler.toolchain;

import dev.fleetc.compiler.ErrorCode;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** The embedded programs that run once for each job. */
public enum Tool {
  CLANG("clang"),
  LLD("ld.lld"),
  AR("llvm-ar"),
  OBJCOPY("llvm-objcopy");

  private static final Duration TIME_LIMIT = Duration.ofMinutes(10);

  private final String program;

  Tool(String program) {
    this.program = program;
  }

  /** Runs in the folder, so that relative names keep its path out of what the tool writes. */
  public void run(Path folder, List<String> arguments) {
    List<String> command = new ArrayList<>(arguments);
    command.add(0, path().toString());
    try (ChildProcess child =
        new ChildProcess(program, ErrorCode.TOOLCHAIN_FAILED, command, folder)) {
      child.awaitSuccess(TIME_LIMIT);
    }
  }

  Path path() {
    return Installation.folder().resolve(program);
  }
}
