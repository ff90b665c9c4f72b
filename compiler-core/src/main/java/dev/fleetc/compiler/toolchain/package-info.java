/** Runs the embedded LLVM, clang and lld in child processes. Internal: not an API. */
package dev.fleetc.compiler.toolchain;
