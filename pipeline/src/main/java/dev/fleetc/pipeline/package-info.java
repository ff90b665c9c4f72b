/** A build as a transform of your own Beam job. This package stays compatible. */
package dev.fleetc.pipeline;
