package dev.fleetc.compiler.quantize;

import static dev.fleetc.compiler.ir.DType.F32;

import dev.fleetc.compiler.interpret.Interpreter;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Dim;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.ScalarFn;
import dev.fleetc.compiler.ir.Signature;
import dev.fleetc.compiler.ir.Tensor;
import dev.fleetc.compiler.ir.Type;
import dev.fleetc.compiler.ir.Verifier;
import dev.fleetc.compiler.ir.Window;
import dev.fleetc.compiler.random.Dice;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;

/** Builds small networks with seeded weights, and takes them through calibration and the gate. */
final class Net {
  static final Engine INTERPRETER =
      model -> {
        Verifier.verify(model);
        Map<String, Tensor> state = new HashMap<>();
        return inputs -> Interpreter.run(model.main().graph(), inputs, state);
      };

  final Builder b = new Builder();
  private final Dice dice;

  Net(long seed) {
    dice = new Dice(seed);
  }

  Node input(long... shape) {
    return b.parameter(Type.of(F32, shape));
  }

  Node random(double deviation, long... shape) {
    return b.constant(dice.gaussian(Type.of(F32, shape), deviation));
  }

  Node dense(String name, Node x, int columns) {
    long depth = x.dim(-1).value();
    b.source(name);
    return biased(b.dot(x, random(1 / Math.sqrt((double) depth), depth, columns)));
  }

  /** Three by three, keeping the image's size. */
  Node conv(String name, Node x, int channels, int groups) {
    long inputs = x.dim(-1).value() / groups;
    b.source(name);
    return biased(
        conv(x, random(0.4 / Math.sqrt((double) inputs), channels, 3, 3, inputs), groups));
  }

  Node conv(Node x, Node filter, int groups) {
    Window window = new Window(3, 1, 1, Dim.ONE);
    return b.convolution(x, filter, List.of(window, window), groups, x.dims().subList(1, 3));
  }

  Node relu(Node x) {
    return b.map(ScalarFn.AT_LEAST, x, 0);
  }

  Model model(Node... results) {
    var graph = b.build(List.of(results)).withoutDeadCode();
    return new Model(
        List.of(
            new Signature(
                "main", names("x", graph.parameters().size()), names("y", results.length), graph)));
  }

  static Samples samples(int count, IntFunction<List<Tensor>> inputs) {
    return visitor -> {
      for (int i = 0; i < count; i++) {
        visitor.accept(new Samples.Sample("sample " + i, inputs.apply(i)));
      }
    };
  }

  /** Normally distributed inputs, of which sample {@code i} is the same for any count. */
  static Samples gaussian(Model model, int count) {
    List<Node> parameters = model.main().graph().parameters();
    return samples(
        count, i -> parameters.stream().map(p -> new Dice(-1 - i).gaussian(p.type(), 1)).toList());
  }

  static Ranges ranges(Model model, Samples samples, Engine engine) throws IOException {
    try (Engine.Session probe = engine.load(Calibration.probe(model))) {
      return Calibration.measure(probe, samples);
    }
  }

  static Gate.Result gate(Model model, Samples samples, double minSqnrDb) throws IOException {
    return Gate.run(model, ranges(model, samples, INTERPRETER), samples, INTERPRETER, minSqnrDb);
  }

  static Gate.Result gate(Model model) throws IOException {
    return gate(model, gaussian(model, 6), Gate.DEFAULT_MIN_SQNR_DB);
  }

  static List<String> leftInFloat(Gate.Result result) {
    return result.report().contractions().stream()
        .filter(row -> row.method().equals("float"))
        .map(Report.Contraction::source)
        .toList();
  }

  private Node biased(Node sums) {
    return b.map(ScalarFn.ADD, sums, random(0.1, sums.dim(-1).value()));
  }

  private static List<String> names(String prefix, int count) {
    return Builder.axes(count).stream().map(i -> prefix + i).toList();
  }
}
