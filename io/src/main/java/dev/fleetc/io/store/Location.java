package dev.fleetc.io.store;

import com.google.common.base.CharMatcher;
import com.google.common.hash.Hashing;
import com.google.common.hash.HashingInputStream;
import com.google.common.io.ByteStreams;
import java.io.File;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.channels.ReadableByteChannel;
import java.nio.channels.WritableByteChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.beam.sdk.io.FileSystems;
import org.apache.beam.sdk.io.fs.EmptyMatchTreatment;
import org.apache.beam.sdk.io.fs.MoveOptions;
import org.apache.beam.sdk.io.fs.ResourceId;
import org.apache.beam.sdk.util.MimeTypes;

/**
 * A file or a folder on one of Beam's file systems. Its name is taken literally, never as a glob,
 * and a file appears whole or not at all.
 */
public record Location(String uri) {
  private static final Pattern SCHEME = Pattern.compile("([a-zA-Z][-a-zA-Z0-9+.]*)://");

  /** Smaller files are copied to the heap, since a process may hold only so many mappings. */
  private static final int LEAST_MAPPED_BYTES = 256 << 10;

  /** Takes what a user typed: a local path, a {@code file:} URI, or another file system's URI. */
  public static Location of(String text) {
    String path = text.replaceFirst("^file:(//)?(?=/)", "");
    Matcher scheme = SCHEME.matcher(path);
    if (!scheme.lookingAt()) {
      return new Location(Path.of(path).toAbsolutePath().normalize().toString());
    }
    try {
      FileSystems.matchNewResource(path, true);
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException(
          text + ": this release has no file system for " + scheme.group() + "; give a local path",
          e);
    }
    return new Location(CharMatcher.is('/').trimTrailingFrom(path));
  }

  public static Location of(Path path) {
    return of(path.toString());
  }

  public boolean isLocal() {
    return uri.startsWith("/");
  }

  /** The location at a path below this one; for an empty path, this one. */
  public Location resolve(String path) {
    return path.isEmpty() ? this : new Location(prefix() + path);
  }

  public Location parent() {
    return new Location(uri.substring(0, Math.max(1, uri.lastIndexOf('/'))));
  }

  public String name() {
    return uri.substring(uri.lastIndexOf('/') + 1);
  }

  /** The path from this folder down to the other location, if that lies in it. Links count. */
  public Optional<String> pathTo(Location other) {
    String folder = withoutLinks().prefix();
    return Optional.of(other.withoutLinks().prefix())
        .filter(inner -> inner.startsWith(folder))
        .map(inner -> CharMatcher.is('/').trimTrailingFrom(inner.substring(folder.length())));
  }

  /** The bytes of the file, or nothing if it cannot be opened. A large local file is mapped. */
  public Optional<ByteBuffer> read() {
    return reading(
        channel ->
            channel instanceof FileChannel file && file.size() >= LEAST_MAPPED_BYTES
                ? file.map(FileChannel.MapMode.READ_ONLY, 0, file.size())
                : ByteBuffer.wrap(Channels.newInputStream(channel).readAllBytes()));
  }

  public Optional<byte[]> readBytes() {
    return reading(channel -> Channels.newInputStream(channel).readAllBytes());
  }

  /** The file's SHA-256, in hex. */
  public Optional<String> digest() {
    return reading(
        channel -> {
          var stream = new HashingInputStream(Hashing.sha256(), Channels.newInputStream(channel));
          ByteStreams.exhaust(stream);
          return stream.hash().toString();
        });
  }

  /** The file on this machine: itself if it is local, else a copy in the given folder. */
  public Optional<Path> toLocal(Path scratch) {
    return reading(
        channel -> {
          if (isLocal()) {
            return Path.of(uri);
          }
          Path copy = Files.createTempDirectory(scratch, "copy").resolve(name());
          Files.copy(Channels.newInputStream(channel), copy);
          return copy;
        });
  }

  public boolean isFile() {
    return reading(channel -> true).isPresent();
  }

  public void write(byte[] bytes) {
    write(ByteBuffer.wrap(bytes));
  }

  public void write(ByteBuffer bytes) {
    writing(
        channel -> {
          // In pieces, because a channel copies what it is given to native memory.
          for (int at = bytes.position(); at < bytes.limit(); ) {
            at += channel.write(bytes.slice(at, Math.min(1 << 20, bytes.limit() - at)));
          }
        });
  }

  /** A program stays one, where the file system knows of that. */
  public void copyFrom(Path file) {
    writing(channel -> Files.copy(file, Channels.newOutputStream(channel)));
    if (isLocal() && Files.isExecutable(file)) {
      new File(uri).setExecutable(true, false);
    }
  }

  /** Replaces the other file with this one. */
  public void moveTo(Location other) {
    try {
      FileSystems.rename(List.of(file()), List.of(other.file()));
    } catch (IOException e) {
      throw new StoreException("write", other, e);
    }
  }

  /** Deletes this file, if it exists. */
  public void delete() {
    try {
      FileSystems.delete(List.of(file()), MoveOptions.StandardMoveOptions.IGNORE_MISSING_FILES);
    } catch (IOException e) {
      throw new StoreException("delete", this, e);
    }
  }

  /** Deletes this folder and the files directly in it. */
  public void deleteFolder() {
    List<ResourceId> doomed = new ArrayList<>();
    list(name -> !name.contains("/")).forEach(name -> doomed.add(resolve(name).file()));
    if (isLocal()) {
      doomed.add(file());
    }
    try {
      FileSystems.delete(doomed);
    } catch (IOException e) {
      throw new StoreException("delete", this, e);
    }
  }

  /**
   * The sorted paths of the files below this folder. A path is listed if the filter takes it and
   * every folder on the way to it. A folder that cannot be read is listed with a closing slash.
   */
  public List<String> list(Predicate<String> filter) {
    try {
      Stream<String> paths =
          isLocal()
              ? LocalListing.of(Path.of(uri), filter).stream()
              : FileSystems.match(prefix() + "**", EmptyMatchTreatment.ALLOW).metadata().stream()
                  .map(match -> match.resourceId().toString().substring(prefix().length()))
                  .filter(path -> !path.endsWith("/") && takesAllSteps(filter, path));
      return paths.sorted().toList();
    } catch (IOException e) {
      throw new StoreException("list", this, e);
    }
  }

  @Override
  public String toString() {
    return uri;
  }

  private static boolean takesAllSteps(Predicate<String> filter, String path) {
    return IntStream.rangeClosed(1, path.length())
        .filter(end -> end == path.length() || path.charAt(end) == '/')
        .allMatch(end -> filter.test(path.substring(0, end)));
  }

  private String prefix() {
    return uri.endsWith("/") ? uri : uri + "/";
  }

  private ResourceId file() {
    return FileSystems.matchNewResource(uri, false);
  }

  private Location withoutLinks() {
    try {
      return isLocal() ? new Location(new File(uri).getCanonicalPath()) : this;
    } catch (IOException e) {
      throw new StoreException("resolve", this, e);
    }
  }

  private interface Reader<T> {
    T read(ReadableByteChannel channel) throws IOException;
  }

  private interface Writer {
    void write(WritableByteChannel channel) throws IOException;
  }

  private <T> Optional<T> reading(Reader<T> reader) {
    try (ReadableByteChannel channel = FileSystems.open(file())) {
      return Optional.of(reader.read(channel));
    } catch (FileNotFoundException e) {
      return Optional.empty();
    } catch (IOException e) {
      throw new StoreException("read", this, e);
    }
  }

  private void writing(Writer writer) {
    Location draft = parent().resolve("." + UUID.randomUUID() + ".tmp");
    try (WritableByteChannel channel = FileSystems.create(draft.file(), MimeTypes.BINARY)) {
      writer.write(channel);
    } catch (IOException e) {
      try {
        FileSystems.delete(List.of(draft.file()));
      } catch (IOException second) {
        e.addSuppressed(second);
      }
      throw new StoreException("write", this, e);
    }
    draft.moveTo(this);
  }
}
