package dev.fleetc.io.stablehlo;

import static dev.fleetc.compiler.ErrorCode.INVALID_MODEL;
import static dev.fleetc.compiler.ErrorCode.LIMIT_EXCEEDED;

import dev.fleetc.compiler.ModelException;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.io.blocks.Assertions;
import dev.fleetc.io.blocks.KnownValues;
import dev.fleetc.io.stablehlo.mlir.Operation;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** Runs a module's blocks, building nodes in place of values. Calls are inlined. */
final class Translator {
  /** Calls and regions within one another. A recursive function meets this limit. */
  private static final int MAX_DEPTH = 64;

  /** Counted after inlining, which can multiply a small file. */
  private static final int MAX_OPERATIONS = 500_000;

  private final Map<String, Operation> functions = new LinkedHashMap<>();
  private final KnownValues known = new KnownValues(new Builder());

  /** The operations under way, the innermost first. After a failure they show where it was. */
  private final Deque<Operation> active = new ArrayDeque<>();

  private int translated;

  Translator(Operation module) {
    module.regions().stream()
        .flatMap(region -> region.operations().stream())
        .filter(op -> op.name().equals("func") && op.regions().size() == 1)
        .forEach(op -> functions.put(Attributes.of(op).text("sym_name"), op));
  }

  /** The function named main or, failing that, the only public one. */
  Operation.Block main() {
    List<String> open =
        functions.keySet().stream()
            .filter(
                f -> !Attributes.of(functions.get(f)).text("sym_visibility", "").equals("private"))
            .toList();
    return function(open.size() == 1 && !functions.containsKey("main") ? open.get(0) : "main");
  }

  Operation.Block function(String name) {
    if (!functions.containsKey(name)) {
      throw ModelException.of(INVALID_MODEL, "the module has no function @%s", name);
    }
    return functions.get(name).regions().get(0);
  }

  /** For questions only: it builds into no graph. */
  KnownValues known() {
    return known;
  }

  /** The operation at which a translation stopped, or nothing. */
  String place() {
    return active.isEmpty() ? "" : place(active.peek());
  }

  static String place(Operation op) {
    return op.location() + " (" + op.name() + ")";
  }

  /** The results of a function, which wait for its checks. */
  List<Node> run(Builder b, Operation.Block function, List<Node> arguments) {
    return runClosed(b, function, arguments, new Scope(Optional.empty()));
  }

  /** The results of a block in a graph of its own, which wait for its checks. */
  List<Node> runClosed(Builder b, Operation.Block block, List<Node> arguments, Scope scope) {
    return runInline(b, block, arguments, scope).stream()
        .map(result -> Assertions.after(b, scope.checks(), result))
        .toList();
  }

  /** The results of a block, whose checks stay in its scope. */
  List<Node> runInline(Builder b, Operation.Block block, List<Node> arguments, Scope scope) {
    if (active.size() > MAX_DEPTH) {
      throw ModelException.of(
          LIMIT_EXCEEDED, "calls and regions are past the limit of %d in one another", MAX_DEPTH);
    }
    scope.define(b, block.arguments(), arguments);
    for (Operation op : block.operations()) {
      active.push(op);
      if (++translated > MAX_OPERATIONS) {
        throw ModelException.of(
            LIMIT_EXCEEDED, "the module is past the limit of %d operations", MAX_OPERATIONS);
      }
      List<List<Node>> operands = op.operands().stream().map(scope::get).toList();
      Invocation call = new Invocation(this, scope, op, Attributes.of(op), operands);
      if (op.name().equals("return")) {
        active.pop();
        return call.inputs();
      }
      b.source(op.location());
      scope.define(b, op.results(), call.translate(b, Operations.name(op)));
      active.pop();
    }
    throw ModelException.of(INVALID_MODEL, "a function or a region does not end in a return");
  }
}
