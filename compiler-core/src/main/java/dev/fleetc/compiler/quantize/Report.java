package dev.fleetc.compiler.quantize;

import java.io.Serializable;
import java.util.List;

/**
 * What the gate measured and chose. All numbers are finite. The fractions are shares of the default
 * signature's multiply-adds at the samples' sizes.
 *
 * @param outputs the float outputs
 * @param contractions all of them, in the order of the graph
 */
public record Report(
    double minSqnrDb,
    List<Output> outputs,
    List<Contraction> contractions,
    double quantizedMacFraction,
    double integerMacFraction,
    SampleCount calibration,
    SampleCount evaluation)
    implements Serializable {
  /**
   * One float output of the published variant.
   *
   * @param sqnrDb from -200 to 200, which stands for no noise at all
   * @param exercised whether the original reaches 0.01 on some sample
   * @param judged whether the gate went by this output
   */
  public record Output(String name, double sqnrDb, boolean exercised, boolean judged)
      implements Serializable {}

  /**
   * One product or convolution.
   *
   * @param method "int8" or "float"
   * @param inputScale of its u8 input; like the zero point, 0 where it was never a candidate
   * @param multiplyAdds in the average call
   * @param reason why it stayed float, or empty
   */
  public record Contraction(
      String source,
      String method,
      float inputScale,
      int inputZeroPoint,
      long multiplyAdds,
      String reason)
      implements Serializable {}
}
