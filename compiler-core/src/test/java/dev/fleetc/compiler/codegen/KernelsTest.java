package dev.fleetc.compiler.codegen;

import static dev.fleetc.compiler.ir.tensor.DType.F32;
import static dev.fleetc.compiler.ir.tensor.DType.I32;
import static dev.fleetc.compiler.ir.tensor.DType.I8;
import static dev.fleetc.compiler.ir.tensor.DType.U8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Lists;
import dev.fleetc.compiler.execute.NativeModel;
import dev.fleetc.compiler.execute.PortableKernel;
import dev.fleetc.compiler.execute.TestLibraries;
import dev.fleetc.compiler.interpret.Interpreter;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.CompositeKind;
import dev.fleetc.compiler.ir.Graph;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.ScalarFn;
import dev.fleetc.compiler.ir.Signature;
import dev.fleetc.compiler.ir.Window;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.ir.weights.CompactWeights;
import dev.fleetc.compiler.ir.weights.ZeroPoints;
import dev.fleetc.compiler.link.Backend;
import dev.fleetc.compiler.pass.Lifter;
import dev.fleetc.compiler.target.Target;
import dev.fleetc.compiler.target.Targets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.function.UnaryOperator;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** The edges of each tuned path, which random graphs are too small to reach. */
class KernelsTest {
  private static final Map<String, Dim> SIZES =
      Map.of("n", Dim.of(2), "h", Dim.of(11), "w", Dim.of(21), "s", Dim.of(77));

  private record Case(String name, String path, Graph graph) {}

  private final Random random = new Random(1);
  private final List<Case> cases = new ArrayList<>();

  /** By case. Each target gets the same weights and inputs, and interpreting them is slow. */
  private static final Map<Integer, Tensor> EXPECTED = new ConcurrentHashMap<>();

  static List<Target> targets() {
    return Targets.all();
  }

  @ParameterizedTest
  @MethodSource("targets")
  void tunedPathsAgreeWithTheInterpreter(Target target, @TempDir Path folder) {
    Backend backend = TestLibraries.backend(target);
    check(target, lifted -> List.of(TestLibraries.open(backend, lifted, folder)));
  }

  @Test
  void riscVectorsMayBeOfAnyLength(@TempDir Path folder) {
    Backend backend = TestLibraries.backend(Targets.RISCV64_V);
    check(
        Targets.RISCV64_V,
        lifted ->
            Stream.of(256, 512)
                .map(
                    bits ->
                        TestLibraries.emulate(
                            backend, lifted, folder, "rv64,v=true,vext_spec=v1.0,vlen=" + bits))
                .toList());
  }

  /** Keeps the stand-in for AVX-512 working on the processors that do not need it. */
  @Test
  void soDoesThePortableFormOfAvx512(@TempDir Path folder) {
    Backend backend = PortableKernel.backend(Targets.X86_64_V4_VNNI);
    check(Targets.X86_64_V4_VNNI, lifted -> List.of(TestLibraries.open(backend, lifted, folder)));
  }

  private void check(Target target, Function<Model, List<NativeModel>> open) {
    String first = target.vectors().integerMultiplyAdd().saturates() ? "triples" : "tiled";
    for (DType type : List.of(F32, U8)) {
      convolution("slabs of taps", "tiled", type, "1 7 9 1024", 70, 1, window(3, 2, 1, 1));
      convolution("one column", "tiled", type, "n h 9 41", 1, 1, window(3, 2, 1, 1));
      convolution("three columns", "tiled", type, "1 9 w 7", 3, 1, window(5, 1, 1, 0));
      convolution("a vector and a half", "tiled", type, "1 3 7 150", 24, 1, window(1, 1, 1, 0));
      convolution("slabs of few columns", "tiled", type, "1 3 4 32768", 3, 1, window(1, 1, 1, 0));
      convolution("slabs of one run", "tiled", type, "1 3 5 8192", 64, 1, window(1, 1, 1, 0));
      convolution("several blocks", "tiled", type, "n 23 w 18", 37, 1, window(3, 2, 1, 1));
      convolution(
          "rows of the window as runs",
          "tiled",
          type,
          "n h 20 3",
          type == F32 ? 7 : 16,
          1,
          window(5, 2, 1, 0));
      convolution("groups", "tiled", type, "n h w 12", 27, 3, window(3, 1, 2, 2));
      convolution("fixed lines", "depthwise", type, "1 5 37 26", 26, 26, window(3, 1, 1, 1));
      convolution("strided lines", "depthwise", type, "n h w 17", 17, 17, window(5, 2, 1, 2));
      convolution("wide padding", "depthwise", type, "1 3 90 4", 4, 4, window(3, 1, 40, 40));
      convolution("patches at the sides", "tiled", type, "n 3 n 5", 9, 1, window(5, 1, 1, 2));
      convolution("an odd number of steps", "tiled", type, "1 1 7 47", 21, 1, window(3, 1, 1, 1));
    }
    convolution("one channel", first, U8, "n h w 1", 24, 1, window(3, 1, 1, 0));
    convolution("chunks of a line", first, U8, "1 3 261 3", 19, 1, window(3, 2, 1, 0));
    convolution("a cropped image", first, U8, "n 10 25 3", 5, 1, window(5, 2, 1, -1));
    convolution("a short last step of a pair", "tiled", U8, "1 3 5 21", 19, 1, window(1, 1, 1, 0));
    convolution("pairs of lines", "depthwise", F32, "n h w 6", 6, 6, window(3, 1, 1, 2));
    convolution("slices of channels", "depthwise", U8, "1 7 35 171", 171, 171, window(3, 1, 1, 1));
    convolution("seven lines", "depthwise", U8, "1 5 6 9", 9, 9, window(7, 1, 1, 3));
    convolution("four lines", "depthwise", U8, "1 6 6 9", 9, 9, window(4, 1, 1, 2));
    convolution("strided slices", "depthwise", U8, "1 9 w 235", 235, 235, window(3, 2, 1, 1));
    convolution("groups of lines", "depthwise", U8, "1 7 43 200", 200, 200, window(5, 1, 1, 2));
    convolution("a dilated stack", "depthwise", U8, "n 6 n 3", 3, 3, window(3, 1, 2, 2));
    String exact = target.vectors().integerMultiplyAdd().instructions() > 1 ? "winograd" : "tiled";
    convolution("odd sizes", exact, U8, "n h w 38", 45, 1, window(3, 1, 1, 1));
    convolution("large patches", exact, U8, "1 w 27 38", 45, 1, window(3, 1, 1, 1));
    add("the greatest transformed sums", exact, b -> transformedExtremes(b, 10, 64));
    add("the greatest sums of large patches", exact, b -> transformedExtremes(b, 20, 114));
    add("the greatest sums of two slabs", exact, b -> transformedExtremes(b, 12, 228));
    convolution(
        "weights that each block transforms", exact, U8, "1 12 15 230", 35, 1, window(3, 1, 1, 1));
    convolution("dilated groups", exact, U8, "1 15 23 72", 34, 2, window(3, 1, 2, 2));
    convolution("segments", exact, U8, "1 12 w 22", 19, 1, window(5, 1, 1, 2), window(8, 1, 1, 3));
    convolution(
        "a strided depth",
        exact,
        U8,
        "1 3 8 12 20",
        24,
        1,
        window(3, 2, 1, 1),
        window(3, 1, 1, 1),
        window(3, 1, 1, 0));
    for (DType type : List.of(F32, U8)) {
      convolution("a long line", "depthwise", type, "n s 70", 70, 70, window(43, 1, 1, 21));
      convolution(
          "a padded line",
          "depthwise",
          type,
          "1 3 90 9",
          9,
          9,
          window(1, 2, 1, 1),
          window(10, 2, 3, 4));
      convolution("an odd multiplier", "depthwise", type, "1 4 w 7", 21, 7, window(3, 1, 1, 1));
      String threes = target.vectors().lanes() >= 6 ? "grouped" : "tiled";
      convolution("groups of three", threes, type, "n 3 w 21", 21, 7, window(3, 1, 1, 1));
    }
    Stream.of(DType.values())
        .filter(DType::isInteger)
        .forEach(type -> add("saturation to " + type, "loops", b -> saturated(b, type)));
    add("a computed depthwise filter", "depthwise", KernelsTest::correlation);
    add("a product with a transpose", "tiled", b -> gram(b, "n w 37", Dim.symbol("w")));
    add("a product of dynamic depth", "tiled", b -> gram(b, "1 70 s", Dim.of(70)));
    add("a computed column", "tiled", b -> gram(b, "n w 109", Dim.ONE));
    add(
        "totals down long lines",
        "scan",
        b -> b.scan(ScalarFn.ADD, b.parameter(new Type(F32, dims("h 300"))), 0));
    add("pooling with a stride and a last partial vector", "loops", KernelsTest::planarPool);
    for (DType type : List.of(U8, I8)) {
      add("requantization to " + type, "tiled", b -> requantized(b, type, type == U8 ? 1 : 3));
    }
    add("requantized channels", "depthwise", b -> requantized(b, U8, 75));
    add("a logistic before requantization", "tiled", this::gated);
    add(
        "long functions after a product",
        "tiled",
        b -> longFunctions(b, b.dot(b.parameter(new Type(F32, dims("s 5"))), floats(b, 5, 43))));
    add(
        "a GELU after a product",
        "tiled",
        b -> gelu(b, b.dot(b.parameter(new Type(F32, dims("s 5"))), floats(b, 5, 43))));
    for (String sizes : List.of("3 111", "s 64")) {
      add(
          "long functions of " + sizes,
          "loops",
          b -> longFunctions(b, b.parameter(new Type(F32, dims(sizes)))));
    }
    convolution("whole patches", "winograd", F32, "1 8 12 64", 64, 1, window(3, 1, 1, 1));
    convolution("partial patches", "winograd", F32, "n h w 35", 67, 1, window(3, 1, 1, 0));
    convolution("patches of two", "winograd", F32, "1 13 11 48", 48, 1, window(5, 1, 1, 2));
    filter("one long axis", "n s 64", window(5, 1, 1, 4));
    filter("a window of two", "1 h 18 48", window(2, 1, 1, 1), window(3, 1, 1, 1));
    filter("beside a strided axis", "1 h 18 48", window(3, 2, 2, 1), window(7, 1, 1, 3));
    filter("three axes", "1 3 4 8 48", window(3, 1, 1, 1), window(3, 1, 1, 1), window(3, 1, 1, 1));
    filter("a dilated window", "n 23 w 48", window(3, 1, 2, 2), window(3, 1, 3, 1));
    convolution("long narrow lines", "winograd", F32, "1 7 101 8", 8, 1, window(5, 1, 1, 2));
    convolution("dilated narrow lines", "winograd", F32, "n 12 w 24", 8, 1, window(3, 1, 2, 3));
    filter("lines of many panels", "1 h 40 9", window(3, 1, 1, 1), window(5, 3, 1, 2));
    add("infinities in narrow lines", "winograd", b -> withInfinities(b, 19, 8, 1));
    convolution("a first layer", "direct", F32, "1 9 71 3", 24, 1, window(5, 2, 1, 2));
    convolution("a narrow first layer", "direct", F32, "n h w 1", 8, 1, window(3, 1, 1, 2));
    add("a planar image and a widened shortcut", "direct", this::planar);
    add("columns side by side", "loops", KernelsTest::columns);
    add("reductions of narrow images", "loops", this::narrowImages);
    add("infinities", "winograd", b -> withInfinities(b, 48, 51, 1));
    add("infinities in wide groups", "winograd", b -> withInfinities(b, 70, 74, 2));
    add(
        "infinities in groups",
        target.vectors().lanes() > 2 ? "grouped" : "tiled",
        b -> withInfinities(b, 22, 22, 11));
    convolution(
        "groups of four",
        target.vectors().lanes() > 4 ? "grouped" : "tiled",
        F32,
        "n h w 20",
        20,
        5,
        window(3, 2, 2, 2));
    IntFunction<String> grouped =
        columns -> target.vectors().lanes() > columns ? "grouped" : "tiled";
    convolution("groups of four", grouped.apply(4), U8, "n h w 28", 28, 7, window(3, 1, 1, 1));
    convolution("halving groups", grouped.apply(2), U8, "1 3 13 36", 18, 9, window(3, 2, 1, 0));
    convolution("a depth multiplier", "depthwise", U8, "1 4 11 11", 22, 11, window(3, 1, 1, 1));
    convolution("a depth multiplier", grouped.apply(2), F32, "n h w 9", 18, 9, window(3, 1, 2, 1));
    add("doubles", "doubles", b -> doubles(b, "n s w", x -> floats(b, 21, 37)));
    add(
        "few rows of doubles",
        "doubles",
        b -> doubles(b, "3 n w", x -> b.transpose(x, List.of(0, 2, 1))));
    add(
        "batches of doubles",
        "doubles",
        b -> doubles(b, "2 s 5", x -> b.transpose(x, List.of(0, 2, 1))));
    add("few rows by a computed matrix", "streamed", b -> byComputed(b, "n 3 h", 531));
    add("many rows by a computed matrix", "streamed", b -> byComputed(b, "n h 6", 259));
    add("a concatenation in slabs", "loops", this::framed);
    add("a dynamic transpose", "loops", b -> transposed(b, F32, "n s w"));
    add("a fixed transpose", "loops", b -> transposed(b, F32, "2 35 49"));
    add("a transpose of bytes", "loops", b -> transposed(b, U8, "1 s 70"));
    add("a transpose of longs", "loops", b -> transposed(b, DType.I64, "1 19 w"));
    add("attention", "attention", b -> attention(b, x -> x));
    add("attention with changed weights", "tiled", b -> attention(b, x -> b.map(ScalarFn.NEG, x)));
    add("long rows", "softmax", b -> softmax(b, "n 3 s"));
    add("one row", "softmax", b -> softmax(b, "1 35"));
    add("logarithms of rows", "softmax", b -> logSoftmax(b, "n 3 s"));
    add("logarithms of rows that go one by one", "softmax", b -> logSoftmax(b, "n 8195"));
    add("wide doubles", "doubles", b -> doubles(b, "h 5", x -> floats(b, 5, 131)));
    add("bytes at their extremes", "tiled", this::extremes);
    add("a few weights at their extremes", "tiled", this::fewExtremes);
    computedBytes("keys", "n s 3 22", b -> x -> byteProduct(b, x, "0 2 1 3", "0 2 3 1", 201));
    computedBytes("values", "n 2 s s", b -> x -> byteProduct(b, x, "0 1 2 3", "0 1 2 3", 3));
    computedBytes("dynamic keys", "h w", b -> x -> byteProduct(b, x, "0 1", "1 0", 128));
    computedBytes("a depth under one step", "n n", b -> x -> byteProduct(b, x, "0 1", "0 1", 77));
    computedBytes("fixed values", "71 71", b -> x -> byteProduct(b, x, "0 1", "0 1", 255));
    computedBytes(
        "the greatest sums", "3 33024", b -> x -> byteProduct(b, stripes(b, x), "0 1", "1 0", 0));
    computedBytes(
        "a filter",
        "6 3 3 6",
        b ->
            x ->
                b.add(
                    new Op.Convolution(Collections.nCopies(2, window(3, 1, 1, 1)), 1),
                    List.of(x, ZeroPoints.shifted(b, x, I8), b.scalar(U8, 9)),
                    Type.of(I32, 6, 3, 3, 6)));
    for (int block : new int[] {0, 6}) {
      compact("one row", block, "1 48", b -> x -> b.dot(x, floats(b, 48, 150)));
      compact("few rows or many", block, "n 48", b -> x -> b.dot(x, floats(b, 48, 21)));
      compact("batches", block, "2 s 12", b -> x -> b.dot(x, floats(b, 2, 12, 70)));
      List<Window> windows = Collections.nCopies(2, window(3, 1, 1, 1));
      compact(
          "groups",
          block,
          "1 4 5 8",
          b -> x -> b.convolution(x, floats(b, 38, 3, 3, 4), windows, 2, dims("4 5")));
    }
    compact("split-K, one row", 0, "1 77", b -> x -> b.dot(x, floats(b, 77, 3)));
    compact("split-K, any rows", 0, "2 s 127", b -> x -> b.dot(x, floats(b, 2, 127, 1)));
    List<Window> padded = Collections.nCopies(2, window(3, 1, 1, 1));
    compact(
        "split-K, several taps",
        0,
        "1 4 5 21",
        b -> x -> b.convolution(x, floats(b, 2, 3, 3, 21), padded, 1, dims("4 5")));
    compare(target, open);
  }

  private void compare(Target target, Function<Model, List<NativeModel>> open) {
    List<Tensor> inputs =
        cases.stream()
            .map(
                c -> tensor(c.graph().parameters().get(0).type().mapDims(d -> d.substitute(SIZES))))
            .toList();
    List<Integer> share = TestLibraries.share(target, cases.size());
    Model model =
        new Model(
            share.stream()
                .map(cases::get)
                .map(c -> new Signature(c.name(), List.of("x"), List.of("y"), c.graph()))
                .toList());
    Model lifted = Lifter.lift(model);

    List<NativeModel> libraries = open.apply(lifted);
    try {
      for (int i = 0; i < share.size(); i++) {
        Case c = cases.get(share.get(i));
        assertThat(Lifter.calls(new Model(List.of(lifted.signatures().get(i)))))
            .extracting(call -> Kernels.of(((Op.Call) call.op()).function(), target).path())
            .as(c.name())
            .contains(c.path());
        List<Tensor> input = List.of(inputs.get(share.get(i)));
        Tensor expected =
            EXPECTED.computeIfAbsent(
                share.get(i), unused -> Interpreter.run(c.graph(), input).get(0));
        for (int threads : new int[] {1, 3}) {
          for (NativeModel library : libraries) {
            assertClose(c.name(), library.run(i, input, threads).get(0), expected);
          }
        }
      }
    } finally {
      libraries.forEach(NativeModel::close);
    }
  }

  /** A contraction with its weights replaced by bytes or, in blocks of this size, by nibbles. */
  private void compact(
      String name, int block, String sizes, Function<Builder, UnaryOperator<Node>> contraction) {
    add(
        name + " with compact weights, in blocks of " + block,
        "tiled",
        b -> {
          Node like = contraction.apply(b).apply(b.parameter(new Type(F32, dims(sizes))));
          Type type = like.operand(1).type();
          Node weights =
              block == 0
                  ? CompactWeights.bytes(b, tensor(type.withDType(I8)))
                  : CompactWeights.nibbles(
                      b,
                      like,
                      tensor(type.withDType(U8)),
                      block,
                      i -> random.nextDouble(),
                      i -> random.nextInt(16));
          Node result = b.add(like.op(), List.of(like.operand(0), weights), like.type());
          assertThat(CompactWeights.of(result)).isPresent();
          return result;
        });
  }

  private void computedBytes(
      String name, String sizes, Function<Builder, UnaryOperator<Node>> contraction) {
    add(
        "computed bytes: " + name,
        "tiled",
        b -> contraction.apply(b).apply(b.parameter(new Type(U8, dims(sizes)))));
  }

  /** Two transposes of x, with a zero point on each side. */
  private static Node byteProduct(Builder b, Node x, String left, String right, int zeroPoint) {
    Function<String, Node> transposed =
        order -> b.transpose(x, Stream.of(order.split(" ", -1)).map(Integer::valueOf).toList());
    Node rows = transposed.apply(left);
    Node columns = ZeroPoints.shifted(b, transposed.apply(right), I8);
    Node sums =
        b.add(
            new Op.Dot(),
            List.of(rows, columns, b.scalar(U8, zeroPoint)),
            rows.type().withDType(I32).withDim(x.rank() - 1, columns.dim(-1)));
    return ZeroPoints.subtract(b, sums, b.scalar(I8, 127 - zeroPoint));
  }

  /** Rows that are all 0 and all 255 in turn, where 16-bit pairs would saturate. */
  private static Node stripes(Builder b, Node x) {
    Tensor rows = Tensor.ofLongs(x.type().withDim(1, Dim.ONE), row -> row % 2 * 255L);
    return b.map(ScalarFn.OR, b.map(ScalarFn.AND, x, 0), b.constant(rows));
  }

  private Node floats(Builder b, long... sizes) {
    return b.constant(tensor(Type.of(F32, sizes)));
  }

  /**
   * About one pixel in twenty holds an infinity, which must spoil only the windows that it is in.
   */
  private Node withInfinities(Builder b, int channels, int outputs, int groups) {
    Node x = b.parameter(new Type(F32, dims("n h w " + channels)));
    Node rare = b.map(ScalarFn.LT, x, -3);
    Node spoiled = b.map(ScalarFn.SELECT, rare, b.scalar(F32, Double.NEGATIVE_INFINITY), x);
    return b.convolution(
        spoiled,
        floats(b, outputs, 3, 3, channels / groups),
        Collections.nCopies(2, window(3, 1, 1, 1)),
        groups,
        dims("h w"));
  }

  /** Each batch's matrix is made of its first row, since a case has one input. */
  private Node byComputed(Builder b, String sizes, int columns) {
    Node x = b.parameter(new Type(F32, dims(sizes)));
    Node first = b.transpose(b.slice(x, 1, Dim.ZERO, 1, Dim.ONE), List.of(0, 2, 1));
    Node matrices = b.map(ScalarFn.SIN, b.map(ScalarFn.MUL, first, floats(b, 1, 1, columns)));
    return b.map(ScalarFn.NEG, b.dot(x, matrices));
  }

  private Node planar(Builder b) {
    Node x = b.transpose(b.parameter(new Type(F32, dims("n 3 h s"))), List.of(0, 2, 3, 1));
    List<Window> windows = Collections.nCopies(2, window(3, 1, 1, 1));
    Node sums = b.convolution(x, floats(b, 51, 3, 3, 3), windows, 1, dims("h s"));
    Op pad = new Op.Pad(dims("0 0 0 0"));
    return b.map(ScalarFn.ADD, sums, b.add(pad, List.of(x, b.scalar(F32, 2)), sums.type()));
  }

  private static Node columns(Builder b) {
    Node x = b.parameter(new Type(F32, dims("n w 2")));
    Node sums = b.reduce(ScalarFn.ADD, x, List.of(2));
    return b.concat(List.of(x, sums, b.map(ScalarFn.EXP, x), b.map(ScalarFn.NEG, x)), 2);
  }

  /** Over one run, over rows with a factor for each channel, and over a transpose. */
  private Node narrowImages(Builder b) {
    Node x = b.parameter(new Type(F32, dims("n h w 3")));
    List<Integer> axes = List.of(1, 2, 3);
    return b.concat(
        List.of(
            b.reduce(ScalarFn.ADD, x, axes),
            b.reduce(ScalarFn.MAX, x, axes),
            b.reduce(ScalarFn.MIN, b.map(ScalarFn.MUL, x, floats(b, 3)), axes),
            b.reduce(ScalarFn.ADD, b.transpose(x, List.of(0, 3, 2, 1)), axes),
            b.reduce(
                ScalarFn.MAX,
                b.transpose(b.reshape(x, dims("n 3 h w")), List.of(0, 2, 3, 1)),
                axes)),
        3);
  }

  private static Node doubles(Builder b, String sizes, UnaryOperator<Node> weights) {
    Node x = b.parameter(new Type(F32, dims(sizes)));
    Node right = weights.apply(x);
    return b.convert(b.dot(b.convert(x, DType.F64), b.convert(right, DType.F64)), F32);
  }

  /** Larger than half of any second cache, with a last slab that is not full. */
  private Node framed(Builder b) {
    Node x = b.parameter(new Type(F32, dims("n 203 11 100")));
    Node wide = b.concat(List.of(b.slice(x, 3, Dim.of(3), -1, Dim.of(3)), x), 3);
    return b.concat(List.of(wide, b.slice(wide, 2, Dim.of(9), -1, Dim.of(2))), 2);
  }

  private static Node transposed(Builder b, DType dtype, String sizes) {
    return b.transpose(
        b.map(ScalarFn.ADD, b.parameter(new Type(dtype, dims(sizes))), 1), List.of(0, 2, 1));
  }

  /** Pairs of these products saturate an instruction that sums them in 16 bits. */
  private Node extremes(Builder b) {
    Node greatest = b.map(ScalarFn.OR, b.parameter(Type.of(U8, 2, 64)), 255);
    Node weights = b.constant(Tensor.ofLongs(Type.of(I8, 64, 2), i -> i % 2 == 0 ? 127 : -128));
    return b.add(new Op.Dot(), List.of(greatest, weights, b.scalar(U8, 0)), Type.of(I32, 2, 2));
  }

  /** Too few steps saturate to give up such an instruction. The last of each tap is partial. */
  private Node fewExtremes(Builder b) {
    Node bright = b.map(ScalarFn.OR, b.parameter(Type.of(U8, 1, 7, 23)), 0xF0);
    Tensor weights =
        Tensor.ofLongs(
            Type.of(I8, 42, 3, 23),
            i ->
                i % 23 >= 20 || i % 499 < 2
                    ? (i / 69 % 2 == 0 ? 127 : -128)
                    : random.nextInt(-64, 65));
    return b.add(
        new Op.Convolution(List.of(window(3, 1, 1, 1)), 2),
        List.of(b.concat(List.of(bright, bright), 2), b.constant(weights), b.scalar(U8, 5)),
        Type.of(I32, 1, 7, 42));
  }

  /** Blocks of 0 and of 255 against filters that are all 127 or all -128. */
  private Node transformedExtremes(Builder b, int side, int channels) {
    Node x = b.parameter(Type.of(U8, 1, side, side, channels));
    Tensor blocks =
        Tensor.ofLongs(
            Type.of(U8, 1, side, side, 1), i -> (i / side / 4 + i % side / 4) % 2 * 255L);
    Tensor filter =
        Tensor.ofLongs(
            Type.of(I8, 32, 3, 3, channels), i -> i / (9 * channels) % 2 == 0 ? 127 : -128);
    return b.add(
        new Op.Convolution(Collections.nCopies(2, window(3, 1, 1, 1)), 1),
        List.of(
            b.map(ScalarFn.OR, b.map(ScalarFn.AND, x, 0), b.constant(blocks)),
            b.constant(filter),
            b.scalar(U8, 0)),
        Type.of(I32, 1, side, side, 32));
  }

  /** Among the channels' results are ties, NaNs, infinities and numbers far outside the grid. */
  private Node requantized(Builder b, DType type, int groups) {
    double[] scales = {0.5, 1, 300, 1e10, Double.NaN, Double.POSITIVE_INFINITY, 0.25};
    Node x = b.map(ScalarFn.AND, b.parameter(new Type(U8, dims("n 3 w 75"))), 3);
    Tensor filter = Tensor.ofLongs(Type.of(I8, 75, 2, 2, 75 / groups), i -> random.nextInt(-9, 10));
    Node sums =
        b.add(
            new Op.Convolution(Collections.nCopies(2, window(2, 1, 1, 1)), groups),
            List.of(x, b.constant(filter), b.scalar(U8, 1)),
            x.type().withDType(I32));
    Node real =
        b.map(
            ScalarFn.MUL,
            b.convert(sums, F32),
            b.constant(Tensor.ofDoubles(Type.of(F32, 75), i -> scales[i % scales.length])));
    return b.map(ScalarFn.QUANTIZE, real, b.scalar(F32, 1), b.scalar(type, type == U8 ? 101 : -27));
  }

  private static Node longFunctions(Builder b, Node x) {
    return b.map(ScalarFn.MUL, b.map(ScalarFn.TANH, gelu(b, x)), b.map(ScalarFn.LOGISTIC, x));
  }

  private static Node gelu(Builder b, Node x) {
    return b.composite(CompositeKind.GELU, List.of(), x);
  }

  /** The logistic is 0, a half or 1, so its last bits cannot change a byte. */
  private Node gated(Builder b) {
    Node x = b.parameter(new Type(U8, dims("s 20")));
    Node weights = b.constant(tensor(Type.of(I8, 20, 75)));
    Node sums =
        b.add(new Op.Dot(), List.of(x, weights, b.scalar(U8, 128)), new Type(I32, dims("s 75")));
    Node gate = b.map(ScalarFn.LOGISTIC, b.map(ScalarFn.MUL, b.convert(sums, F32), 40));
    return b.map(ScalarFn.QUANTIZE, gate, b.scalar(F32, 200), b.scalar(U8, 7));
  }

  private void filter(String name, String sizes, Window... windows) {
    convolution(name, "winograd", F32, sizes, 80, 1, windows);
  }

  /** Floats at and beside the ends of every integer type, in enough lanes for whole vectors. */
  private static Node saturated(Builder b, DType type) {
    double[] values =
        DoubleStream.of(
                0.5,
                1,
                0x1p7,
                0x1p8,
                0x1p15,
                0x1p16,
                0x1p31,
                0x1p32,
                0x1p63,
                0x1p64,
                Double.POSITIVE_INFINITY,
                Double.NaN)
            .flatMap(x -> DoubleStream.of(Math.nextDown((float) x), x, x + 1))
            .flatMap(x -> DoubleStream.of(x, -x))
            .toArray();
    Type all = Type.of(F32, values.length);
    Node x = b.parameter(all);
    Node edges = b.constant(Tensor.ofDoubles(all, i -> values[i]));
    return b.convert(b.map(ScalarFn.SELECT, b.map(ScalarFn.LT, x, 100), edges, x), type);
  }

  /** An image with a corner of itself, as a tracker looks for its template. */
  private static Node correlation(Builder b) {
    Node x = b.parameter(new Type(F32, dims("1 7 w 19")));
    Node corner = b.slice(b.slice(x, 1, Dim.ZERO, 1, Dim.of(3)), 2, Dim.ZERO, 1, Dim.of(3));
    List<Window> windows = Collections.nCopies(2, window(3, 1, 1, 1));
    return b.convolution(x, b.transpose(corner, List.of(3, 1, 2, 0)), windows, 19, dims("7 w"));
  }

  /** Each row times each of the first so many. */
  private static Node gram(Builder b, String sizes, Dim columns) {
    Node x = b.parameter(new Type(F32, dims(sizes)));
    return b.dot(x, b.transpose(b.slice(x, 1, Dim.ZERO, 1, columns), List.of(0, 2, 1)));
  }

  private static Node planarPool(Builder b) {
    Node x = b.parameter(new Type(F32, dims("n s")));
    Window window = window(3, 3, 1, 1);
    List<Dim> outputs = List.of(x.dim(0), window.outputs(x.dim(1), Dim.ONE));
    return b.windowReduce(ScalarFn.MAX, x, List.of(Window.UNIT, window), outputs);
  }

  /** Its operand is read by strides, and is minus infinity in places. */
  private Node softmax(Builder b, String sizes) {
    Node x = b.parameter(new Type(F32, Lists.reverse(dims(sizes))));
    Node rows = b.transpose(x, Lists.reverse(Builder.axes(x.rank())));
    Node masked =
        b.map(
            ScalarFn.SELECT,
            b.map(ScalarFn.LT, rows, -1),
            b.scalar(F32, Double.NEGATIVE_INFINITY),
            rows);
    return b.map(
        ScalarFn.MUL, b.composite(CompositeKind.SOFTMAX, List.of(x.rank() - 1), masked), rows);
  }

  private static Node logSoftmax(Builder b, String sizes) {
    Node x = b.parameter(new Type(F32, dims(sizes)));
    Node masked =
        b.map(
            ScalarFn.SELECT, b.map(ScalarFn.LT, x, -1), b.scalar(F32, Double.NEGATIVE_INFINITY), x);
    return b.composite(CompositeKind.LOG_SOFTMAX, List.of(x.rank() - 1), masked);
  }

  private Node attention(Builder b, UnaryOperator<Node> change) {
    Node x = b.parameter(new Type(F32, dims("n s 3 20")));
    Node heads = b.transpose(x, List.of(0, 2, 1, 3));
    Node scores =
        b.composite(
            CompositeKind.SOFTMAX, List.of(3), b.dot(heads, b.transpose(x, List.of(0, 2, 3, 1))));
    Node mixed = b.composite(CompositeKind.GELU, List.of(), b.dot(change.apply(scores), heads));
    return b.reshape(b.transpose(mixed, List.of(0, 2, 1, 3)), dims("n s 60"));
  }

  /** With a bias. If the windows are too few for the axes, they repeat. */
  private void convolution(
      String name,
      String path,
      DType type,
      String sizes,
      int outputs,
      int groups,
      Window... given) {
    add(
        name + " in " + type,
        path,
        b -> {
          Node x = b.parameter(new Type(type, dims(sizes)));
          List<Window> windows =
              Builder.axes(x.rank() - 2).stream().map(i -> given[i % given.length]).toList();
          List<Dim> taps = new ArrayList<>(List.of(Dim.of(outputs)));
          List<Dim> result = new ArrayList<>(List.of(x.dim(0)));
          for (Window window : windows) {
            result.add(window.outputs(x.dim(taps.size()), window.padBefore()));
            taps.add(Dim.of(window.size()));
          }
          taps.add(x.dim(-1).floorDiv(groups));
          result.add(Dim.of(outputs));
          Node filter = b.constant(tensor(new Type(type == F32 ? F32 : I8, taps)));
          Node sums =
              b.add(
                  new Op.Convolution(windows, groups),
                  type == F32 ? List.of(x, filter) : List.of(x, filter, b.scalar(U8, 201)),
                  new Type(type == F32 ? F32 : I32, result));
          return b.map(ScalarFn.ADD, sums, b.constant(tensor(Type.of(sums.dtype(), outputs))));
        });
  }

  private void add(String name, String path, Function<Builder, Node> body) {
    Builder b = new Builder();
    cases.add(new Case(name, path, b.build(List.of(body.apply(b)))));
  }

  private Tensor tensor(Type type) {
    return type.dtype() == F32
        ? Tensor.ofDoubles(type, i -> random.nextGaussian())
        : Tensor.ofLongs(type, i -> random.nextInt(256));
  }

  private static Window window(int size, int stride, int dilation, int padding) {
    return new Window(size, stride, dilation, Dim.of(padding));
  }

  private static List<Dim> dims(String sizes) {
    return Stream.of(sizes.split(" ", -1))
        .map(size -> SIZES.containsKey(size) ? Dim.symbol(size) : Dim.of(Long.parseLong(size)))
        .toList();
  }

  /** Integers must be exact. */
  private static void assertClose(String name, Tensor actual, Tensor expected) {
    assertThat(actual.type()).as(name).isEqualTo(expected.type());
    if (actual.dtype().isInteger()) {
      assertThat(
              IntStream.range(0, actual.count())
                  .filter(i -> actual.bits(i) != expected.bits(i))
                  .limit(5))
          .as(name)
          .isEmpty();
      return;
    }
    double largest = 0;
    double error = 0;
    for (int i = 0; i < actual.count(); i++) {
      if (!Double.isFinite(expected.getDouble(i))) {
        assertThat(Double.valueOf(actual.getDouble(i)))
            .as(name)
            .isEqualTo(Double.valueOf(expected.getDouble(i)));
        continue;
      }
      largest = Math.max(largest, Math.abs(expected.getDouble(i)));
      error = Math.max(error, Math.abs(actual.getDouble(i) - expected.getDouble(i)));
    }
    assertThat(error).as(name).isLessThanOrEqualTo(1e-5 * largest);
  }
}
