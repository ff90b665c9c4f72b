/** The intermediate representation. Internal: not an API. */
package dev.fleetc.compiler.ir;
