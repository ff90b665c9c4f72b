package dev.fleetc.compiler.link;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import com.google.common.base.Ascii;
import com.google.common.base.Strings;
import com.google.common.collect.HashMultiset;
import com.google.common.collect.Multiset;
import dev.fleetc.compiler.ir.Function;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.ir.Node;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.pass.Lifter;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * The names that profilers show for a library's functions. Models share a function's object, so it
 * is compiled under a blank name, which each link fills in. That costs no run of a tool.
 */
final class Symbols {
  private static final int MAX_PART = 64;

  /** Longer than any name. */
  static final String BLANK = Strings.padEnd("fleetc_function", 3 * MAX_PART, '_');

  private Symbols() {}

  /**
   * Each distinct function's name, such as {@code fleetc_resnet.conv_2.and_3_more}: the model's,
   * that of the function's first call, and the number of further calls that share the code.
   */
  static Map<Function, String> of(Model lifted, ArtifactName artifact) {
    Map<Function, List<String>> calls = new LinkedHashMap<>();
    for (Node node : Lifter.calls(lifted)) {
      Op.Call call = (Op.Call) node.op();
      calls.computeIfAbsent(call.function(), unused -> new ArrayList<>()).add(call.name());
    }
    Map<Function, String> symbols = new LinkedHashMap<>();
    Multiset<String> taken = HashMultiset.create();
    calls.forEach(
        (function, names) -> {
          String name = "fleetc_" + part(artifact.model()) + "." + part(names.get(0));
          int earlier = taken.add(name, 1);
          symbols.put(
              function,
              name
                  + (earlier == 0 ? "" : "." + (earlier + 1))
                  + (names.size() == 1 ? "" : ".and_" + (names.size() - 1) + "_more"));
        });
    return symbols;
  }

  /** The object with the name in place of the blank. ELF ends a name at its first zero byte. */
  static byte[] fillIn(byte[] object, String name) {
    return new String(object, ISO_8859_1)
        .replace(BLANK, Strings.padEnd(name, BLANK.length(), '\0'))
        .getBytes(ISO_8859_1);
  }

  private static String part(String text) {
    return Ascii.truncate(text.replaceAll("\\W", "_"), MAX_PART, "");
  }
}
