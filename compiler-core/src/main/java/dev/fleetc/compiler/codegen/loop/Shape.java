package dev.fleetc.compiler.codegen.loop;

/** The type of a value: a vector of any number of lanes, or with one lane a scalar. */
public record Shape(Scalar scalar, int lanes) {
  @Override
  public String toString() {
    return lanes == 1 ? scalar.toString() : "<" + lanes + " x " + scalar + ">";
  }
}
