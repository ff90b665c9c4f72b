/** Runs a linked library in a child process. Internal: not an API. */
package dev.fleetc.compiler.execute;
