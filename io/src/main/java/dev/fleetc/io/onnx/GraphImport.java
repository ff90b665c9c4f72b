package dev.fleetc.io.onnx;

import static dev.fleetc.compiler.ErrorCode.INVALID_MODEL;
import static dev.fleetc.compiler.ErrorCode.INVALID_SETTINGS;
import static dev.fleetc.compiler.ErrorCode.UNSUPPORTED;
import static dev.fleetc.compiler.ir.DType.F32;

import com.google.common.collect.Iterables;
import com.google.common.collect.Maps;
import dev.fleetc.compiler.ModelException;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.DType;
import dev.fleetc.compiler.ir.Dim;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Signature;
import dev.fleetc.compiler.ir.Type;
import dev.fleetc.compiler.ir.Verifier;
import dev.fleetc.io.blocks.KnownValues;
import dev.fleetc.io.importer.Inspection;
import dev.fleetc.io.importer.Limits;
import dev.fleetc.io.importer.Overrides;
import dev.fleetc.io.importer.Problem;
import dev.fleetc.io.importer.Problems;
import dev.fleetc.io.onnx.proto.GraphProto;
import dev.fleetc.io.onnx.proto.NodeProto;
import dev.fleetc.io.onnx.proto.TensorProto;
import dev.fleetc.io.onnx.proto.ValueInfoProto;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;

/** One pass over a file's graph. It goes on past a failure, with every node that it still can. */
final class GraphImport {
  private final OnnxFile file;
  private final Overrides overrides;
  private final StoredTensors stored;
  private final Topology topology;
  private final Inputs inputs;
  private final Problems problems = new Problems();
  private final Builder b = new Builder();
  private final KnownValues known = new KnownValues(b);
  private final Map<String, TensorProto> initializers = new HashMap<>();
  private final List<String> inputNames = new ArrayList<>();
  private final List<String> outputNames;

  /** A tensor is empty here where a problem, already recorded, kept it from being built. */
  private final Map<String, Optional<Node>> values = new HashMap<>();

  GraphImport(OnnxFile file, Overrides overrides, StoredTensors stored) {
    this.file = file;
    this.overrides = overrides;
    this.stored = stored;
    GraphProto graph = file.graph();
    topology = new Topology(graph);
    inputs = new Inputs(graph, overrides.inputs());
    graph.getInitializerList().forEach(tensor -> initializers.put(tensor.getName(), tensor));
    List<String> wanted =
        overrides.outputs().isEmpty() ? names(graph.getOutputList()) : overrides.outputs();
    outputNames = wanted.stream().distinct().toList();

    List<NodeProto> nodes = topology.order(outputNames, overrides.inputs().keySet());
    Set<String> used = new HashSet<>(outputNames);
    nodes.stream().flatMap(Topology::reads).forEach(used::add);
    checkSettings(used);
    boolean readable = Survey.report(file, nodes, used, problems);
    addParameters(used);
    if (readable) {
      nodes.forEach(node -> translate(node, used));
      outputNames.forEach(name -> value(name, "the graph's outputs"));
    }
  }

  /** The model, if nothing was wrong. Ask before {@link #problems}: its last checks add to them. */
  Optional<Model> model() {
    if (outputNames.isEmpty()) {
      problems.add("", ModelException.of(INVALID_MODEL, "the graph has no outputs"));
    }
    return problems.list().isEmpty() ? problems.attempt("", this::build) : Optional.empty();
  }

  List<Problem> problems() {
    return problems.list();
  }

  Inspection.Entry signature() {
    return new Inspection.Entry(OnnxImporter.SIGNATURE, ports(inputNames), ports(outputNames));
  }

  private Model build() {
    Graph graph = b.build(outputNames.stream().map(n -> values.get(n).orElseThrow()).toList());
    Model model =
        new Model(List.of(new Signature(OnnxImporter.SIGNATURE, inputNames, outputNames, graph)));
    Verifier.verify(model);
    return model;
  }

  private void checkSettings(Set<String> used) {
    List<String> own = names(file.graph().getInputList());
    for (String name : Iterables.concat(overrides.inputs().keySet(), overrides.outputs())) {
      if (!own.contains(name) && !topology.isComputed(name) && !initializers.containsKey(name)) {
        values.put(name, Optional.empty());
        problems.add(
            "`" + (overrides.inputs().containsKey(name) ? "inputs" : "outputs") + "`",
            ModelException.of(INVALID_SETTINGS, "the model has no tensor '%s'", name));
      } else if (!own.contains(name) && !used.contains(name)) {
        problems.add(
            "`inputs`", ModelException.of(INVALID_SETTINGS, "no output depends on '%s'", name));
      }
    }
  }

  /** The model's own inputs come first. Where settings cut the graph, unused ones are dropped. */
  private void addParameters(Set<String> used) {
    List<String> own = names(file.graph().getInputList());
    List<String> cuts =
        overrides.inputs().keySet().stream()
            .filter(name -> !own.contains(name) && !values.containsKey(name))
            .toList();
    boolean whole = cuts.isEmpty() && overrides.outputs().isEmpty();
    for (String name : own) {
      boolean open = !initializers.containsKey(name) || overrides.inputs().containsKey(name);
      if (open && (whole || used.contains(name))) {
        addParameter(name, () -> inputs.type(name));
      }
    }
    Map<String, Optional<Node>> uncut = cuts.isEmpty() ? Map.of() : withoutCuts(cuts).values;
    for (String name : cuts) {
      Optional<DType> inferred = uncut.getOrDefault(name, Optional.empty()).map(Node::dtype);
      int declared = inputs.elementType(name);
      addParameter(
          name,
          () ->
              new Type(
                  inferred.orElseGet(() -> declared == 0 ? F32 : ElementTypes.of(declared)),
                  overrides.inputs().get(name)));
    }
  }

  /** The part of the graph that is cut off, which knows the element types at the cuts. */
  private GraphImport withoutCuts(List<String> cuts) {
    Map<String, List<Dim>> own = Maps.filterKeys(overrides.inputs(), name -> !cuts.contains(name));
    return new GraphImport(file, new Overrides(own, cuts), stored);
  }

  private void addParameter(String name, Supplier<Type> type) {
    b.source(name);
    inputNames.add(name);
    values.put(
        name, problems.attempt("input '" + name + "'", () -> limited(b.parameter(type.get()))));
  }

  private void translate(NodeProto proto, Set<String> used) {
    String place = OnnxFile.place(proto);
    List<Optional<Node>> operands = new ArrayList<>();
    boolean complete = true;
    for (String name : proto.getInputList()) {
      operands.add(name.isEmpty() ? Optional.empty() : value(name, place));
      complete &= name.isEmpty() || Iterables.getLast(operands).isPresent();
    }
    Optional<List<Node>> results = Optional.empty();
    if (complete && Survey.accepts(proto)) {
      b.source(OnnxFile.name(proto));
      Invocation call = new Invocation(b, known, stored, (int) file.opset(), proto, operands, used);
      results =
          problems.attempt(
              place + " (" + proto.getOpType() + ")",
              () -> call.translate().stream().map(GraphImport::limited).toList());
    }
    for (int i = 0; i < proto.getOutputCount(); i++) {
      int index = i;
      values.putIfAbsent(
          proto.getOutput(i), results.filter(all -> index < all.size()).map(all -> all.get(index)));
    }
  }

  /** Stored tensors are read when they are first used. */
  private Optional<Node> value(String name, String user) {
    if (!values.containsKey(name) && initializers.containsKey(name)) {
      b.source(name);
      values.put(
          name,
          problems.attempt(
              "tensor '" + name + "'", () -> b.constant(stored.read(initializers.get(name)))));
    } else if (!values.containsKey(name)) {
      boolean sparse =
          file.graph().getSparseInitializerList().stream()
              .anyMatch(tensor -> tensor.getValues().getName().equals(name));
      problems.add(
          user,
          sparse
              ? ModelException.of(UNSUPPORTED, "sparse tensors are not supported")
              : ModelException.of(INVALID_MODEL, "nothing defines the tensor '%s'", name));
      values.put(name, Optional.empty());
    }
    return values.get(name);
  }

  private List<Inspection.Port> ports(List<String> names) {
    return names.stream()
        .map(
            name ->
                new Inspection.Port(
                    name,
                    values
                        .getOrDefault(name, Optional.empty())
                        .map(node -> node.type().toString())
                        .orElseGet(() -> inputs.describe(name))))
        .toList();
  }

  private static Node limited(Node node) {
    Limits.check(node.type());
    return node;
  }

  private static List<String> names(List<ValueInfoProto> values) {
    return values.stream().map(ValueInfoProto::getName).toList();
  }
}
