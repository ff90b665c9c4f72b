package dev.fleetc.transforms.steps;

import dev.fleetc.compiler.execute.NativeModel;
import dev.fleetc.compiler.ir.Model;
import dev.fleetc.compiler.ir.Tensor;
import dev.fleetc.compiler.link.ArtifactName;
import dev.fleetc.compiler.pass.Lifter;
import dev.fleetc.compiler.quantize.Engine;
import dev.fleetc.compiler.target.Target;
import dev.fleetc.compiler.target.Targets;
import dev.fleetc.transforms.records.Job;
import dev.fleetc.transforms.records.Source;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/** Runs the quantizer's models as compiled code on this worker, with objects from the cache. */
record HostEngine(Job job, Ledger ledger, Path scratch) implements Engine {
  @Override
  public Session load(Model flat) throws IOException {
    Model lifted = Lifter.lift(flat);
    Target host = Targets.host();
    ledger.use(job, host, "gate", lifted, Calls.describe(lifted, host, Map.of(), List.of()));
    return open(lifted);
  }

  Session open(Model lifted) throws IOException {
    Target host = Targets.host();
    Source source = job.getSource();
    ArtifactName name =
        new ArtifactName(source.getModel(), source.getVersion(), host.name(), job.getVariant());
    Path library =
        ledger
            .backendFor(lifted, host)
            .linkShared(lifted, name, Files.createTempDirectory(scratch, "host"));
    return new Session() {
      private NativeModel model = NativeModel.open(library);

      @Override
      public void reset() {
        model.close();
        model = NativeModel.open(library);
      }

      @Override
      public List<Tensor> run(List<Tensor> inputs) {
        return model.run(inputs);
      }

      @Override
      public void close() throws IOException {
        model.close();
        Files.delete(library);
      }
    };
  }
}
