package dev.fleetc.io.onnx;

import dev.fleetc.compiler.ir.Model;
import dev.fleetc.io.importer.Inspection;
import dev.fleetc.io.importer.ModelImporter;
import dev.fleetc.io.importer.ModelSource;
import dev.fleetc.io.importer.Overrides;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Optional;

/** Imports ONNX files. docs/onnx.md says what it reads. */
public final class OnnxImporter implements ModelImporter {
  /** The name of an ONNX model's one signature. */
  static final String SIGNATURE = "main";

  @Override
  public String format() {
    return "ONNX";
  }

  @Override
  public boolean reads(String fileName) {
    return fileName.endsWith(".onnx");
  }

  @Override
  public Inspection inspect(ModelSource source, Overrides overrides) throws IOException {
    OnnxFile file = OnnxFile.read(source.file());
    try {
      GraphImport graph = new GraphImport(file, overrides, new StoredTensors(source.sideFiles()));
      Optional<Model> model = graph.model();
      return new Inspection(
          format() + ", opset " + file.opset(),
          List.of(graph.signature()),
          Survey.operations(file.graph()),
          Survey.weightBytes(file.graph()),
          graph.problems(),
          model);
    } catch (UncheckedIOException e) {
      throw e.getCause();
    }
  }
}
