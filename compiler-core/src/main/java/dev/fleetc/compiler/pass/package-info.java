/** Rewrites of the IR, and lifting into functions. Internal: not an API. */
package dev.fleetc.compiler.pass;
