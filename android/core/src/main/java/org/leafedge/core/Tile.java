package org.leafedge.core;

/** A window on a picture that was decoded at full size. */
final class Tile extends Picture {
  private static final double OVERLAP = 0.2;

  private Picture whole;
  int left;
  int top;

  /** How many evenly spread tiles cover a length, overlapping by a fifth or more. */
  static int count(int length, int side) {
    return length <= side ? 1 : 1 + (int) Math.ceil((length - side) / (side * (1 - OVERLAP)));
  }

  void set(Picture whole, int side, int column, int row) {
    this.whole = whole;
    left = start(whole.width(), side, column);
    top = start(whole.height(), side, row);
    setShape(Math.min(side, whole.width()), Math.min(side, whole.height()), 1);
  }

  /** Whether a box, in the tile's pixels, touches an edge that is not the photo's own. */
  boolean cuts(Boxes boxes, int box, double margin) {
    return left > 0 && boxes.left(box) < margin
        || top > 0 && boxes.top(box) < margin
        || left + width() < whole.width() && width() - boxes.right(box) < margin
        || top + height() < whole.height() && height() - boxes.bottom(box) < margin;
  }

  @Override
  void read(int x, int y, int stepX, int stepY, int count, int[] rgb) {
    whole.readLine(left + x, top + y, stepY != 0, count, rgb);
  }

  private static int start(int length, int side, int index) {
    if (index == 0) return 0;
    return (int) Math.rint((double) index * (length - side) / (count(length, side) - 1));
  }
}
