package dev.fleetc.compiler.quantize;

/** A way to more accuracy that changes numbers and never code. They are tried in this order. */
enum Technique {
  /** Balances the channels of the images between convolutions. */
  EQUALIZATION("cross-layer equalization"),
  /** Moves the outliers of the inputs of products into their weights. */
  SMOOTHING("smoothing of outliers"),
  /** Gives each tensor the range of the method that measures best, and not its extremes. */
  CLIPPING("ranges chosen by error"),
  ROUNDING("error-compensating rounding"),
  /** Takes the mean error of each channel's sums out of its bias. */
  BIAS_CORRECTION("bias correction");

  private final String words;

  Technique(String words) {
    this.words = words;
  }

  boolean narrowsRanges() {
    return this == EQUALIZATION || this == SMOOTHING || this == CLIPPING;
  }

  @Override
  public String toString() {
    return words;
  }
}
