package dev.fleetc.io.store;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Optional;
import java.util.regex.Pattern;

/**
 * The content-addressed store. A blob is named by its digest, and a result is the digest of the
 * blob that some work gave. Every read is verified: what is damaged counts as absent, and is
 * replaced by the next write.
 */
public final class Cache {
  private static final String FORMAT_VERSION = "v1";
  private static final Pattern DIGEST = Pattern.compile("[0-9a-f]{64}");

  private final Location root;

  public Cache(Location folder) {
    this.root = folder.resolve(FORMAT_VERSION);
  }

  /** Keeps the bytes, and returns their digest. */
  public String put(ByteBuffer bytes) {
    String digest = Digests.of(bytes);
    if (!blob(digest).digest().equals(Optional.of(digest))) {
      blob(digest).write(bytes);
    }
    return digest;
  }

  /** A blob that this run has put. */
  public ByteBuffer get(String digest) {
    return verified(digest)
        .orElseThrow(
            () ->
                new StoreException(
                    "read", blob(digest), new IOException("it was damaged during the run")));
  }

  /** The result of the work that the key describes, if it was recorded and is intact. */
  public Optional<byte[]> result(String key) {
    return entry(key)
        .readBytes()
        .map(bytes -> new String(bytes, UTF_8))
        .filter(text -> text.length() == 2 * 64 && text.startsWith(Digests.of(key)))
        .map(text -> text.substring(64))
        .filter(DIGEST.asMatchPredicate())
        .flatMap(this::verified)
        .map(
            buffer -> {
              byte[] bytes = new byte[buffer.remaining()];
              buffer.get(bytes);
              return bytes;
            });
  }

  public void putResult(String key, byte[] result) {
    // An entry repeats its key, so that one under the wrong name is not believed.
    entry(key).write((Digests.of(key) + put(ByteBuffer.wrap(result))).getBytes(UTF_8));
  }

  private Optional<ByteBuffer> verified(String digest) {
    return blob(digest).read().filter(bytes -> Digests.of(bytes).equals(digest));
  }

  private Location blob(String digest) {
    return sharded("blobs", digest);
  }

  private Location entry(String key) {
    return sharded("results", Digests.of(key));
  }

  private Location sharded(String kind, String digest) {
    return root.resolve(kind + "/" + digest.substring(0, 2) + "/" + digest);
  }
}
