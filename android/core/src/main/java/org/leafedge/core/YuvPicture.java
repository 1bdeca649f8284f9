package org.leafedge.core;

import java.nio.ByteBuffer;

/** A YUV_420_888 camera frame in any of its layouts, with JFIF's full-range colours. */
public final class YuvPicture extends Picture {
  private ByteBuffer luma;
  private ByteBuffer blue;
  private ByteBuffer red;
  private int lumaRowStride;
  private int chromaRowStride;
  private int chromaPixelStride;

  /** {@code degrees} is the clockwise turn that makes the frame upright. */
  public YuvPicture set(
      ByteBuffer y,
      ByteBuffer u,
      ByteBuffer v,
      int width,
      int height,
      int yRowStride,
      int uvRowStride,
      int uvPixelStride,
      int degrees) {
    // The last row of a plane need not be padded to its stride.
    int lastChroma = (height - 1) / 2 * uvRowStride + (width - 1) / 2 * uvPixelStride;
    if (y.limit() < (height - 1) * yRowStride + width
        || Math.min(u.limit(), v.limit()) <= lastChroma) {
      throw new IllegalArgumentException("a plane is smaller than the frame");
    }
    setShape(width, height, orientationOf(degrees));
    luma = y;
    blue = u;
    red = v;
    lumaRowStride = yRowStride;
    chromaRowStride = uvRowStride;
    chromaPixelStride = uvPixelStride;
    return this;
  }

  @Override
  void read(int x, int y, int stepX, int stepY, int count, int[] rgb) {
    for (int i = 0; i < count; i++, x += stepX, y += stepY) {
      int at = (y >> 1) * chromaRowStride + (x >> 1) * chromaPixelStride;
      int u = (blue.get(at) & 0xff) - 128;
      int v = (red.get(at) & 0xff) - 128;
      // In 65536ths, with a half added for rounding.
      int grey = ((luma.get(y * lumaRowStride + x) & 0xff) << 16) + 32768;
      rgb[i] =
          level(grey + 91881 * v) << 16
              | level(grey - 22554 * u - 46802 * v) << 8
              | level(grey + 116130 * u);
    }
  }

  private static int level(int value) {
    return Math.max(0, Math.min(255, value >> 16));
  }
}
