package dev.fleetc.compiler.codegen.matmul;

import static dev.fleetc.compiler.ir.tensor.DType.F32;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.codegen.kernel.Frame;
import dev.fleetc.compiler.codegen.kernel.Kernel;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.execute.NativeModel;
import dev.fleetc.compiler.execute.TestLibraries;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Signature;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.link.Backend;
import dev.fleetc.compiler.link.ObjectCache;
import dev.fleetc.compiler.pass.Lifter;
import dev.fleetc.compiler.target.Target;
import dev.fleetc.compiler.target.Targets;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class RowBlocksTest {
  private static final int COLUMNS = 512;

  /** Writes to each element of a product the number of its task, from 1, in blocks of 5 tiles. */
  private record TaskNumbers(Function function, Target target) implements Kernel {
    @Override
    public String llvm(String symbol) {
      Frame frame = new Frame(function, target);
      Contraction shape = new Contraction(function.contraction().orElseThrow());
      // Tiles of six rows, whatever processor runs the test.
      Tiling tiling = Tiling.of(shape, Targets.X86_64_V3, 1, shape.run(), false);
      Value task = frame.value(frame.share(frame.tasks()).to());
      Value number = frame.code().cast("sitofp", task, Scalar.F32);
      int width = tiling.panelColumns();
      new RowBlocks(frame, tiling, 5 * tiling.rows())
          .forEach(
              Dim.ONE,
              (batch, block, panels) ->
                  frame.loop(
                      block,
                      1,
                      row ->
                          frame.loop(
                              new Frame.Range(panels.from().times(width), panels.to().times(width)),
                              1,
                              column -> {
                                Dim at = row.times(COLUMNS).plus(column);
                                frame
                                    .code()
                                    .store(number, frame.address(frame.output(), Scalar.F32, at));
                              })));
      return frame.finish(symbol);
    }

    @Override
    public Dim work() {
      return Dim.of(1 << 20);
    }

    @Override
    public String path() {
      return "task numbers";
    }
  }

  @Test
  void twoTasksTakeHalfTheRowsEachWhereTheLastBlockCouldBeShort(@TempDir Path folder) {
    Builder b = new Builder();
    Node x = b.parameter(new Type(F32, List.of(Dim.symbol("n"), Dim.of(8))));
    Node y = b.dot(x, b.constant(Tensor.ofDoubles(Type.of(F32, 8, COLUMNS), i -> i)));
    Signature main = new Signature("main", List.of("x"), List.of("y"), b.build(List.of(y)));
    Backend backend = new Backend(Targets.host(), ObjectCache.inMemory(), TaskNumbers::new);
    try (NativeModel model =
        TestLibraries.open(backend, Lifter.lift(new Model(List.of(main))), folder)) {
      for (int rows : new int[] {49, 121, 127, 196}) {
        Tensor input = Tensor.ofDoubles(Type.of(F32, rows, 8), i -> 0);
        Tensor tasks = model.run(0, List.of(input), 2).get(0);
        for (int task : new int[] {1, 2}) {
          assertThat(
                  IntStream.range(0, tasks.count()).filter(i -> tasks.getDouble(i) == task).count())
              .as("task %d of %d rows", task, rows)
              .isCloseTo(tasks.count() / 2L, withinPercentage(6));
        }
      }
    }
  }
}
