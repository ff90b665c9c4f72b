package dev.fleetc.io.store;

import java.io.IOException;
import java.nio.file.FileSystemLoopException;
import java.nio.file.FileVisitOption;
import java.nio.file.FileVisitResult;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.SimpleFileVisitor;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;

/**
 * Lists a local folder. Beam's own listing would read {@code *} and {@code [} in the folder's name
 * as a pattern, descend into every cache and {@code .git}, and follow links in circles.
 */
final class LocalListing extends SimpleFileVisitor<Path> {
  private final Path root;
  private final Predicate<String> filter;
  private final List<String> paths = new ArrayList<>();

  private LocalListing(Path root, Predicate<String> filter) {
    this.root = root;
    this.filter = filter;
  }

  static List<String> of(Path root, Predicate<String> filter) throws IOException {
    LocalListing listing = new LocalListing(root, filter);
    if (Files.isDirectory(root)) {
      Files.walkFileTree(root, Set.of(FileVisitOption.FOLLOW_LINKS), Integer.MAX_VALUE, listing);
    }
    return listing.paths;
  }

  @Override
  public FileVisitResult preVisitDirectory(Path folder, BasicFileAttributes attributes) {
    return folder.equals(root) || filter.test(name(folder))
        ? FileVisitResult.CONTINUE
        : FileVisitResult.SKIP_SUBTREE;
  }

  @Override
  public FileVisitResult visitFile(Path file, BasicFileAttributes attributes) {
    // A broken link is listed, so that it is missed by name. Reading a pipe would hang.
    if (!attributes.isOther() && filter.test(name(file))) {
      paths.add(name(file));
    }
    return FileVisitResult.CONTINUE;
  }

  @Override
  public FileVisitResult visitFileFailed(Path file, IOException fault) throws IOException {
    if (file.equals(root)) {
      throw fault;
    }
    if (!(fault instanceof FileSystemLoopException || fault instanceof NoSuchFileException)
        && filter.test(name(file))) {
      paths.add(name(file) + "/");
    }
    return FileVisitResult.CONTINUE;
  }

  private String name(Path path) {
    return root.relativize(path).toString();
  }
}
