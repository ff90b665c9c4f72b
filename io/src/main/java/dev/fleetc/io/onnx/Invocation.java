package dev.fleetc.io.onnx;

import static dev.fleetc.compiler.ErrorCode.INVALID_MODEL;
import static dev.fleetc.compiler.ErrorCode.UNSUPPORTED;

import com.google.errorprone.annotations.FormatMethod;
import dev.fleetc.compiler.ModelException;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Dim;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Tensor;
import dev.fleetc.io.blocks.KnownValues;
import dev.fleetc.io.blocks.Ratio;
import dev.fleetc.io.blocks.Shapes;
import dev.fleetc.io.onnx.proto.AttributeProto;
import dev.fleetc.io.onnx.proto.NodeProto;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;

/**
 * One node as its translation sees it. It notes which inputs and attributes were asked for, and
 * refuses the node if any other is there: nothing is ignored by accident.
 */
final class Invocation {
  /** The kinds of attribute that are read, by their published numbers. */
  private enum Kind {
    FLOAT(1),
    INT(2),
    STRING(3),
    TENSOR(4),
    FLOATS(6),
    INTS(7),
    STRINGS(8);

    final int code;

    Kind(int code) {
      this.code = code;
    }
  }

  private final Builder b;
  private final KnownValues known;
  private final StoredTensors stored;
  private final int opset;
  private final NodeProto proto;
  private final List<Optional<Node>> operands;
  private final Set<String> usedTensors;
  private final Set<String> askedAttributes = new HashSet<>();
  private final Set<Integer> askedInputs = new HashSet<>();

  Invocation(
      Builder b,
      KnownValues known,
      StoredTensors stored,
      int opset,
      NodeProto proto,
      List<Optional<Node>> operands,
      Set<String> usedTensors) {
    this.b = b;
    this.known = known;
    this.stored = stored;
    this.opset = opset;
    this.proto = proto;
    this.operands = operands;
    this.usedTensors = usedTensors;
  }

  List<Node> translate() {
    List<Node> results = Operations.get(proto.getOpType()).apply(b, this);
    for (AttributeProto attribute : proto.getAttributeList()) {
      if (!askedAttributes.contains(attribute.getName())) {
        throw unsupported(
            "attribute '%s' is not supported in opset %d", attribute.getName(), opset);
      }
    }
    for (int i = 0; i < operands.size(); i++) {
      require(operands.get(i).isEmpty() || askedInputs.contains(i), "input %d is one too many", i);
    }
    for (int i = results.size(); i < outputCount(); i++) {
      if (uses(i)) {
        throw unsupported("output %d is not supported", i);
      }
    }
    return results;
  }

  KnownValues known() {
    return known;
  }

  /** Whether the file's opset is this one or a later one. */
  boolean since(int version) {
    return opset >= version;
  }

  int outputCount() {
    return proto.getOutputCount();
  }

  /** Whether anything needs this output. */
  boolean uses(int output) {
    return output < outputCount()
        && !proto.getOutput(output).isEmpty()
        && usedTensors.contains(proto.getOutput(output));
  }

  Optional<Node> optional(int index) {
    askedInputs.add(index);
    return index < operands.size() ? operands.get(index) : Optional.empty();
  }

  Node input(int index) {
    return optional(index).orElseThrow(() -> invalid("input %d is missing", index));
  }

  /** An input whose rank must lie between two numbers. */
  Node input(int index, int leastRank, int mostRank) {
    Node x = input(index);
    require(
        x.rank() >= leastRank && x.rank() <= mostRank,
        "input %d, %s, has too %s axes",
        index,
        x.type(),
        x.rank() < leastRank ? "few" : "many");
    return x;
  }

  /** All inputs, of which there must be at least one. */
  List<Node> inputs() {
    return IntStream.range(0, Math.max(1, operands.size())).mapToObj(this::input).toList();
  }

  /** An optional input of one element, as a scalar. */
  Optional<Node> scalar(int index) {
    return optional(index).map(x -> b.reshape(x, List.of()));
  }

  /** The elements of an input that decides a shape. */
  List<Ratio> numbers(int index) {
    return known
        .numbers(input(index))
        .orElseThrow(
            () ->
                unsupported(
                    "input %d decides a shape, but does not follow exactly from constants and the"
                        + " sizes of the model's inputs",
                    index));
  }

  List<Dim> sizes(int index) {
    require(input(index).dtype().isInteger(), "input %d must hold integers", index);
    return numbers(index).stream().map(Ratio::numerator).toList();
  }

  /** Sizes that were an attribute until an opset made them an input. */
  Optional<List<Dim>> sizes(String attribute, int version, int index) {
    return since(version)
        ? optional(index).map(x -> sizes(index))
        : integers(attribute).map(values -> values.stream().map(Dim::of).toList());
  }

  /** The same, for numbers that cannot vary between calls. */
  Optional<List<Long>> constants(String attribute, int version, int index) {
    Optional<List<Dim>> sizes = sizes(attribute, version, index);
    if (sizes.isPresent() && !sizes.get().stream().allMatch(Dim::isConstant)) {
      throw unsupported("'%s' must be constant, but is %s", attribute, sizes.get());
    }
    return sizes.map(values -> values.stream().map(Dim::value).toList());
  }

  Optional<Long> integer(String name) {
    return attribute(name, Kind.INT).map(AttributeProto::getI);
  }

  long integer(String name, long fallback) {
    return integer(name).orElse(fallback);
  }

  boolean flag(String name, boolean fallback) {
    return integer(name).map(value -> value != 0).orElse(fallback);
  }

  /** The attribute "axis", counted from the front. */
  int axis(long fallback, int rank) {
    return Shapes.axis(integer("axis", fallback), rank);
  }

  /** A count that must be there, and be positive. */
  int count(String name) {
    return positive(name, required(name, integer(name)));
  }

  Optional<List<Long>> integers(String name) {
    return attribute(name, Kind.INTS).map(AttributeProto::getIntsList);
  }

  Optional<Float> real(String name) {
    return attribute(name, Kind.FLOAT).map(AttributeProto::getF);
  }

  double real(String name, double fallback) {
    return real(name).orElse((float) fallback);
  }

  Optional<List<Float>> reals(String name) {
    return attribute(name, Kind.FLOATS).map(AttributeProto::getFloatsList);
  }

  Optional<Tensor> tensor(String name) {
    return attribute(name, Kind.TENSOR).map(attribute -> stored.read(attribute.getT()));
  }

  Optional<String> text(String name) {
    return attribute(name, Kind.STRING).map(AttributeProto::getS).filter(s -> !s.isEmpty());
  }

  Optional<List<String>> texts(String name) {
    return attribute(name, Kind.STRINGS).map(AttributeProto::getStringsList);
  }

  /** The constant whose name the attribute gives, in any letter case. */
  <E extends Enum<E>> E choice(String name, E fallback) {
    Optional<String> text = text(name);
    return text.isEmpty()
        ? fallback
        : Arrays.stream(fallback.getDeclaringClass().getEnumConstants())
            .filter(constant -> constant.name().equalsIgnoreCase(text.get()))
            .findFirst()
            .orElseThrow(() -> unsupported("%s '%s' is not supported", name, text.get()));
  }

  /** Accepts attributes that cannot change the result. */
  void disregard(String... names) {
    askedAttributes.addAll(List.of(names));
  }

  static <T> T required(String name, Optional<T> value) {
    return value.orElseThrow(() -> invalid("'%s' is missing", name));
  }

  /** The list, which must have this length. */
  static <T> List<T> counted(String name, List<T> values, int length) {
    require(values.size() == length, "'%s' has %d values, not %d", name, values.size(), length);
    return values;
  }

  static int positive(String name, long value) {
    require(value > 0 && value <= Integer.MAX_VALUE, "'%s' cannot be %d", name, value);
    return (int) value;
  }

  @FormatMethod
  static void require(boolean condition, String format, Object... arguments) {
    if (!condition) {
      throw invalid(format, arguments);
    }
  }

  @FormatMethod
  static ModelException invalid(String format, Object... arguments) {
    return ModelException.of(INVALID_MODEL, format, arguments);
  }

  @FormatMethod
  static ModelException unsupported(String format, Object... arguments) {
    return ModelException.of(UNSUPPORTED, format, arguments);
  }

  private Optional<AttributeProto> attribute(String name, Kind kind) {
    askedAttributes.add(name);
    List<AttributeProto> found =
        proto.getAttributeList().stream().filter(a -> a.getName().equals(name)).toList();
    require(found.size() <= 1, "attribute '%s' is given twice", name);
    require(
        found.stream().allMatch(attribute -> attribute.getType() == kind.code),
        "attribute '%s' must be of type %s",
        name,
        kind);
    return found.stream().findFirst();
  }
}
