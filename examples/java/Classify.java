import dev.fleetc.client.Artifact;
import dev.fleetc.client.ElementType;
import dev.fleetc.client.Tensor;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.Map;
import java.util.stream.IntStream;

/** Calls fashion-cnn from many threads. Usage: Classify OUTPUT/fashion-cnn VARIANT */
public final class Classify {
  private static final int SIDE = 28;
  private static final int CALLS = 64;

  public static void main(String[] args) throws IOException {
    try (Artifact model = Artifact.load(Path.of(args[0]), args[1])) {
      long trousers =
          IntStream.range(0, CALLS)
              .parallel()
              .mapToObj(i -> model.run(Map.of("image", drawTrousers())).get("logits").toFloats())
              .filter(
                  logits -> IntStream.range(0, 10).allMatch(i -> i == 1 || logits[1] > logits[i]))
              .count();
      System.out.println(model.target() + ": " + trousers + " of " + CALLS + " are trousers");
    }
  }

  private static Tensor drawTrousers() {
    byte[] pixels = new byte[SIDE * SIDE];
    for (int y = 0; y < SIDE; y++) {
      for (int x = 9; x < 19; x++) {
        pixels[y * SIDE + x] = (byte) (y < 9 || x < 13 || x > 14 ? 200 : 0);
      }
    }
    return Tensor.of(ElementType.U8, ByteBuffer.wrap(pixels), 1, 1, SIDE, SIDE);
  }
}
