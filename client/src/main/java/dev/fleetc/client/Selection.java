package dev.fleetc.client;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.sun.jna.Platform;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.security.DigestOutputStream;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Follows {@code current.json} to the best library that this processor runs. */
final class Selection {
  /** By JNA's name of the architecture, the best first. */
  private static final Map<String, List<String>> TARGETS =
      Map.of(
          "x86-64", List.of("x86-64-v4-vnni", "x86-64-v3", "x86-64-v2"),
          "x86", List.of("i686"),
          "aarch64", List.of("arm64-i8mm", "arm64-dotprod", "arm64"),
          "ppc64le", List.of("ppc64le"),
          "s390x", List.of("s390x"),
          "riscv64", List.of("riscv64-v", "riscv64"),
          "loongarch64", List.of("loong64"));

  private static final int ATTEMPTS = 6;
  private static final long PAUSE_MILLIS = 200;
  private static final ObjectMapper JSON = new ObjectMapper();

  /** A file is damaged, or a build is just replacing it. */
  private static final class Mismatch extends IOException {
    private static final long serialVersionUID = 1;

    Mismatch(String path) {
      super(path + " does not have its published digest");
    }
  }

  private Selection() {}

  static JsonNode current(ModelFolder folder) throws IOException {
    JsonNode current = JSON.readTree(folder.fetch("current.json").toFile());
    if (current.path("format_version").asInt() != 1) {
      throw new IOException("current.json does not have format_version 1");
    }
    return current;
  }

  static Library load(ModelFolder folder, String variant, String version) throws IOException {
    for (int attempt = 1; ; attempt++) {
      try {
        return loadBest(folder, variant, version);
      } catch (Mismatch e) {
        if (attempt == ATTEMPTS) {
          throw e;
        }
        pause();
      }
    }
  }

  private static Library loadBest(ModelFolder folder, String variant, String version)
      throws IOException {
    List<String> targets = TARGETS.getOrDefault(Platform.ARCH, List.of());
    List<JsonNode> entries = new ArrayList<>();
    current(folder).path("artifacts").forEach(entries::add);
    Function<JsonNode, Integer> rank = entry -> targets.indexOf(entry.path("target").asText());
    List<JsonNode> candidates =
        entries.stream()
            .filter(entry -> entry.path("version").asText().equals(version))
            .filter(
                entry -> entry.path("variant").asText().equals(variant) && rank.apply(entry) >= 0)
            .sorted(
                Comparator.comparing((JsonNode entry) -> entry.path("stale").asBoolean())
                    .thenComparing(rank))
            .toList();
    for (JsonNode entry : candidates) {
      Library library = open(folder, entry);
      if (library.isSupported()) {
        return library;
      }
      library.close();
    }
    throw new IOException(
        "no artifact of version %s and variant %s runs on this processor; there are %s"
            .formatted(version, variant, entries.stream().map(Selection::path).toList()));
  }

  private static Library open(ModelFolder folder, JsonNode entry) throws IOException {
    String manifestPath = path(entry) + "/manifest.json";
    byte[] manifest = Files.readAllBytes(folder.fetch(manifestPath));
    require(sha256().digest(manifest), entry.path("manifest_digest"), manifestPath);
    Map.Entry<String, JsonNode> listed =
        JSON.readTree(manifest).path("files").properties().stream()
            .filter(file -> file.getKey().endsWith(".so"))
            .findFirst()
            .orElseThrow(() -> new IOException(manifestPath + " lists no shared library"));

    String path = path(entry) + "/" + listed.getKey();
    Path file = folder.fetch(path);
    Object identity = identity(file);
    try (InputStream in = Files.newInputStream(file)) {
      MessageDigest digest = sha256();
      in.transferTo(new DigestOutputStream(OutputStream.nullOutputStream(), digest));
      require(digest.digest(), listed.getValue(), path);
      Library library = Library.open(file);
      // A build may have replaced the file between the check and the load.
      if (!identity.equals(identity(file))) {
        library.close();
        throw new Mismatch(path);
      }
      return library;
    }
  }

  private static String path(JsonNode entry) {
    return Stream.of("version", "target", "variant")
        .map(field -> entry.path(field).asText())
        .collect(Collectors.joining("/"));
  }

  private static Object identity(Path file) throws IOException {
    return Files.readAttributes(file, BasicFileAttributes.class).fileKey();
  }

  private static void require(byte[] digest, JsonNode published, String path) throws Mismatch {
    if (!HexFormat.of().formatHex(digest).equals(published.asText())) {
      throw new Mismatch(path);
    }
  }

  private static MessageDigest sha256() {
    try {
      return MessageDigest.getInstance("SHA-256");
    } catch (NoSuchAlgorithmException e) {
      throw new AssertionError("every JDK has SHA-256", e);
    }
  }

  private static void pause() throws InterruptedIOException {
    try {
      Thread.sleep(PAUSE_MILLIS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new InterruptedIOException("interrupted while a build replaced the artifact");
    }
  }
}
