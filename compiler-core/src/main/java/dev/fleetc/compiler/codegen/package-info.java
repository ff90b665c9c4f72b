/** From a function to LLVM IR. Internal: not an API. */
package dev.fleetc.compiler.codegen;
