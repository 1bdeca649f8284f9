package org.leafedge.app;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.util.zip.ZipEntry;
import java.util.zip.ZipInputStream;

/** The folders that bundles are unpacked into. */
final class Folders {
  private static final String DESCRIPTION = "bundle.json";
  private static final long ROOM_TO_LEAVE = 32 << 20;

  private Folders() {}

  static File inside(File folder, String path) throws IOException {
    File file = new File(folder, path);
    if (!file.getCanonicalPath().startsWith(folder.getCanonicalPath() + File.separator)) {
      throw new Problem("zip", "the path " + path + " leaves its folder");
    }
    return file;
  }

  /**
   * Fills a new folder from a stream, which is all that a file picker gives, and leaves out the
   * test photos. Returns the bundle's path from {@code storage}.
   */
  static String unpack(InputStream zip, File storage, String folder) throws Problem {
    try {
      extract(new ZipInputStream(zip), inside(storage, folder));
    } catch (Problem problem) {
      throw problem;
    } catch (IOException | IllegalArgumentException error) {
      throw new Problem("zip", error.getMessage());
    }
    String bundle = bundleIn(storage, folder);
    if (new File(storage, bundle + "/" + DESCRIPTION).isFile()) return bundle;
    throw new Problem("not_for_android", "it has no " + DESCRIPTION);
  }

  /** Someone who zips a bundle's folder nests it one deeper. */
  static String bundleIn(File storage, String folder) {
    File[] nested = new File(storage, folder).listFiles(f -> new File(f, DESCRIPTION).isFile());
    return nested != null && nested.length == 1 ? folder + "/" + nested[0].getName() : folder;
  }

  static void delete(File file) {
    File[] children = file.listFiles();
    if (children != null) for (File child : children) delete(child);
    file.delete();
  }

  /** It counts the bytes that really come, because a zip can lie about its sizes. */
  private static void extract(ZipInputStream entries, File folder) throws IOException {
    Files.createDirectories(folder.toPath());
    long room = folder.getUsableSpace() - ROOM_TO_LEAVE;
    byte[] block = new byte[1 << 16];
    for (ZipEntry entry; (entry = entries.getNextEntry()) != null; ) {
      String name = entry.getName().replace('\\', '/');
      if (name.endsWith("/") || name.matches("(.*/)?tests/photos/.*")) continue;
      File target = inside(folder, name);
      Files.createDirectories(target.toPath().getParent());
      try (OutputStream file = Files.newOutputStream(target.toPath())) {
        for (int count; (count = entries.read(block)) >= 0; ) {
          room -= count;
          if (room < 0) throw new Problem("storage_full", "the bundle does not fit");
          file.write(block, 0, count);
        }
      }
    }
  }
}
