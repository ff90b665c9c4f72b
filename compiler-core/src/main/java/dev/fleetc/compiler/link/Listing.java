package dev.fleetc.compiler.link;

import dev.fleetc.compiler.codegen.Kernels;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.target.Target;
import dev.fleetc.compiler.toolchain.Llvm;
import java.util.List;

/** One function's code as text at each level, under the symbol that it has in its library. */
public record Listing(String symbol, Function function, Target target) {
  /** The distinct functions, in the order of their first calls. */
  public static List<Listing> of(Model lifted, ArtifactName name, Target target) {
    return Symbols.of(lifted, name).entrySet().stream()
        .map(named -> new Listing(named.getValue(), named.getKey(), target))
        .toList();
  }

  /** As it is given to LLVM, below the flags with which llc compiles for the same processor. */
  public String llvm() {
    return "; llc -mtriple=%s -mcpu=%s -mattr=%s\n%s"
        .formatted(
            target.triple(),
            target.cpu().name(),
            target.cpu().features(),
            Kernels.of(function, target).llvm(symbol));
  }

  public String assembly() {
    return Llvm.assembly(llvm(), target);
  }
}
