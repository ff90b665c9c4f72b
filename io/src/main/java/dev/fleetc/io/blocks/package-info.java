/**
 * The operations that model formats have in common, each built once from the IR's. Internal: not an
 * API.
 */
package dev.fleetc.io.blocks;
