package org.leafedge.core;

/** Pixels in someone else's memory, read as if they were upright. One object serves every frame. */
public abstract class Picture {
  private int columns; // upright, as decoded
  private int rows;
  private int width; // upright, before any reduced decoding
  private int height;
  private boolean isTransposed;
  private boolean isFlippedAcross;
  private boolean isFlippedDown;

  Picture() {}

  /** Of the upright original, in which boxes are given. */
  public final int width() {
    return width;
  }

  public final int height() {
    return height;
  }

  /** Reads {@code count} stored pixels as 0xRRGGBB, from (x, y) on in steps. */
  abstract void read(int x, int y, int stepX, int stepY, int count, int[] rgb);

  /** Sizes are as stored, and {@code orientation} is EXIF's. */
  final void setShape(int storedWidth, int storedHeight, int orientation) {
    if (storedWidth < 1 || storedHeight < 1 || orientation < 1 || orientation > 8) {
      throw new IllegalArgumentException("a picture needs pixels and an orientation from 1 to 8");
    }
    isTransposed = orientation > 4;
    isFlippedAcross = orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7;
    isFlippedDown = orientation == 3 || orientation == 4 || orientation == 7 || orientation == 8;
    setOriginal(storedWidth, storedHeight);
    columns = width;
    rows = height;
  }

  final void setOriginal(int storedWidth, int storedHeight) {
    width = isTransposed ? storedHeight : storedWidth;
    height = isTransposed ? storedWidth : storedHeight;
  }

  /** Reads upright pixels from (x, y) on: along a row, or down a column. */
  final void readLine(int x, int y, boolean isColumn, int count, int[] rgb) {
    int across = isFlippedAcross ? columns - 1 - x : x;
    int down = isFlippedDown ? rows - 1 - y : y;
    int stepAcross = isColumn ? 0 : isFlippedAcross ? -1 : 1;
    int stepDown = !isColumn ? 0 : isFlippedDown ? -1 : 1;
    if (isTransposed) read(down, across, stepDown, stepAcross, count, rgb);
    else read(across, down, stepAcross, stepDown, count, rgb);
  }

  final int columns() {
    return columns;
  }

  final int rows() {
    return rows;
  }

  // The original's frame within the pixels. Reduced decoding rounds the size up, which pads the
  // edges that were stored last.

  final double frameLeft() {
    return isFlippedAcross ? columns - frameWidth() : 0;
  }

  final double frameTop() {
    return isFlippedDown ? rows - frameHeight() : 0;
  }

  final double frameWidth() {
    return width / reduction();
  }

  final double frameHeight() {
    return height / reduction();
  }

  private double reduction() {
    return Math.rint((double) Math.max(width, height) / Math.max(columns, rows));
  }

  /** The EXIF orientation of a frame that is upright once turned clockwise by {@code degrees}. */
  public static int orientationOf(int degrees) {
    switch (degrees) {
      case 0:
        return 1;
      case 90:
        return 6;
      case 180:
        return 3;
      case 270:
        return 8;
      default:
        throw new IllegalArgumentException("a rotation is 0, 90, 180 or 270, not " + degrees);
    }
  }
}
