package org.leafedge.app;

import android.content.ContentResolver;
import android.graphics.Bitmap;
import android.graphics.BitmapFactory;
import android.graphics.Matrix;
import android.net.Uri;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import org.leafedge.core.PhotoException;

/** Photos as files from other apps, and as pictures for the screen. */
final class Photos {
  private static final int LARGEST_FILE = 100 << 20;
  private static final int SHOWN_SIDE = 640; // the long side is from this to twice this
  // By EXIF orientation: a clockwise turn, and then perhaps a mirror.
  private static final int[] DEGREES = {0, 0, 0, 180, 180, 90, 90, 270, 270};
  private static final int[] MIRROR = {1, 1, -1, 1, -1, -1, 1, -1, 1};

  private Photos() {}

  static InputStream open(ContentResolver resolver, Uri uri) throws IOException {
    try {
      InputStream stream = resolver.openInputStream(uri);
      if (stream == null) throw new IOException("The app that holds the file has stopped.");
      return stream;
    } catch (SecurityException refused) {
      throw new IOException(refused.getMessage(), refused);
    }
  }

  static byte[] read(ContentResolver resolver, Uri uri) throws PhotoException {
    try (InputStream stream = open(resolver, uri)) {
      ByteArrayOutputStream bytes = new ByteArrayOutputStream();
      byte[] block = new byte[1 << 16];
      for (int count; (count = stream.read(block)) >= 0; ) {
        bytes.write(block, 0, count);
        if (bytes.size() > LARGEST_FILE) throw new PhotoException("The file is too large.");
      }
      return bytes.toByteArray();
    } catch (IOException | OutOfMemoryError error) {
      throw new PhotoException(error.getMessage());
    }
  }

  /** Upright, and small enough for a screen. */
  static Bitmap forScreen(byte[] photo) throws PhotoException {
    BitmapFactory.Options stored = AndroidPlatform.boundsOf(photo);
    int reduction = Math.max(1, Math.max(stored.outWidth, stored.outHeight) / SHOWN_SIDE);
    Bitmap bitmap = AndroidPlatform.bitmapOf(photo, Integer.highestOneBit(reduction));
    int orientation = AndroidPlatform.orientationOf(photo);
    Matrix upright = new Matrix();
    upright.postRotate(DEGREES[orientation]);
    upright.postScale(MIRROR[orientation], 1);
    return Bitmap.createBitmap(bitmap, 0, 0, bitmap.getWidth(), bitmap.getHeight(), upright, false);
  }
}
