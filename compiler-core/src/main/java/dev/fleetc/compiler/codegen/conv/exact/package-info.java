/** Quantized convolutions by Winograd's algorithm, in integers and without rounding. */
package dev.fleetc.compiler.codegen.conv.exact;
