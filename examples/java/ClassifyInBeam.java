import static org.apache.beam.sdk.values.TypeDescriptors.strings;

import dev.fleetc.beam.RunModel;
import dev.fleetc.beam.TensorCoder;
import dev.fleetc.client.ElementType;
import dev.fleetc.client.Tensor;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Map;
import org.apache.beam.sdk.Pipeline;
import org.apache.beam.sdk.coders.KvCoder;
import org.apache.beam.sdk.coders.StringUtf8Coder;
import org.apache.beam.sdk.io.TextIO;
import org.apache.beam.sdk.options.PipelineOptionsFactory;
import org.apache.beam.sdk.transforms.MapElements;
import org.apache.beam.sdk.values.KV;
import org.apache.beam.sdk.values.TypeDescriptor;

/**
 * Batch inference with fashion-cnn. Each line of IMAGES has a key and 784 pixels, with commas
 * between them. CLASSES gets each key's class, and CLASSES.refused the images of another size.
 *
 * <p>Usage: ClassifyInBeam OUTPUT/fashion-cnn VARIANT IMAGES CLASSES [Beam options]
 */
public final class ClassifyInBeam {
  private static final int SIDE = 28;

  public static void main(String[] args) {
    String[] beamOptions = Arrays.copyOfRange(args, 4, args.length);
    Pipeline pipeline = Pipeline.create(PipelineOptionsFactory.fromArgs(beamOptions).create());
    var results =
        pipeline
            .apply("Read", TextIO.read().from(args[2]))
            .apply(
                "Parse",
                MapElements.into(new TypeDescriptor<KV<String, Map<String, Tensor>>>() {})
                    .via(ClassifyInBeam::parse))
            .setCoder(KvCoder.of(StringUtf8Coder.of(), TensorCoder.byName()))
            .apply("Classify", RunModel.of(args[0], args[1]));
    results
        .output()
        .apply("Pick", MapElements.into(strings()).via(x -> x.getKey() + "," + best(x.getValue())))
        .apply("Write", TextIO.write().to(args[3]).withoutSharding());
    results
        .failures()
        .apply("Explain", MapElements.into(strings()).via(x -> x.getKey() + "," + x.getValue()))
        .apply("Write refused", TextIO.write().to(args[3] + ".refused").withoutSharding());
    pipeline.run().waitUntilFinish();
  }

  private static KV<String, Map<String, Tensor>> parse(String line) {
    String[] fields = line.split(",");
    byte[] pixels = new byte[fields.length - 1];
    for (int i = 0; i < pixels.length; i++) {
      pixels[i] = (byte) Integer.parseInt(fields[i + 1].strip());
    }
    long[] shape =
        pixels.length == SIDE * SIDE ? new long[] {1, 1, SIDE, SIDE} : new long[] {pixels.length};
    return KV.of(
        fields[0], Map.of("image", Tensor.of(ElementType.U8, ByteBuffer.wrap(pixels), shape)));
  }

  private static int best(Map<String, Tensor> outputs) {
    float[] logits = outputs.get("logits").toFloats();
    int best = 0;
    for (int i = 1; i < logits.length; i++) {
      best = logits[i] > logits[best] ? i : best;
    }
    return best;
  }
}
