/** Turns a lifted model and its kernels into libraries and a header. Internal: not an API. */
package dev.fleetc.compiler.link;
