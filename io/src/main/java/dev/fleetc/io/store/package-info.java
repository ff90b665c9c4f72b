/** Files behind Beam's file systems, and the content-addressed cache. Internal: not an API. */
package dev.fleetc.io.store;
