/** The command line. Internal: not an API. */
package dev.fleetc.cli;
