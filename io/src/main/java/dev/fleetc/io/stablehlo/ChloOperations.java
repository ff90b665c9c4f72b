package dev.fleetc.io.stablehlo;

import static dev.fleetc.compiler.ir.ScalarFn.ABS;
import static dev.fleetc.compiler.ir.ScalarFn.EQ;
import static dev.fleetc.compiler.ir.ScalarFn.ERF;
import static dev.fleetc.compiler.ir.ScalarFn.MUL;

import dev.fleetc.io.blocks.Trigonometry;

/** The CHLO dialect, and the custom calls that older exports have in its place. */
final class ChloOperations {
  private static final double INFINITY = Double.POSITIVE_INFINITY;

  private ChloOperations() {}

  static void addTo(Operations table) {
    table.family("CHLO");
    table.unary("chlo.acos", Trigonometry::acos);
    table.unary("chlo.asin", Trigonometry::asin);
    table.unary("chlo.atan", Trigonometry::atan);
    table.unary("chlo.tan", Trigonometry::tan);
    table.unary("chlo.cosh", Trigonometry::cosh);
    table.unary("chlo.sinh", Trigonometry::sinh);
    table.unary("chlo.acosh", Trigonometry::acosh);
    table.unary("chlo.asinh", Trigonometry::asinh);
    table.unary("chlo.atanh", Trigonometry::atanh);
    table.unary("chlo.erf", (b, x) -> b.map(ERF, x));
    table.unary("chlo.erfc", SpecialFunctions::erfc);
    table.unary("chlo.erf_inv", SpecialFunctions::inverseErf);
    table.unary("chlo.lgamma", SpecialFunctions::logGamma);
    table.unary("chlo.digamma", SpecialFunctions::digamma);
    table.unary("chlo.is_inf", (b, x) -> b.map(EQ, b.map(ABS, x), INFINITY));
    table.unary("chlo.is_neg_inf", (b, x) -> b.map(EQ, x, -INFINITY));
    table.unary("chlo.is_pos_inf", (b, x) -> b.map(EQ, x, INFINITY));
    table.unary("chlo.square", (b, x) -> b.map(MUL, x, x));
    table.add("chlo.next_after", (b, n) -> BitOperations.nextAfter(b, n.input(0), n.input(1)));
    table.family("Custom calls");
    table.unary("@mhlo.erf", (b, x) -> b.map(ERF, x));
    table.unary("@mhlo.tan", Trigonometry::tan);
  }
}
