/** Calls an artifact from a Beam pipeline. Its public classes stay compatible. */
package dev.fleetc.beam;
