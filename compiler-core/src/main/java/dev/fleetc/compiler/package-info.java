/** The errors that all of the compiler shares. Internal: not an API. */
package dev.fleetc.compiler;
