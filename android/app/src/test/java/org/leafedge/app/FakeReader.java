package org.leafedge.app;

import android.media.Image;
import android.media.ImageReader;
import android.os.Handler;
import android.view.Surface;
import java.util.HashMap;
import java.util.Map;
import org.robolectric.annotation.Implementation;
import org.robolectric.annotation.Implements;
import org.robolectric.shadow.api.Shadow;

/** An ImageReader that a test feeds, as the camera would. */
@Implements(ImageReader.class)
public class FakeReader {
  static final Map<Integer, FakeReader> NEWEST = new HashMap<>(); // by format

  boolean isClosed;
  private ImageReader reader;
  private ImageReader.OnImageAvailableListener listener;
  private Image waiting;

  @Implementation
  protected static ImageReader newInstance(int width, int height, int format, int images) {
    ImageReader reader = Shadow.newInstanceOf(ImageReader.class);
    FakeReader fake = Shadow.extract(reader);
    fake.reader = reader;
    NEWEST.put(format, fake);
    return reader;
  }

  @Implementation
  protected void setOnImageAvailableListener(
      ImageReader.OnImageAvailableListener listener, Handler handler) {
    this.listener = listener;
  }

  @Implementation
  protected Image acquireLatestImage() {
    return waiting;
  }

  @Implementation
  protected Surface getSurface() {
    return Shadow.newInstanceOf(Surface.class);
  }

  @Implementation
  protected void close() {
    isClosed = true;
  }

  void deliver(Image image) {
    waiting = image;
    listener.onImageAvailable(reader);
  }
}
