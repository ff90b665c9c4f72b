package dev.fleetc.io.stablehlo;

import static dev.fleetc.compiler.ErrorCode.INVALID_MODEL;
import static dev.fleetc.compiler.ir.ScalarFn.ABS;
import static dev.fleetc.compiler.ir.ScalarFn.ADD;
import static dev.fleetc.compiler.ir.ScalarFn.ATAN2;
import static dev.fleetc.compiler.ir.ScalarFn.COS;
import static dev.fleetc.compiler.ir.ScalarFn.DIV;
import static dev.fleetc.compiler.ir.ScalarFn.EQ;
import static dev.fleetc.compiler.ir.ScalarFn.EXP;
import static dev.fleetc.compiler.ir.ScalarFn.LOG;
import static dev.fleetc.compiler.ir.ScalarFn.MAX;
import static dev.fleetc.compiler.ir.ScalarFn.MIN;
import static dev.fleetc.compiler.ir.ScalarFn.MUL;
import static dev.fleetc.compiler.ir.ScalarFn.SELECT;
import static dev.fleetc.compiler.ir.ScalarFn.SIN;
import static dev.fleetc.compiler.ir.ScalarFn.SQRT;
import static dev.fleetc.compiler.ir.ScalarFn.SUB;

import com.google.common.collect.Iterables;
import dev.fleetc.compiler.ModelException;
import dev.fleetc.compiler.ir.Builder;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.io.blocks.Arithmetic;
import dev.fleetc.io.blocks.Fourier;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BinaryOperator;
import java.util.stream.Stream;

/** Arithmetic on complex tensors, as pairs of real ones, and Fourier transforms. */
final class ComplexOperations {
  private ComplexOperations() {}

  static void addTo(Operations table) {
    table.family("Complex numbers");
    table.structural("complex", (b, n) -> List.of(n.input(0), n.input(1)));
    table.structural("real", (b, n) -> List.of(operand(b, n, 0).real()));
    table.structural("imag", (b, n) -> List.of(operand(b, n, 0).imaginary()));
    table.structural("fft", ComplexOperations::fft);

    table.complex("abs", (b, n) -> List.of(magnitude(b, operand(b, n, 0))));
    table.complex("compare", ComplexOperations::compare);
    table.complex("convert", ComplexOperations::convert);
    table.complex("divide", (b, n) -> divide(b, operand(b, n, 0), operand(b, n, 1)));
    table.complex("exponential", (b, n) -> exponential(b, operand(b, n, 0)));
    table.complex("log", (b, n) -> log(b, operand(b, n, 0)));
    for (String name : List.of("convolution", "dot", "dot_general", "dynamic_conv", "multiply")) {
      table.complex(name, (b, n) -> bilinear(b, n, Operations.get(name).translation()));
    }
  }

  private static Fourier.Complex operand(Builder b, Invocation n, int index) {
    List<Node> parts = n.operands().get(index);
    Node real = parts.get(0);
    return new Fourier.Complex(
        real,
        parts.size() == 2 ? parts.get(1) : b.broadcast(b.scalar(real.dtype(), 0), real.dims()));
  }

  /** A product of any kind, from the four products of the parts. */
  private static List<Node> bilinear(Builder b, Invocation n, Operations.Translation real) {
    BinaryOperator<Node> product =
        (left, right) -> {
          List<List<Node>> operands = new ArrayList<>(n.operands());
          operands.set(0, List.of(left));
          operands.set(1, List.of(right));
          return real.apply(b, n.with(operands)).get(0);
        };
    Fourier.Complex x = operand(b, n, 0);
    Fourier.Complex y = operand(b, n, 1);
    return List.of(
        b.map(SUB, product.apply(x.real(), y.real()), product.apply(x.imaginary(), y.imaginary())),
        b.map(ADD, product.apply(x.real(), y.imaginary()), product.apply(x.imaginary(), y.real())));
  }

  /** The greater part's magnitude, which scales the parts so that no square overflows. */
  private static Node scale(Builder b, Fourier.Complex z) {
    return b.map(MAX, b.map(ABS, z.real()), b.map(ABS, z.imaginary()));
  }

  private static Node magnitude(Builder b, Fourier.Complex z) {
    Node greater = scale(b, z);
    Node ratio = b.map(DIV, b.map(MIN, b.map(ABS, z.real()), b.map(ABS, z.imaginary())), greater);
    Node length = b.map(MUL, greater, b.map(SQRT, b.map(ADD, b.map(MUL, ratio, ratio), 1)));
    return b.map(SELECT, Arithmetic.isNaN(b, ratio), greater, length);
  }

  private static List<Node> divide(Builder b, Fourier.Complex x, Fourier.Complex y) {
    Node scale = scale(b, y);
    Node c = b.map(DIV, y.real(), scale);
    Node d = b.map(DIV, y.imaginary(), scale);
    Node norm = b.map(ADD, b.map(MUL, c, y.real()), b.map(MUL, d, y.imaginary()));
    return List.of(
        b.map(DIV, b.map(ADD, b.map(MUL, x.real(), c), b.map(MUL, x.imaginary(), d)), norm),
        b.map(DIV, b.map(SUB, b.map(MUL, x.imaginary(), c), b.map(MUL, x.real(), d)), norm));
  }

  private static List<Node> exponential(Builder b, Fourier.Complex z) {
    Node length = b.map(EXP, z.real());
    return Stream.of(COS, SIN).map(f -> b.map(MUL, length, b.map(f, z.imaginary()))).toList();
  }

  private static List<Node> log(Builder b, Fourier.Complex z) {
    return List.of(b.map(LOG, magnitude(b, z)), b.map(ATAN2, z.imaginary(), z.real()));
  }

  /** By the real parts or, where those are equal, by the imaginary ones. */
  private static List<Node> compare(Builder b, Invocation n) {
    Fourier.Complex x = operand(b, n, 0);
    Fourier.Complex y = operand(b, n, 1);
    return List.of(
        b.map(
            SELECT,
            b.map(EQ, x.real(), y.real()),
            ElementwiseOperations.compare(b, n, x.imaginary(), y.imaginary()),
            ElementwiseOperations.compare(b, n, x.real(), y.real())));
  }

  private static List<Node> convert(Builder b, Invocation n) {
    Fourier.Complex z = operand(b, n, 0);
    return Stream.of(z.real(), z.imaginary())
        .limit(Values.isComplex(n.resultType()) ? 2 : 1)
        .map(part -> b.convert(part, n.resultDType()))
        .toList();
  }

  private static List<Node> fft(Builder b, Invocation n) {
    String type = n.attributes().text("fft_type");
    List<Long> lengths = n.attributes().integers("fft_length");
    Fourier.Complex z = operand(b, n, 0);
    int last = z.real().rank() - 1;
    if (lengths.isEmpty() || lengths.size() > last + 1 || !type.matches("I?R?FFT")) {
      throw ModelException.of(INVALID_MODEL, "%s cannot have the lengths %s", type, lengths);
    }
    boolean real = type.endsWith("RFFT");
    if (type.equals("RFFT")) {
      z = Fourier.forwardReal(b, z.real(), last);
    }
    for (int axis = last + 1 - lengths.size(); axis <= (real ? last - 1 : last); axis++) {
      z = type.startsWith("I") ? Fourier.inverse(b, z, axis) : Fourier.forward(b, z, axis);
    }
    return type.equals("IRFFT")
        ? List.of(Fourier.inverseReal(b, z, last, Iterables.getLast(lengths)))
        : List.of(z.real(), z.imaginary());
  }
}
