package dev.fleetc.compiler.link;

import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.ListMultimap;
import dev.fleetc.compiler.ErrorCode;
import dev.fleetc.compiler.ModelException;
import dev.fleetc.compiler.batch.BatchIndependence;
import dev.fleetc.compiler.codegen.kernel.Kernel;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Measures;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.Printer;
import dev.fleetc.compiler.ir.Signature;
import dev.fleetc.compiler.ir.Verifier;
import dev.fleetc.compiler.ir.size.Atom;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.ir.tensor.Encoding;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.link.Linearization.Action;
import dev.fleetc.compiler.link.Linearization.Buffer;
import dev.fleetc.compiler.link.Linearization.Kind;
import dev.fleetc.compiler.link.SizeProgram.Size;
import dev.fleetc.compiler.link.WorkspacePlan.Slot;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.ToLongFunction;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;

/** One signature as the runtime runs it: its sizes, its steps, and where each tensor lies. */
final class Schedule {
  /** The runtime keeps this many 8-byte words on the stack at most: half of a stack of 128 KB. */
  static final int MAX_STACK_WORDS = 8192;

  /** Libraries store the ordinals, so the order must be that of the enum in runtime.c. */
  enum Space {
    WORKSPACE,
    WEIGHTS,
    INPUT,
    OUTPUT,
    STATE,
    /** A task's scratch memory, where a {@link Chain} holds a band of a tensor. */
    BAND
  }

  record Address(Space space, Size position) {}

  /**
   * An input or an output. Its bytes and dims are the most that a call may need, and its final dims
   * are known after the call.
   */
  record Port(
      String name,
      Type type,
      Encoding encoding,
      Size bytes,
      List<Size> dims,
      List<Size> finalDims) {}

  /**
   * An integer that a measure reads into a variable of the size program, from an input or from its
   * step's one tensor.
   */
  record Reading(Size variable, DType dtype, int input, Op.Measure measure) {}

  /**
   * One step of a call. The runtime skips it if its result has no bytes. Only a kernel's step has a
   * function, and {@link Reasons} for its lookups.
   */
  record Step(
      Kind kind,
      Optional<Function> function,
      List<Address> addresses,
      List<Size> sizes,
      Size resultBytes,
      Size work,
      int target,
      List<String> lookups) {}

  final String name;
  final SizeProgram program;
  final List<Port> inputs;
  final List<Port> outputs;
  final List<Step> steps = new ArrayList<>();

  /** A {@link StepLabel} for each step, one on each line. */
  final String labels;

  /** The text of {@link Graph#inputRules}. */
  final String rules;

  /** Whether calls may be joined along their first axis. */
  final boolean batchable;

  /** The readings, by the stage of the size program that makes them. */
  final ListMultimap<Integer, Reading> readings = ArrayListMultimap.create();

  final Size scratchOffset;
  final Size scratchStride;
  final Size workspaceBytes;

  private final Map<Function, Kernel> kernels;
  private final ToLongFunction<Tensor> weights;

  private final Map<Buffer, Address> addresses = new HashMap<>();
  private final Map<Node, Node> filledBy;
  private final Reasons reasons;
  private final Slot scratch = new Slot();

  /**
   * Schedules a lifted signature.
   *
   * @param weights stores a packed weight, and gives its offset
   */
  Schedule(
      Signature signature,
      Map<Function, Kernel> kernels,
      StateLayout state,
      ToLongFunction<Tensor> weights) {
    Graph graph = signature.graph();
    this.name = signature.name();
    this.kernels = kernels;
    this.weights = weights;
    this.program =
        new SizeProgram(
            graph.parameters().stream().flatMap(p -> p.dims().stream()).toList(),
            Measures.late(graph));
    this.reasons = new Reasons(signature, program::variable);
    this.rules = Printer.print(graph.inputRules());
    this.batchable = BatchIndependence.holds(graph);
    graph.parameters().stream()
        .flatMap(input -> input.dims().stream())
        .flatMap(dim -> dim.asSymbol().stream())
        .forEach(
            symbol ->
                program.requireInRange(
                    symbol, SizeProgram.AT_ONCE, reasons.range("", Dim.of(symbol), symbol.max())));
    Linearization plan = new Linearization(graph, kernels, state.variables().keySet());
    this.filledBy = plan.filledBy;
    for (Node node : Measures.early(graph)) {
      read(node, SizeProgram.AT_ONCE, graph.parameters().indexOf(node.operand(0)));
    }
    for (int i = 0; i < plan.actions.size(); i++) {
      read(plan.actions.get(i).node(), i, 0);
    }
    plan.constraints.forEach(
        (branch, c) ->
            program.require(
                c.size(), 0, c.mustBeZero() ? 0 : Long.MAX_VALUE, branch, () -> reasons.of(c)));
    plan.variables.forEach(
        (buffer, variable) ->
            addresses.put(
                buffer,
                new Address(Space.STATE, Size.of(state.variables().get(variable).offset()))));
    this.inputs = ports(signature.inputs(), signature.inputEncodings(), plan.inputs, Space.INPUT);
    this.outputs =
        ports(signature.outputs(), signature.outputEncodings(), plan.outputs, Space.OUTPUT);
    List<Chain> chains = Chain.find(plan.actions, kernels, addresses.keySet());
    chains.forEach(this::placeBands);
    List<Siblings> siblings = Siblings.find(plan.actions, kernels);
    siblings.forEach(Siblings::extendLiveRanges);
    this.scratchOffset = placeIntermediates(plan.actions);
    plan.actions.forEach(action -> steps.add(step(action)));
    chains.forEach(this::join);
    siblings.forEach(this::join);
    this.labels =
        plan.actions.stream()
            .map(a -> a.kind() == Kind.KERNEL ? StepLabel.of(a.node(), kernels).line() : "")
            .collect(Collectors.joining("\n"));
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

  boolean usesState() {
    return addresses.values().stream().anyMatch(address -> address.space() == Space.STATE);
  }

  int mostSizes() {
    return steps.stream().mapToInt(step -> step.sizes().size()).max().orElse(0);
  }

  private void read(Node node, int stage, int input) {
    if (node.op() instanceof Op.Measure measure) {
      Size variable = program.measure(measure, stage);
      Dim size = Dim.symbol(measure.symbol());
      program.requireInRange(
          size.asSymbol().orElseThrow(), stage, reasons.range(node.source(), size, Dim.MAX_SIZE));
      program.require(
          measure.limit().minus(size), 0, Long.MAX_VALUE, stage, () -> reasons.limit(node));
      readings.put(stage, new Reading(variable, node.operand(0).dtype(), input, measure));
    }
  }

  private List<Port> ports(
      List<String> names, List<Encoding> encodings, List<Buffer> buffers, Space space) {
    List<Port> ports = new ArrayList<>();
    for (Buffer buffer : buffers) {
      Node node = buffer.node;
      String portName = names.get(ports.size());
      if (node.rank() > Verifier.MAX_RANK) {
        throw ModelException.of(
            ErrorCode.LIMIT_EXCEEDED,
            "%s has %d axes, past the limit of %d for an input or output",
            portName,
            node.rank(),
            Verifier.MAX_RANK);
      }
      addresses.put(buffer, new Address(space, Size.of(ports.size())));
      requireNatural(node, SizeProgram.AT_ONCE);
      Type most = node.type().mapDims(program::most);
      ports.add(
          new Port(
              portName,
              node.type(),
              encodings.get(ports.size()),
              /* bytes= */ program.of(most.bytes()),
              /* dims= */ most.dims().stream().map(program::of).toList(),
              /* finalDims= */ node.dims().stream().map(program::of).toList()));
    }
    return ports;
  }

  /** Gives its place to every buffer that has none and is no constant, and returns their end. */
  private Size placeIntermediates(List<Action> actions) {
    WorkspacePlan plan = new WorkspacePlan();
    Map<Buffer, Slot> slots = new HashMap<>();
    ListMultimap<Integer, Slot> ending = ArrayListMultimap.create();
    for (int i = 0; i < actions.size(); i++) {
      for (Buffer buffer : actions.get(i).buffers()) {
        if (!addresses.containsKey(buffer)
            && !slots.containsKey(buffer)
            && !(buffer.node.op() instanceof Op.Constant)) {
          slots.put(buffer, plan.allocate(buffer.node.type().bytes()));
          ending.put(buffer.last, slots.get(buffer));
        }
      }
      ending.removeAll(i).forEach(plan::release);
    }
    Size end = plan.layOut(program);
    slots.forEach(
        (buffer, slot) -> addresses.put(buffer, new Address(Space.WORKSPACE, slot.offset())));
    return end;
  }

  private void placeBands(Chain chain) {
    chain.extendLiveRanges();
    chain
        .bandOffsets()
        .forEach(
            (band, offset) -> addresses.put(band, new Address(Space.BAND, program.of(offset))));
    scratch.fit(chain.scratchBytes());
  }

  /** Gives a chain's steps their links' sizes. The first then stands for the work of all. */
  private void join(Chain chain) {
    List<Step> links = steps.subList(chain.first(), chain.last() + 1);
    Size work = links.stream().map(Step::work).reduce(program::add).orElseThrow();
    for (int i = 0; i < links.size(); i++) {
      Step step = links.get(i);
      List<Size> sizes = new ArrayList<>(step.sizes());
      chain.sizes(i).forEach(size -> sizes.add(program.of(size)));
      links.set(
          i,
          new Step(
              i == 0 ? Kind.CHAIN : Kind.KERNEL,
              step.function(),
              step.addresses(),
              sizes,
              step.resultBytes(),
              work,
              chain.last(),
              step.lookups()));
    }
  }

  /** The first of the siblings' steps stands for the work of all, and counts their blocks. */
  private void join(Siblings siblings) {
    List<Step> products = steps.subList(siblings.first(), siblings.last() + 1);
    Step first = products.get(0);
    List<Size> sizes = new ArrayList<>(first.sizes());
    sizes.add(program.of(siblings.blocks()));
    products.set(
        0,
        new Step(
            Kind.SIBLINGS,
            first.function(),
            first.addresses(),
            sizes,
            first.resultBytes(),
            products.stream().map(Step::work).reduce(program::add).orElseThrow(),
            siblings.last(),
            first.lookups()));
  }

  private Step step(Action action) {
    if (action.kind() == Kind.KERNEL) {
      return call(action.node(), action.buffers(), action.branch());
    }
    List<Address> places =
        action.buffers().stream().map(buffer -> address(buffer, value -> value)).toList();
    return new Step(
        action.kind(),
        Optional.empty(),
        places,
        /* sizes= */ List.of(),
        /* resultBytes= */ action.kind() == Kind.SIZES
            ? Size.ONE
            : bytes(action.node(), action.branch()),
        /* work= */ Size.ZERO,
        action.target(),
        /* lookups= */ List.of());
  }

  private Address address(Buffer buffer, UnaryOperator<Tensor> packing) {
    return !addresses.containsKey(buffer) && buffer.node.op() instanceof Op.Constant constant
        ? new Address(Space.WEIGHTS, Size.of(weights.applyAsLong(packing.apply(constant.value()))))
        : addresses.get(buffer);
  }

  private Step call(Node node, List<Buffer> buffers, int branch) {
    Op.Call call = (Op.Call) node.op();
    Kernel kernel = kernels.get(call.function());
    List<Node> parameters = call.function().body().parameters();
    List<Address> places = new ArrayList<>();
    for (Buffer buffer : buffers) {
      int index = places.size();
      boolean isWeight =
          index < parameters.size() && ((Op.Parameter) parameters.get(index).op()).weight();
      places.add(
          address(
              buffer,
              value ->
                  isWeight
                      ? kernel.pack(
                          index, value.reshape(node.operand(index).type()), node.operands())
                      : value));
    }

    Map<String, Dim> bindings = Function.bind(call.sizes());
    requireWithinSymbols(call.function(), bindings, node.source(), branch);
    scratch.fit(kernel.scratchBytes().substitute(bindings));
    List<Size> sizes = call.sizes().stream().map(program::of).toList();
    Size work = program.of(kernel.work(), symbol -> program.of(bindings.get(symbol)));
    return new Step(
        Kind.KERNEL,
        Optional.of(call.function()),
        places,
        sizes,
        program.multiply(bytes(node, branch), needed(node)),
        work,
        /* target= */ 0,
        Reasons.ofLookups(call));
  }

  /** One, or zero for a copy that an attention makes instead. An empty attention makes none. */
  private Size needed(Node call) {
    return filledBy.containsKey(call)
        ? program.of(Dim.ONE.minus(filledBy.get(call).type().count().min(Dim.ONE)))
        : Size.ONE;
  }

  /**
   * Refuses calls whose sizes lie outside the ranges of the function's symbols, since the kernel's
   * index arithmetic was simplified for those ranges.
   */
  private void requireWithinSymbols(
      Function function, Map<String, Dim> bindings, String source, int branch) {
    if (bindings.isEmpty()) {
      return;
    }
    for (Node node : function.body().nodes()) {
      for (Dim dim : node.dims()) {
        for (Atom.Symbol symbol : dim.symbols()) {
          Dim size = bindings.get(symbol.name());
          program.require(
              size,
              Long.MIN_VALUE,
              symbol.max(),
              branch,
              () -> reasons.range(source, size, symbol.max()));
        }
      }
    }
  }

  private void requireNatural(Node node, int branch) {
    node.dims()
        .forEach(
            dim ->
                program.require(
                    dim,
                    0,
                    Long.MAX_VALUE,
                    branch,
                    () -> reasons.range(node.source(), dim, Long.MAX_VALUE)));
  }

  private Size bytes(Node node, int branch) {
    requireNatural(node, branch);
    return program.of(node.type().bytes());
  }
}
