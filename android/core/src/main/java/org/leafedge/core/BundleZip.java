package org.leafedge.core;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipInputStream;

/** Unpacks a bundle from a stream, which is all that a file picker gives. */
public final class BundleZip {
  private static final long ROOM_TO_LEAVE = 32 << 20;

  private BundleZip() {}

  /** Fills a new folder, without the test photos. After a failure the folder is gone. */
  public static LeafBundle unpack(InputStream zip, File folder) throws BundleException {
    if (folder.exists()) throw new IllegalArgumentException(folder + " exists already");
    try {
      Files.createDirectories(folder.toPath());
      extract(zip, folder, folder.getUsableSpace() - ROOM_TO_LEAVE);
      return open(folder);
    } catch (IOException | IllegalArgumentException error) {
      delete(folder);
      throw new BundleException(
          "The zip cannot be unpacked (" + error.getMessage() + "). Copy it again.", error);
    } catch (BundleException error) {
      delete(folder);
      throw error;
    }
  }

  /** The bundle in a folder that {@link #unpack} filled. Zipping a folder nests it one deeper. */
  public static LeafBundle open(File folder) throws BundleException {
    File[] nested = folder.listFiles(each -> new File(each, LeafBundle.FILE).isFile());
    boolean isNested = nested != null && nested.length == 1;
    return LeafBundle.read(isNested ? nested[0] : folder);
  }

  /** Removes a folder that {@link #unpack} filled. */
  public static void delete(File folder) {
    try (Stream<Path> paths = Files.walk(folder.toPath())) {
      paths.sorted(Comparator.reverseOrder()).forEach(path -> path.toFile().delete());
    } catch (IOException alreadyGone) {
      // Nothing is left to remove.
    }
  }

  static boolean leavesItsFolder(String name) {
    return name.matches("([/\\\\]|[A-Za-z]:).*") || partsOf(name).contains("..");
  }

  /** {@code room} counts the bytes that really come, because a zip can lie about its sizes. */
  static void extract(InputStream zip, File folder, long room) throws IOException, BundleException {
    ZipInputStream entries = new ZipInputStream(zip);
    byte[] block = new byte[1 << 16];
    for (ZipEntry entry; (entry = entries.getNextEntry()) != null; ) {
      String name = entry.getName().replace('\\', '/');
      if (leavesItsFolder(name)) {
        throw new BundleException(
            "The zip holds the path " + name + ", which leaves its folder. Export it again.");
      }
      if (name.endsWith("/") || name.matches("(.*/)?tests/photos/.*")) continue;
      Path target = new File(folder, name).toPath();
      Files.createDirectories(target.getParent());
      try (OutputStream file = Files.newOutputStream(target)) {
        for (int count; (count = entries.read(block)) >= 0; ) {
          room -= count;
          if (room < 0) throw new BundleException("The bundle does not fit. Free some storage.");
          file.write(block, 0, count);
        }
      }
    }
  }

  private static List<String> partsOf(String name) {
    return Arrays.asList(name.split("[/\\\\]"));
  }
}
