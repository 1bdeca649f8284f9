package org.leafedge.core;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** A bitmap or an RGBA camera frame. Alpha is premultiplied, as Android's is, and shows white. */
public final class RgbaPicture extends Picture {
  private ByteBuffer pixels;
  private int rowStride;

  /** {@code rowStride} is in bytes, and {@code orientation} is EXIF's. */
  public RgbaPicture set(ByteBuffer pixels, int width, int height, int rowStride, int orientation) {
    if (rowStride < 4 * width || pixels.limit() < (height - 1L) * rowStride + 4L * width) {
      throw new IllegalArgumentException("the buffer is smaller than the picture");
    }
    setShape(width, height, orientation);
    this.pixels = pixels;
    this.rowStride = rowStride;
    return this;
  }

  /** Says that these pixels were decoded at a reduced scale from a file of this stored size. */
  public RgbaPicture reducedFrom(int width, int height) {
    setOriginal(width, height);
    return this;
  }

  @Override
  void read(int x, int y, int stepX, int stepY, int count, int[] rgb) {
    int step = stepY * rowStride + 4 * stepX;
    boolean isReversed = pixels.order() == ByteOrder.LITTLE_ENDIAN;
    for (int i = 0, at = y * rowStride + 4 * x; i < count; i++, at += step) {
      int pixel = pixels.getInt(at);
      if (isReversed) pixel = Integer.reverseBytes(pixel);
      rgb[i] = (pixel >>> 8) + (~pixel & 0xff) * 0x010101;
    }
  }
}
