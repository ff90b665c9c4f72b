/** The processors that code is generated for. Internal: not an API. */
package dev.fleetc.compiler.target;
