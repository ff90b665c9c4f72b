/** The steps of a build, assembled into one Beam pipeline. Internal: not an API. */
package dev.fleetc.pipeline.internal;
