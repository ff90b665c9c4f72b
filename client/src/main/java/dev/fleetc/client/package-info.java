/**
 * Loads an artifact and calls it. Its public classes stay compatible; start at {@link Artifact}.
 */
package dev.fleetc.client;
