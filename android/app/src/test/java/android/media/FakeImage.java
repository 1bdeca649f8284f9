package android.media;

import java.nio.ByteBuffer;

/** An image from a camera. It is in this package because Image's constructors are. */
public final class FakeImage extends Image {
  public volatile boolean isClosed;
  private final int width;
  private final int height;
  private final Plane[] planes;

  /** One plane for a JPEG, and three packed ones for a frame. */
  public FakeImage(int width, int height, byte[]... planes) {
    this.width = width;
    this.height = height;
    this.planes = new Plane[planes.length];
    for (int i = 0; i < planes.length; i++) {
      this.planes[i] = plane(ByteBuffer.wrap(planes[i]), i == 0 ? width : width / 2);
    }
  }

  @Override
  public int getWidth() {
    return width;
  }

  @Override
  public int getHeight() {
    return height;
  }

  @Override
  public Plane[] getPlanes() {
    return planes;
  }

  @Override
  public void close() {
    isClosed = true;
  }

  @Override
  public int getFormat() {
    return 0;
  }

  @Override
  public long getTimestamp() {
    return 0;
  }

  // These two are abstract in the framework, and hidden from the SDK.

  public int getTransform() {
    return 0;
  }

  public int getScalingMode() {
    return 0;
  }

  private static Plane plane(ByteBuffer buffer, int rowStride) {
    return new Plane() {
      @Override
      public int getRowStride() {
        return rowStride;
      }

      @Override
      public int getPixelStride() {
        return 1;
      }

      @Override
      public ByteBuffer getBuffer() {
        return buffer;
      }
    };
  }
}
