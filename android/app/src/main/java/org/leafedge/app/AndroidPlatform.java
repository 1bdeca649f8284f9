package org.leafedge.app;

import android.graphics.Bitmap;
import android.graphics.BitmapFactory;
import android.graphics.ColorSpace;
import android.media.ExifInterface;
import java.io.ByteArrayInputStream;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.leafedge.core.BundleException;
import org.leafedge.core.Engine;
import org.leafedge.core.PhotoException;
import org.leafedge.core.PhotoFile;
import org.leafedge.core.Picture;
import org.leafedge.core.Platform;
import org.leafedge.core.RgbaPicture;

/** Android's image decoders and LiteRT, for the core library. */
class AndroidPlatform implements Platform {
  private static final int SHORTEST_FILE = 5000; // in which Android 8 looks for EXIF

  @Override
  public Engine open(File model) throws BundleException {
    return new LiteRtEngine(model);
  }

  @Override
  public Picture decode(byte[] photo, int minSide) throws PhotoException {
    BitmapFactory.Options stored = boundsOf(photo);
    int reduction = PhotoFile.reduction(photo, stored.outWidth, stored.outHeight, minSide);
    try {
      Bitmap bitmap = bitmapOf(photo, reduction);
      ByteBuffer pixels = rgbaOf(bitmap);
      int orientation = orientationOf(photo);
      Picture picture =
          new RgbaPicture()
              .set(pixels, bitmap.getWidth(), bitmap.getHeight(), bitmap.getRowBytes(), orientation)
              .reducedFrom(stored.outWidth, stored.outHeight);
      bitmap.recycle();
      return picture;
    } catch (OutOfMemoryError error) {
      throw new PhotoException("The photo needs more memory than is free. Use a smaller one.");
    }
  }

  ByteBuffer rgbaOf(Bitmap bitmap) {
    ByteBuffer pixels = ByteBuffer.allocate(bitmap.getByteCount());
    bitmap.copyPixelsToBuffer(pixels);
    return pixels;
  }

  static BitmapFactory.Options boundsOf(byte[] photo) throws PhotoException {
    if (PhotoFile.isCutShort(photo)) throw new PhotoException("The file ends too early.");
    BitmapFactory.Options options = new BitmapFactory.Options();
    options.inJustDecodeBounds = true;
    BitmapFactory.decodeByteArray(photo, 0, photo.length, options);
    if (options.outWidth < 1) throw new PhotoException("The file is not an image.");
    return options;
  }

  static Bitmap bitmapOf(byte[] photo, int reduction) throws PhotoException {
    BitmapFactory.Options options = new BitmapFactory.Options();
    options.inSampleSize = reduction;
    options.inPreferredColorSpace = ColorSpace.get(ColorSpace.Named.SRGB);
    Bitmap bitmap = BitmapFactory.decodeByteArray(photo, 0, photo.length, options);
    if (bitmap != null && bitmap.getConfig() != Bitmap.Config.ARGB_8888) { // 10 or 16 bits
      bitmap = bitmap.copy(Bitmap.Config.ARGB_8888, false);
    }
    if (bitmap == null) throw new PhotoException("The image is damaged, or too large.");
    return bitmap;
  }

  /** Broken metadata does not spoil the pixels. */
  static int orientationOf(byte[] photo) {
    try {
      byte[] file = photo.length < SHORTEST_FILE ? Arrays.copyOf(photo, SHORTEST_FILE) : photo;
      ExifInterface exif = new ExifInterface(new ByteArrayInputStream(file));
      int orientation = exif.getAttributeInt(ExifInterface.TAG_ORIENTATION, 1);
      return orientation >= 1 && orientation <= 8 ? orientation : 1;
    } catch (IOException | RuntimeException broken) {
      return 1;
    }
  }
}
