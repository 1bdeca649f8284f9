package org.leafedge.core;

import java.util.Arrays;

/** Letterboxes or stretches without antialiasing. Python's is imaging/resample.py. */
final class PlainBilinear implements Resizer {
  private final Preprocessing shape;
  private final Axis across;
  private final Axis down;
  private int[] above = new int[0];
  private int[] below = new int[0];

  PlainBilinear(Preprocessing shape) {
    this.shape = shape;
    across = new Axis(shape.width);
    down = new Axis(shape.height);
  }

  @Override
  public void resize(Picture picture, byte[] pixels) {
    int width = shape.placedWidth(picture);
    int height = shape.placedHeight(picture);
    int columns = picture.columns();
    across.aim(picture.frameLeft(), picture.frameWidth(), width, columns);
    down.aim(picture.frameTop(), picture.frameHeight(), height, picture.rows());
    if (above.length < columns) {
      above = new int[columns];
      below = new int[columns];
    }
    Arrays.fill(pixels, (byte) shape.fill);
    int corner = shape.placedTop(picture) * shape.width + shape.placedLeft(picture);
    for (int y = 0; y < height; y++) {
      picture.readLine(0, down.first[y], false, columns, above);
      if (down.share[y] > 0) picture.readLine(0, down.second[y], false, columns, below);
      for (int x = 0, at = 3 * (corner + y * shape.width); x < width; x++) {
        int before = blend(above[across.first[x]], below[across.first[x]], down.share[y]);
        int after = blend(above[across.second[x]], below[across.second[x]], down.share[y]);
        int rgb = blend(before, after, across.share[x]);
        pixels[at++] = (byte) (rgb >> 16);
        pixels[at++] = (byte) (rgb >> 8);
        pixels[at++] = (byte) rgb;
      }
    }
  }

  /** Red and blue are blended in one sum: each stays within its 16 bits. */
  private static int blend(int first, int second, int share) {
    int redAndBlue = (first & 0xff00ff) * (256 - share) + (second & 0xff00ff) * share + 0x800080;
    int green = (first & 0xff00) * (256 - share) + (second & 0xff00) * share + 0x8000;
    return redAndBlue >>> 8 & 0xff00ff | green >>> 8 & 0xff00;
  }

  /** For each new pixel, the two old ones around its centre, and the second's share in 256ths. */
  private static final class Axis {
    final int[] first;
    final int[] second;
    final int[] share;

    Axis(int size) {
      first = new int[size];
      second = new int[size];
      share = new int[size];
    }

    void aim(double start, double length, int count, int available) {
      for (int i = 0; i < count; i++) {
        double centre = start + (i + 0.5) * length / count - 0.5;
        centre = Math.max(0, Math.min(available - 1, centre));
        first[i] = (int) centre;
        second[i] = Math.min(first[i] + 1, available - 1);
        share[i] = (int) Math.rint((centre - first[i]) * 256);
      }
    }
  }
}
