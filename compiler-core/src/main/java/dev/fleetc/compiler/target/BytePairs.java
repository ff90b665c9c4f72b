package dev.fleetc.compiler.target;

/** When x86's pmaddubsw, which adds two neighbouring products in 16 bits, is exact and pays. */
public final class BytePairs {
  /** The greatest sum of two weights whose product with 255 fits 16 bits. */
  public static final int SAFE_SUM = 128;

  /** The greatest sum of two inputs whose product with any weight fits 16 bits. */
  public static final int SAFE_INPUT_SUM = 256;

  /**
   * The least depth at which the instruction pays. A shallower layer spends its time on its
   * results.
   */
  public static final int LEAST_DEPTH = 16;

  private BytePairs() {}
}
