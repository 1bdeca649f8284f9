package org.leafedge.core;

/** What a decoder must know of a photo's bytes to give the pixels that Python's gives. */
public final class PhotoFile {
  private static final int START_OF_SCAN = 0xda;
  private static final int END_OF_IMAGE = 0xd9;

  private PhotoFile() {}

  /** 1, 2, 4 or 8: how far a JPEG may shrink and keep {@code minSide}. With 0 it stays whole. */
  public static int reduction(byte[] photo, int width, int height, int minSide) {
    if (minSide == 0 || !isJpeg(photo)) return 1;
    return Integer.highestOneBit(Math.max(1, Math.min(8, Math.min(width, height) / minSide)));
  }

  /** Whether a JPEG or PNG ends early. Android would pad it, and the model diagnose the padding. */
  public static boolean isCutShort(byte[] photo) {
    if (isJpeg(photo)) return !reachesJpegEnd(photo);
    return holds(photo, 0, 0x89, 'P', 'N', 'G') && !reachesPngEnd(photo);
  }

  private static boolean isJpeg(byte[] photo) {
    return holds(photo, 0, 0xff, 0xd8, 0xff);
  }

  /** Segments are stepped over, because a thumbnail inside one has an end marker of its own. */
  private static boolean reachesJpegEnd(byte[] photo) {
    boolean hasScan = false;
    for (int at = 2; at + 1 < photo.length; at++) {
      if (photo[at] != (byte) 0xff) continue;
      int marker = photo[at + 1] & 0xff;
      if (marker == END_OF_IMAGE) return hasScan;
      hasScan |= marker == START_OF_SCAN;
      boolean hasLength = marker >= 0xc0 && marker < 0xd0 || marker > 0xd9 && marker < 0xff;
      if (hasLength && at + 3 < photo.length) at += 1 + (int) number(photo, at + 2, 2);
    }
    return false;
  }

  private static boolean reachesPngEnd(byte[] photo) {
    for (long at = 8; at + 8 <= photo.length; at += 12 + number(photo, (int) at, 4)) {
      if (holds(photo, (int) at + 4, 'I', 'E', 'N', 'D')) return true;
    }
    return false;
  }

  private static long number(byte[] bytes, int at, int length) {
    long number = 0;
    for (int i = 0; i < length; i++) number = number << 8 | bytes[at + i] & 0xff;
    return number;
  }

  private static boolean holds(byte[] bytes, int at, int... expected) {
    for (int i = 0; i < expected.length; i++) {
      if (at + i >= bytes.length || bytes[at + i] != (byte) expected[i]) return false;
    }
    return true;
  }
}
