/** Convolutions whose groups are narrower than a vector. Start with {@link GroupedKernel}. */
package dev.fleetc.compiler.codegen.conv.grouped;
