package dev.fleetc.io.stablehlo;

import static dev.fleetc.compiler.ir.DType.F32;
import static dev.fleetc.compiler.ir.DType.I64;
import static dev.fleetc.compiler.ir.ScalarFn.ADD;
import static dev.fleetc.compiler.ir.ScalarFn.DEQUANTIZE;
import static dev.fleetc.compiler.ir.ScalarFn.DIV;
import static dev.fleetc.compiler.ir.ScalarFn.MUL;
import static dev.fleetc.compiler.ir.ScalarFn.ROUND;
import static dev.fleetc.compiler.ir.ScalarFn.SUB;

import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.DType;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Tensor;
import dev.fleetc.compiler.ir.Type;
import dev.fleetc.io.blocks.Activations;
import dev.fleetc.io.blocks.Shapes;
import dev.fleetc.io.stablehlo.mlir.MlirType;
import dev.fleetc.io.stablehlo.mlir.Scalar;
import java.util.List;

/** Between a quantized type's stored integers and the floats that they express. */
final class Quantization {
  private Quantization() {}

  /** A node of any other type stays as it is. */
  static Node dequantize(Builder b, Node stored, MlirType type) {
    if (!(type.element() instanceof MlirType.Quantized q)) {
      return stored;
    }
    DType real = Values.computed(type);
    Node scale = parameter(b, q, q.scales(), real, stored);
    if (real == F32 && stored.dtype().bits() <= Short.SIZE) {
      return b.map(
          DEQUANTIZE, stored, scale, parameter(b, q, q.zeroPoints(), stored.dtype(), stored));
    }
    Node steps = b.map(SUB, b.convert(stored, I64), parameter(b, q, q.zeroPoints(), I64, stored));
    return b.map(MUL, b.convert(steps, real), scale);
  }

  /** A node for any other type stays as it is. */
  static Node quantize(Builder b, Node x, MlirType type) {
    if (!(type.element() instanceof MlirType.Quantized q)) {
      return x;
    }
    Node steps = b.map(DIV, x, parameter(b, q, q.scales(), x.dtype(), x));
    Node shifted = b.map(ADD, steps, parameter(b, q, q.zeroPoints(), x.dtype(), x));
    Node clamped = Activations.clamp(b, shifted, (double) q.min(), (double) q.max());
    return b.convert(b.map(ROUND, clamped), Scalar.of(type).dtype());
  }

  /** The scales or the zero points, so that they broadcast against x. */
  private static Node parameter(
      Builder b, MlirType.Quantized q, List<? extends Number> values, DType dtype, Node x) {
    Node vector =
        b.constant(
            Tensor.ofDoubles(Type.of(dtype, values.size()), i -> values.get(i).doubleValue()));
    if (q.axis().isEmpty()) {
      return b.reshape(vector, List.of());
    }
    int axis = Shapes.axis(q.axis().get(), x.rank());
    b.requireEqual(x.dim(axis), vector.dim(0));
    return Shapes.along(b, vector, axis, x.rank());
  }
}
