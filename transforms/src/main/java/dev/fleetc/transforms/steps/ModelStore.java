package dev.fleetc.transforms.steps;

import com.google.protobuf.InvalidProtocolBufferException;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.ir.Op;
import dev.fleetc.compiler.ir.Parser;
import dev.fleetc.compiler.ir.Printer;
import dev.fleetc.compiler.ir.Tensor;
import dev.fleetc.compiler.pass.Lifter;
import dev.fleetc.io.store.Cache;
import dev.fleetc.transforms.records.StoredModel;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Models in the cache: printed IR that names its weights, each a blob of its own, by digest. */
final class ModelStore {
  private static final int FORMAT_VERSION = 1;

  private ModelStore() {}

  /** Keeps the model, and returns its digest. */
  static String put(Cache cache, Model model) {
    StoredModel stored =
        StoredModel.newBuilder()
            .setFormatVersion(FORMAT_VERSION)
            .setText(Printer.print(model, weight -> cache.put(weight.bytes())))
            .addAllFunctions(
                Lifter.calls(model).stream()
                    .map(call -> ((Op.Call) call.op()).function().text())
                    .distinct()
                    .toList())
            .build();
    return cache.put(ByteBuffer.wrap(stored.toByteArray()));
  }

  static Model get(Cache cache, String digest) {
    Map<String, ByteBuffer> weights = new HashMap<>();
    return Parser.parseModel(
        stored(cache, digest).getText(),
        (name, type) -> Tensor.wrap(type, weights.computeIfAbsent(name, cache::get)));
  }

  /** The printed functions of a lifted model, without reading its weights. */
  static List<String> functions(Cache cache, String digest) {
    return stored(cache, digest).getFunctionsList();
  }

  private static StoredModel stored(Cache cache, String digest) {
    try {
      return StoredModel.parseFrom(cache.get(digest));
    } catch (InvalidProtocolBufferException e) {
      throw new IllegalStateException(digest + " is not a stored model", e);
    }
  }
}
