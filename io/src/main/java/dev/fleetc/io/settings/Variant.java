package dev.fleetc.io.settings;

import java.util.Arrays;
import java.util.List;
import java.util.Locale;

/** The precisions in which a model can be asked for. */
public enum Variant {
  ORIGINAL(true),
  INT8(true),
  INT8_DYNAMIC(false),
  INT8_WEIGHTS(false),
  INT4_WEIGHTS(false);

  private final boolean implemented;

  Variant(boolean implemented) {
    this.implemented = implemented;
  }

  public static List<String> names() {
    return Arrays.stream(values()).map(Variant::toString).toList();
  }

  public static Variant named(String name) {
    return values()[names().indexOf(name)];
  }

  public boolean isImplemented() {
    return implemented;
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT).replace('_', '-');
  }
}
