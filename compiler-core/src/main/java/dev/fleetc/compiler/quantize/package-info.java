/**
 * Makes the quantized variants of a float model, and holds them to an accuracy gate. Internal: not
 * an API.
 */
package dev.fleetc.compiler.quantize;
