/** Runs the IR plainly, which defines its meaning and folds constants. Internal: not an API. */
package dev.fleetc.compiler.interpret;
