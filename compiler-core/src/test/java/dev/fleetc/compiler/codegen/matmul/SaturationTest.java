package dev.fleetc.compiler.codegen.matmul;

import static dev.fleetc.compiler.ir.tensor.DType.I32;
import static dev.fleetc.compiler.ir.tensor.DType.I8;
import static dev.fleetc.compiler.ir.tensor.DType.U8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.primitives.Ints;
import dev.fleetc.compiler.codegen.Kernels;
import dev.fleetc.compiler.codegen.matmul.SaturationCorrection.Remedy;
import dev.fleetc.compiler.execute.NativeModel;
import dev.fleetc.compiler.execute.TestLibraries;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.Signature;
import dev.fleetc.compiler.ir.Window;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.pass.Lifter;
import dev.fleetc.compiler.target.Target;
import dev.fleetc.compiler.target.Targets;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.IntToLongFunction;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Each remedy is chosen for the weights that suit it, and gives the exact sums. */
class SaturationTest {
  /** A convolution along one axis, padded to keep its length. */
  private record Layer(int rows, int taps, int channels, int columns, int groups) {}

  private record Case(Layer layer, Remedy remedy, int zeroPoint, Tensor inputs, Tensor weights) {}

  private static final List<Layer> LAYERS =
      List.of(
          new Layer(203, 1, 23, 21, 1),
          new Layer(43, 3, 70, 29, 2),
          // Its weights outgrow the second cache, and are read in slabs and stripes.
          new Layer(7, 1, 16384, 36, 1));

  private final Random random = new Random(1);

  @ParameterizedTest
  @ValueSource(strings = {"x86-64-v2", "x86-64-v3"})
  void remediesAreExact(String name, @TempDir Path folder) {
    Target target = Targets.named(name).orElseThrow();
    List<Case> cases = new ArrayList<>();
    for (Layer layer : LAYERS) {
      IntToLongFunction extremes = i -> random.nextInt(2) * 255L;
      cases.add(of(layer, Remedy.EXTRA_STEPS, 130, extremes, i -> normal(33)));
      cases.add(of(layer, Remedy.FLIPS, 130, extremes, i -> normal(52)));
      cases.add(of(layer, Remedy.SMALL_INPUTS, 130, extremes, i -> large()));
      // About every other tile has one large input, and a miss of it would saturate.
      int apart = 10 * layer.channels * layer.groups + 1;
      IntToLongFunction spikes = i -> i % apart == 0 ? 255 : random.nextInt(100, 129);
      cases.add(of(layer, Remedy.SMALL_INPUTS, 3, spikes, i -> large()));
    }
    Model lifted =
        Lifter.lift(
            new Model(
                Builder.axes(cases.size()).stream()
                    .map(i -> signature("s" + i, cases.get(i)))
                    .toList()));

    try (NativeModel library = TestLibraries.open(TestLibraries.backend(target), lifted, folder)) {
      for (int i = 0; i < cases.size(); i++) {
        Case c = cases.get(i);
        Node call = Lifter.calls(new Model(List.of(lifted.signatures().get(i)))).get(0);
        assertThat(remedy(call, target)).as("case %d", i).isEqualTo(c.remedy.number);
        int[] expected = sums(c);
        for (int threads : new int[] {1, 3}) {
          Tensor actual = library.run(i, List.of(c.inputs), threads).get(0);
          assertThat(
                  Builder.axes(actual.count()).stream()
                      .mapToInt(k -> (int) actual.bits(k))
                      .toArray())
              .as("case %d", i)
              .isEqualTo(expected);
        }
      }
    }
  }

  private long normal(double deviation) {
    return Ints.constrainToRange((int) (deviation * random.nextGaussian()), -128, 127);
  }

  private long large() {
    return random.nextBoolean() ? random.nextInt(120, 128) : random.nextInt(-128, -120);
  }

  private static Case of(
      Layer l, Remedy remedy, int zeroPoint, IntToLongFunction inputs, IntToLongFunction weights) {
    return new Case(
        l,
        remedy,
        zeroPoint,
        Tensor.ofLongs(Type.of(U8, 1, l.rows, (long) l.channels * l.groups), inputs),
        Tensor.ofLongs(Type.of(I8, (long) l.columns * l.groups, l.taps, l.channels), weights));
  }

  private static Signature signature(String name, Case c) {
    Layer l = c.layer;
    Builder b = new Builder();
    Node sums =
        b.add(
            new Op.Convolution(List.of(new Window(l.taps, 1, 1, Dim.of(l.taps / 2))), l.groups),
            List.of(b.parameter(c.inputs.type()), b.constant(c.weights), b.scalar(U8, c.zeroPoint)),
            Type.of(I32, 1, l.rows, (long) l.columns * l.groups));
    return new Signature(name, List.of("x"), List.of("y"), b.build(List.of(sums)));
  }

  private static int remedy(Node call, Target target) {
    Op.Call op = (Op.Call) call.op();
    TiledKernel kernel = (TiledKernel) Kernels.of(op.function(), target);
    Tiling tiling = kernel.tiling();
    int parameter = op.function().body().parameters().indexOf(tiling.shape().weights());
    Tensor weights = ((Op.Constant) call.operand(parameter).viewed().op()).value();
    long at =
        tiling.batches().times(tiling.packedBytes()).value()
            + (long) SaturationCorrection.vectors(tiling) * tiling.unit().bytes();
    Tensor packed = kernel.pack(parameter, weights, call.operands());
    return packed.bytes().order(ByteOrder.LITTLE_ENDIAN).getInt((int) at);
  }

  private static int[] sums(Case c) {
    Layer l = c.layer;
    int outputs = l.columns * l.groups;
    int[] sums = new int[l.rows * outputs];
    for (int i = 0; i < sums.length; i++) {
      for (int tap = 0; tap < l.taps; tap++) {
        int row = i / outputs + tap - l.taps / 2;
        int input = (row * l.groups + i % outputs / l.columns) * l.channels;
        int weight = (i % outputs * l.taps + tap) * l.channels;
        for (int k = 0; row >= 0 && row < l.rows && k < l.channels; k++) {
          sums[i] += (int) ((c.inputs.bits(input + k) - c.zeroPoint) * c.weights.bits(weight + k));
        }
      }
    }
    return sums;
  }
}
