/** The loop IR, with explicit vectors, and its translation to LLVM IR. Internal: not an API. */
package dev.fleetc.compiler.codegen.loop;
