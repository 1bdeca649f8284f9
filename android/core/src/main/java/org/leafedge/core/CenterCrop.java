package org.leafedge.core;

/** Scales and cuts with antialiasing. The arithmetic is Pillow's, so that the bytes are too. */
final class CenterCrop implements Resizer {
  private static final int WEIGHT_BITS = 22;

  private final Preprocessing shape;
  private final Axis across;
  private final Axis down;
  private int[] line = new int[0];
  private int[] shortened = new int[0]; // the lines that are needed, after the first pass

  CenterCrop(Preprocessing shape) {
    this.shape = shape;
    across = new Axis(shape.width, shape);
    down = new Axis(shape.height, shape);
  }

  @Override
  public void resize(Picture picture, byte[] pixels) {
    int scaledWidth = shape.scaledWidth(picture.width(), picture.height());
    int scaledHeight = shape.scaledHeight(picture.width(), picture.height());
    across.aim(scaledWidth, picture.frameLeft(), picture.frameWidth(), picture.columns());
    down.aim(scaledHeight, picture.frameTop(), picture.frameHeight(), picture.rows());

    // Each pass rounds, so their order shows. Pillow 13 starts with a height that shrinks most.
    int lostRows = picture.rows() - shape.height;
    boolean byColumns = lostRows > Math.max(0, 2 * (picture.columns() - shape.width));
    Axis along = byColumns ? down : across;
    Axis between = byColumns ? across : down;
    int length = along.first.length;
    if (line.length < along.span) line = new int[along.span];
    if (shortened.length < between.span * length) shortened = new int[between.span * length];

    for (int j = 0; j < between.span; j++) {
      int x = across.first[0] + (byColumns ? j : 0);
      picture.readLine(x, down.first[0] + (byColumns ? 0 : j), byColumns, along.span, line);
      for (int i = 0; i < length; i++) shortened[j * length + i] = along.blend(i, line, 0, 1);
    }
    for (int j = 0; j < between.first.length; j++) {
      for (int i = 0; i < length; i++) {
        int rgb = between.blend(j, shortened, i, length);
        int at = 3 * (byColumns ? i * shape.width + j : j * shape.width + i);
        pixels[at] = (byte) (rgb >> 16);
        pixels[at + 1] = (byte) (rgb >> 8);
        pixels[at + 2] = (byte) rgb;
      }
    }
  }

  /** For each new pixel along one axis, the old ones that it is made of and their weights. */
  private static final class Axis {
    final int[] first;
    int span; // old pixels that any new one needs
    private final int[] counts;
    private final boolean isBicubic;
    private final boolean floorsOffset;
    private int[] weights = new int[0];
    private int mostCount;

    Axis(int size, Preprocessing shape) {
      first = new int[size];
      counts = new int[size];
      isBicubic = shape.isBicubic;
      floorsOffset = shape.floorsOffset;
    }

    void aim(int scaled, double frameStart, double frameLength, int available) {
      int size = first.length;
      double offset = floorsOffset ? (scaled - size) / 2 : Math.rint((scaled - size) / 2.0);
      // Pillow takes the box in single precision.
      float from = (float) (frameStart + offset / scaled * frameLength);
      float to = (float) (frameStart + (offset + size) / scaled * frameLength);
      double scale = (double) (to - from) / size;
      double stretch = Math.max(scale, 1);
      double support = (isBicubic ? 2 : 1) * stretch;
      mostCount = 2 * (int) Math.ceil(support) + 1;
      if (weights.length < size * mostCount) weights = new int[size * mostCount];
      for (int i = 0; i < size; i++) {
        double centre = from + (i + 0.5) * scale;
        first[i] = Math.max(0, (int) (centre - support + 0.5));
        counts[i] = Math.min(available, (int) (centre + support + 0.5)) - first[i];
        weigh(i, centre, 1 / stretch);
      }
      span = first[size - 1] + counts[size - 1] - first[0];
    }

    /** New pixel {@code i}. The span starts at {@code old[start]} and goes on in steps. */
    int blend(int i, int[] old, int start, int step) {
      int red = 1 << WEIGHT_BITS - 1;
      int green = red;
      int blue = red;
      int at = start + (first[i] - first[0]) * step;
      for (int k = i * mostCount, end = k + counts[i]; k < end; k++, at += step) {
        red += (old[at] >> 16) * weights[k];
        green += (old[at] >> 8 & 0xff) * weights[k];
        blue += (old[at] & 0xff) * weights[k];
      }
      return level(red) << 16 | level(green) << 8 | level(blue);
    }

    private void weigh(int i, double centre, double unit) {
      double total = 0;
      for (int k = 0; k < counts[i]; k++) total += filter((k + first[i] - centre + 0.5) * unit);
      for (int k = 0; k < counts[i]; k++) {
        double weight = filter((k + first[i] - centre + 0.5) * unit) / total;
        weights[i * mostCount + k] =
            (int) (weight * (1 << WEIGHT_BITS) + Math.copySign(0.5, weight));
      }
    }

    private double filter(double distance) {
      double x = Math.abs(distance);
      if (!isBicubic) return Math.max(0, 1 - x);
      if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
      return x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
    }

    private static int level(int sum) {
      return Math.max(0, Math.min(255, sum >> WEIGHT_BITS));
    }
  }
}
