package dev.fleetc.io.store;

import java.io.IOException;

/** A fault of a store, such as a full disk. It fails the run, where trying again may help. */
public final class StoreException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  public StoreException(String action, Location location, IOException cause) {
    super("cannot " + action + " " + location + ": " + cause.getMessage(), cause);
  }
}
