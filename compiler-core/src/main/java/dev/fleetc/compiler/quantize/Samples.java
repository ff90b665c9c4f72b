package dev.fleetc.compiler.quantize;

import dev.fleetc.compiler.ModelException;
import dev.fleetc.compiler.ir.Tensor;
import java.io.IOException;
import java.util.List;

/** Calls of a model's default signature, streamed in the same order as often as asked. */
@FunctionalInterface
public interface Samples {
  void forEach(Visitor visitor) throws IOException;

  /** Takes the samples one by one. */
  @FunctionalInterface
  interface Visitor {
    void accept(Sample sample) throws IOException;
  }

  /** One call, with the name by which messages know it. */
  record Sample(String name, List<Tensor> inputs) {
    List<Tensor> runOn(Engine.Session session) throws IOException {
      try {
        return session.run(inputs);
      } catch (ModelException e) {
        throw e.at(name);
      }
    }
  }
}
