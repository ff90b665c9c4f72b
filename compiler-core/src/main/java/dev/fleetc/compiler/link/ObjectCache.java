package dev.fleetc.compiler.link;

import com.google.common.base.Suppliers;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;

/** Keeps compiled objects. Several threads call it at once. */
public interface ObjectCache {
  /** The object under a key of 64 hex digits. One that is missing is compiled and kept. */
  byte[] get(String key, Supplier<byte[]> compile);

  /** A cache without a bound, which lasts as long as it is referred to. */
  static ObjectCache inMemory() {
    Map<String, Supplier<byte[]>> objects = new ConcurrentHashMap<>();
    return (key, compile) ->
        objects.computeIfAbsent(key, k -> Suppliers.memoize(compile::get)).get();
  }
}
