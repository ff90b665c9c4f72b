package dev.fleetc.compiler.link;

import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.WRITE;

import com.google.common.hash.HashCode;
import com.google.common.hash.Hashing;
import dev.fleetc.compiler.ir.Tensor;
import java.io.Closeable;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;

/** A model's packed weights as the library holds them. Only one is in memory at a time. */
final class WeightFile implements Closeable {
  /** A channel copies what it writes to a buffer that it keeps, so large writes go in pieces. */
  private static final int PIECE_BYTES = 1 << 20;

  private final FileChannel channel;
  private final ByteOrder order;
  private final Map<HashCode, Long> offsets = new HashMap<>();

  WeightFile(Path file, ByteOrder order) throws IOException {
    this.channel = FileChannel.open(file, CREATE_NEW, WRITE);
    this.order = order;
  }

  /** Returns the weight's aligned offset. Equal bytes are stored once. */
  long add(Tensor weight) {
    ByteBuffer bytes = inOrder(weight, order).bytes();
    return offsets.computeIfAbsent(
        Hashing.sha256().hashBytes(bytes.duplicate()), unused -> append(bytes));
  }

  @Override
  public void close() throws IOException {
    channel.close();
  }

  static Tensor inOrder(Tensor weight, ByteOrder order) {
    int unusedBits = Long.SIZE - weight.dtype().bits();
    return order.equals(ByteOrder.LITTLE_ENDIAN)
        ? weight
        : Tensor.ofBits(weight.type(), i -> Long.reverseBytes(weight.bits(i)) >>> unusedBits);
  }

  private long append(ByteBuffer bytes) {
    try {
      long offset = channel.position();
      write(bytes);
      write(ByteBuffer.allocate(Math.floorMod(-channel.position(), WorkspacePlan.ALIGNMENT)));
      return offset;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private void write(ByteBuffer bytes) throws IOException {
    for (int done = 0; done < bytes.limit(); ) {
      done += channel.write(bytes.slice(done, Math.min(PIECE_BYTES, bytes.limit() - done)));
    }
  }
}
