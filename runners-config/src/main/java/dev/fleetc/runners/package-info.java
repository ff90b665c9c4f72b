/** Options and presets for Beam's runners. Internal: not an API. */
package dev.fleetc.runners;
