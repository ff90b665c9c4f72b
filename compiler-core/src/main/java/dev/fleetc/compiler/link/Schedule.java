package dev.fleetc.compiler.link;

import dev.fleetc.compiler.ErrorCode;
import dev.fleetc.compiler.ModelException;
import dev.fleetc.compiler.codegen.Kernel;
import dev.fleetc.compiler.ir.Atom;
import dev.fleetc.compiler.ir.Constraint;
import dev.fleetc.compiler.ir.Dim;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.Signature;
import dev.fleetc.compiler.ir.Tensor;
import dev.fleetc.compiler.ir.Type;
import dev.fleetc.compiler.ir.Verifier;
import dev.fleetc.compiler.link.SizeProgram.Size;
import dev.fleetc.compiler.link.WorkspacePlan.Slot;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.function.ToLongFunction;

/** One signature as the runtime runs it: its sizes, its steps, and where each tensor lies. */
final class Schedule {
  /** The runtime keeps this many 8-byte words on the stack at most: half of a stack of 128 KB. */
  static final int MAX_STACK_WORDS = 8192;

  /** In the order of runtime.c. */
  enum Space {
    WORKSPACE,
    WEIGHTS,
    INPUT,
    OUTPUT
  }

  record Address(Space space, Size position) {}

  record Port(String name, Type type, Size bytes, List<Size> dims) {}

  record Step(
      Function function, List<Address> addresses, List<Size> sizes, Size resultBytes, Size work) {}

  final String name;
  final SizeProgram program;
  final List<Port> inputs;
  final List<Port> outputs;
  final List<Step> steps = new ArrayList<>();
  final Size scratchOffset;
  final Size scratchStride;
  final Size workspaceBytes;

  private final Map<Function, Kernel> kernels;
  private final ToLongFunction<Tensor> weights;

  /** For each Reshape, the node whose memory it shares. */
  private final Map<Node, Node> aliases = new HashMap<>();

  private final Map<Node, Address> addresses = new HashMap<>();
  private final Slot scratch = new Slot();

  /**
   * Schedules a lifted signature.
   *
   * @param weights stores a packed weight, and gives its offset
   */
  Schedule(Signature signature, Map<Function, Kernel> kernels, ToLongFunction<Tensor> weights) {
    Graph graph = signature.graph();
    this.name = signature.name();
    this.kernels = kernels;
    this.weights = weights;
    this.program =
        new SizeProgram(graph.parameters().stream().flatMap(p -> p.dims().stream()).toList());
    for (Constraint constraint : graph.constraints()) {
      program.require(constraint.size(), 0, constraint.mustBeZero() ? 0 : Long.MAX_VALUE);
    }

    List<Node> calls = new ArrayList<>();
    for (Node node : graph.nodes()) {
      if (node.op() instanceof Op.Reshape) {
        aliases.put(node, owner(node.operand(0)));
      } else if (node.op() instanceof Op.Call) {
        calls.add(node);
      } else if (!(node.op() instanceof Op.Parameter || node.op() instanceof Op.Constant)) {
        throw ModelException.of(ErrorCode.INTERNAL, "%s was not lifted into a function", node);
      }
    }
    this.inputs = ports(signature.inputs(), graph.parameters(), Space.INPUT);
    this.outputs = ports(signature.outputs(), graph.results(), Space.OUTPUT);
    this.scratchOffset = placeIntermediates(calls);
    calls.forEach(call -> steps.add(step(call)));
    this.scratchStride = scratch.extent(program);
    this.workspaceBytes = program.add(scratchOffset, program.multiply(scratchStride, Size.THREADS));

    int stackWords = program.variableCount() + mostAddresses() + mostSizes();
    if (stackWords > MAX_STACK_WORDS) {
      throw ModelException.of(
          ErrorCode.LIMIT_EXCEEDED,
          "a call would compute %d distinct sizes and addresses, past the limit of %d;"
              + " pin sizes under `inputs` in the model's settings",
          stackWords,
          MAX_STACK_WORDS);
    }
  }

  int mostAddresses() {
    return steps.stream().mapToInt(step -> step.addresses().size()).max().orElse(0);
  }

  int mostSizes() {
    return steps.stream().mapToInt(step -> step.sizes().size()).max().orElse(0);
  }

  private Node owner(Node node) {
    return aliases.getOrDefault(node, node);
  }

  private List<Port> ports(List<String> names, List<Node> nodes, Space space) {
    List<Port> ports = new ArrayList<>();
    for (Node node : nodes) {
      String portName = names.get(ports.size());
      if (node.rank() > Verifier.MAX_RANK) {
        throw ModelException.of(
            ErrorCode.LIMIT_EXCEEDED,
            "%s has %d axes, past the limit of %d for an input or output",
            portName,
            node.rank(),
            Verifier.MAX_RANK);
      }
      Address earlier = addresses.put(owner(node), new Address(space, Size.of(ports.size())));
      if (earlier != null || owner(node).op() instanceof Op.Constant) {
        throw ModelException.of(ErrorCode.INTERNAL, "output %s has no call of its own", portName);
      }
      List<Size> dims = node.dims().stream().map(program::of).toList();
      ports.add(new Port(portName, node.type(), bytes(node), dims));
    }
    return ports;
  }

  /** Gives every result that is not an output its place, and returns the end of them all. */
  private Size placeIntermediates(List<Node> calls) {
    Map<Node, Node> lastUsers = new HashMap<>();
    for (Node call : calls) {
      tensors(call).forEach(tensor -> lastUsers.put(owner(tensor), call));
    }
    WorkspacePlan plan = new WorkspacePlan();
    Map<Node, Slot> slots = new HashMap<>();
    for (Node call : calls) {
      if (!addresses.containsKey(call)) {
        slots.put(call, plan.allocate(call.type().bytes()));
      }
      for (Node tensor : new LinkedHashSet<>(tensors(call).stream().map(this::owner).toList())) {
        if (slots.containsKey(tensor) && lastUsers.get(tensor).equals(call)) {
          plan.release(slots.get(tensor));
        }
      }
    }
    Size end = plan.layOut(program);
    slots.forEach((call, slot) -> addresses.put(call, new Address(Space.WORKSPACE, slot.offset())));
    return end;
  }

  private Step step(Node node) {
    Op.Call call = (Op.Call) node.op();
    Kernel kernel = kernels.get(call.function());
    List<Node> parameters = call.function().body().parameters();
    List<Address> places = new ArrayList<>();
    for (Node tensor : tensors(node)) {
      int index = places.size();
      if (owner(tensor).op() instanceof Op.Constant constant) {
        Tensor value = constant.value().reshape(tensor.type());
        boolean isWeight = ((Op.Parameter) parameters.get(index).op()).weight();
        long offset = weights.applyAsLong(isWeight ? kernel.pack(index, value) : value);
        places.add(new Address(Space.WEIGHTS, Size.of(offset)));
      } else {
        places.add(addresses.get(owner(tensor)));
      }
    }

    Map<String, Dim> bindings = Function.bind(call.sizes());
    requireWithinSymbols(call.function(), bindings);
    scratch.fit(kernel.scratchBytes().substitute(bindings));
    List<Size> sizes = call.sizes().stream().map(program::of).toList();
    Size work = program.of(kernel.work(), symbol -> program.of(bindings.get(symbol)));
    return new Step(call.function(), places, sizes, bytes(node), work);
  }

  /** A kernel's index arithmetic is simplified for the ranges of its function's symbols. */
  private void requireWithinSymbols(Function function, Map<String, Dim> bindings) {
    if (bindings.isEmpty()) {
      return;
    }
    for (Node node : function.body().nodes()) {
      for (Dim dim : node.dims()) {
        for (Atom.Symbol symbol : dim.symbols()) {
          program.require(bindings.get(symbol.name()), Long.MIN_VALUE, symbol.max());
        }
      }
    }
  }

  private Size bytes(Node node) {
    node.dims().forEach(dim -> program.require(dim, 0, Long.MAX_VALUE));
    return program.of(node.type().bytes());
  }

  /** A call's operands and then its result, as its kernel takes them. */
  private static List<Node> tensors(Node call) {
    List<Node> tensors = new ArrayList<>(call.operands());
    tensors.add(call);
    return tensors;
  }
}
