package dev.fleetc.compiler.codegen;

import static dev.fleetc.compiler.ir.tensor.DType.F32;
import static dev.fleetc.compiler.ir.tensor.DType.U8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.fleetc.compiler.execute.NativeModel;
import dev.fleetc.compiler.execute.TestLibraries;
import dev.fleetc.compiler.interpret.Interpreter;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.ScalarFn;
import dev.fleetc.compiler.ir.Signature;
import dev.fleetc.compiler.ir.Window;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.ir.weights.BlockProduct;
import dev.fleetc.compiler.ir.weights.CompactWeights;
import dev.fleetc.compiler.pass.Lifter;
import dev.fleetc.compiler.target.Target;
import dev.fleetc.compiler.target.Targets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Four-bit weights times inputs that are rounded in blocks, against the interpreter. */
class BlockKernelTest {
  private record Case(Signature signature, Tensor input) {}

  private interface Layer {
    Node of(Builder b, Node x, Node weights);
  }

  private final Random random = new Random(1);
  private final List<Case> cases = new ArrayList<>();
  private IntToDoubleFunction zeroPoints = i -> random.nextInt(16);

  private IntToDoubleFunction scales = i -> random.nextDouble();

  static List<Target> targets() {
    return Targets.all();
  }

  @ParameterizedTest
  @MethodSource("targets")
  void agreesWithTheInterpreter(Target target, @TempDir Path folder) {
    IntToDoubleFunction normal = i -> random.nextGaussian();
    IntToDoubleFunction any = i -> random.nextInt(16);
    // The first rows have an infinity, a NaN and a block of zeros.
    IntToDoubleFunction special =
        i ->
            i == 3
                ? Double.NEGATIVE_INFINITY
                : i == 40 ? Double.NaN : i / 12 == 5 ? 0 : random.nextGaussian();
    add("many rows", "n 24", special, "24 11", any, 12, Builder::dot);
    add("one row", "1 96", normal, "96 83", any, 32, Builder::dot);
    add("the largest sums", "1 256", i -> -3, "256 3", i -> 15, 256, Builder::dot);
    add("an odd row", "9 64", normal, "64 27", any, 32, Builder::dot);
    add("batches", "2 7 100", normal, "2 100 5", any, 50, Builder::dot);
    add("padded groups", "1 1 7 20", normal, "6 3 3 10", any, 10, convolution(1, 2, 7));
    add("a window's rows", "1 3 4 8", normal, "4 3 3 8", any, 8, convolution(0, 1, 2));
    add("a few rows", "5 80", normal, "80 16", any, 40, Builder::dot);
    add("long blocks", "6 256", normal, "256 8", any, 128, Builder::dot);
    zeroPoints = i -> 0;
    // So small a sum would be lost if its first value did not come off exactly.
    add(
        "sums of one step",
        "6 32",
        i -> i % 32 == 0 ? 127 : i % 32 == 1 ? 1 : 0,
        "32 8",
        i -> i < 8 ? 0 : 1,
        32,
        Builder::dot);
    zeroPoints = i -> 128;
    add(
        "the greatest zero point of a signed byte",
        "6 256",
        i -> -3,
        "256 3",
        i -> 0,
        256,
        Builder::dot);
    zeroPoints = i -> i == 5 ? 129 : 0;
    add("a greater zero point", "6 64", normal, "64 3", i -> 0, 32, Builder::dot);
    zeroPoints = any;
    scales = i -> 1e33;
    add("huge scales", "6 32", i -> 1e-9 * random.nextGaussian(), "32 3", any, 32, Builder::dot);
    Model lifted = Lifter.lift(new Model(cases.stream().map(Case::signature).toList()));

    assertThat(Lifter.calls(lifted))
        .extracting(call -> Kernels.of(((Op.Call) call.op()).function(), target).path())
        .isEqualTo(Collections.nCopies(cases.size(), "blocks"));
    try (NativeModel library = TestLibraries.open(TestLibraries.backend(target), lifted, folder)) {
      for (int i = 0; i < cases.size(); i++) {
        Case c = cases.get(i);
        Tensor expected = Interpreter.run(c.signature().graph(), List.of(c.input())).get(0);
        for (int threads : new int[] {1, 3}) {
          assertClose(c, library.run(i, List.of(c.input()), threads).get(0), expected);
        }
      }
    }
  }

  private static Layer convolution(int padding, int groups, int width) {
    List<Window> windows = Collections.nCopies(2, new Window(3, 1, 1, Dim.of(padding)));
    return (b, x, w) -> b.convolution(x, w, windows, groups, List.of(Dim.ONE, Dim.of(width)));
  }

  private void add(
      String name,
      String inputSizes,
      IntToDoubleFunction inputs,
      String weightSizes,
      IntToDoubleFunction weights,
      int block,
      Layer layer) {
    Builder b = new Builder();
    Node x = b.parameter(new Type(F32, dims(inputSizes)));
    Type type = new Type(U8, dims(weightSizes));
    Node like = layer.of(b, x, b.broadcast(b.scalar(F32, 0), type.dims()));
    Node nibbles =
        CompactWeights.nibbles(b, like, Tensor.ofDoubles(type, weights), block, scales, zeroPoints);
    Node sums = layer.of(b, BlockProduct.round(b, x, block), nibbles);
    Node bias = b.constant(Tensor.ofDoubles(new Type(F32, List.of(sums.dim(-1))), i -> i));
    Graph graph = b.build(List.of(b.map(ScalarFn.ADD, sums, bias))).withoutDeadCode();
    Type bound = x.type().mapDims(size -> size.isConstant() ? size : Dim.of(403));
    cases.add(
        new Case(
            new Signature(name, List.of("x"), List.of("y"), graph),
            Tensor.ofDoubles(bound, inputs)));
  }

  private static List<Dim> dims(String sizes) {
    return Stream.of(sizes.split(" ", -1))
        .map(size -> size.equals("n") ? Dim.symbol(size) : Dim.of(Long.parseLong(size)))
        .toList();
  }

  /** One input that is rounded the other way would be far past this tolerance. */
  private static void assertClose(Case c, Tensor actual, Tensor expected) {
    assertThat(actual.type()).isEqualTo(expected.type());
    double largest =
        IntStream.range(0, expected.count())
            .mapToDouble(i -> Math.abs(expected.getDouble(i)))
            .filter(Double::isFinite)
            .max()
            .orElseThrow();
    assertThat(IntStream.range(0, expected.count()))
        .as(c.signature().name())
        .allMatch(
            i ->
                Double.isNaN(expected.getDouble(i))
                    ? Double.isNaN(actual.getDouble(i))
                    : Math.abs(actual.getDouble(i) - expected.getDouble(i)) <= 1e-6 * largest);
  }
}
