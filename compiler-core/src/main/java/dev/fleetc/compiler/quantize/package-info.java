/**
 * Makes the int8 variant of a float model, and holds it to an accuracy gate. Internal: not an API.
 */
package dev.fleetc.compiler.quantize;
