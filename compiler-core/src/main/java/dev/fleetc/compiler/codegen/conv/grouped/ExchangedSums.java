package dev.fleetc.compiler.codegen.conv.grouped;

import dev.fleetc.compiler.codegen.element.Contraction;
import dev.fleetc.compiler.codegen.loop.Code;
import dev.fleetc.compiler.codegen.loop.Lanes;
import dev.fleetc.compiler.codegen.loop.Scalar;
import dev.fleetc.compiler.codegen.loop.Value;
import dev.fleetc.compiler.ir.size.Dim;
import dev.fleetc.compiler.ir.tensor.DType;
import dev.fleetc.compiler.ir.tensor.Tensor;
import dev.fleetc.compiler.ir.tensor.Type;
import dev.fleetc.compiler.target.Target;
import java.util.List;
import java.util.stream.IntStream;

/**
 * For floats with as many outputs as inputs. Lanes run along the input's channels. Sum {@code j} of
 * a pixel holds what channel {@code c} gives to channel {@code c ^ j}, so lanes change places only
 * once, after the last tap.
 */
record ExchangedSums(Contraction shape, Target.Vectors unit) implements GroupProducts {
  @Override
  public int pixels() {
    return Math.max(1, unit.floatTile().accumulators() / sums());
  }

  @Override
  public int sums() {
    return (int) shape.run().value();
  }

  @Override
  public int steps() {
    return sums();
  }

  @Override
  public Tensor pack(Tensor filter) {
    int width = unit.lanes();
    int group = sums();
    int channels = (int) shape.node().dim(-1).value();
    int taps = (int) Dim.product(shape.windowSizes()).value();
    return Tensor.ofBits(
        Type.of(DType.F32, (channels + width - 1) / width, taps, group, width),
        i -> {
          int from = i / (taps * group * width) * width + i % width;
          int to = from ^ (i / width % group);
          int tap = i / (group * width) % taps;
          return from < channels ? filter.bits((to * taps + tap) * group + from % group) : 0;
        });
  }

  @Override
  public void add(Code code, List<List<Code.Variable>> sums, List<Value> inputs, Value weights) {
    int width = unit.lanes();
    for (int j = 0; j < steps(); j++) {
      Value step =
          code.load(Scalar.F32.lanes(width), code.address(weights, Scalar.F32, (long) j * width));
      for (int row = 0; row < inputs.size(); row++) {
        Code.Variable sum = sums.get(row).get(j);
        Value input = Lanes.all(width).fit(code, inputs.get(row));
        code.set(sum, code.math("fmuladd", input, step, code.get(sum)));
      }
    }
  }

  @Override
  public Value total(Code code, List<Code.Variable> sums) {
    return IntStream.range(0, sums.size())
        .mapToObj(j -> code.shuffle(code.get(sums.get(j)), unit.lanes(), lane -> lane ^ j))
        .reduce((a, b) -> code.op("fadd", a, b))
        .orElseThrow();
  }
}
