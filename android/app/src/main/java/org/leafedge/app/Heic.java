package org.leafedge.app;

import android.content.ContentResolver;
import android.content.Context;
import android.graphics.Bitmap;
import android.graphics.ColorSpace;
import android.graphics.ImageDecoder;
import android.media.ExifInterface;
import android.net.Uri;
import android.os.Build;
import android.os.ParcelFileDescriptor;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;

/** Many phones' cameras save HEIC, which Android reads from version 9 and a WebView does not. */
final class Heic {
  private static final int QUALITY = 95;

  private Heic() {}

  /** Any other photo is returned as it is. So is one that fails, which the page then reports. */
  static Uri asJpeg(Context context, Uri photo) {
    ContentResolver files = context.getContentResolver();
    if (Build.VERSION.SDK_INT < Build.VERSION_CODES.P) return photo;
    try {
      if (!String.valueOf(files.getType(photo)).matches("image/hei[cf]")) return photo;
      Uri jpeg = CameraFiles.next(context);
      convert(files, photo, jpeg);
      copyTime(files, photo, jpeg);
      return jpeg;
    } catch (IOException | RuntimeException | OutOfMemoryError error) {
      return photo;
    }
  }

  /** The decoder turns the picture upright. */
  private static void convert(ContentResolver files, Uri photo, Uri jpeg) throws IOException {
    Bitmap bitmap =
        ImageDecoder.decodeBitmap(
            ImageDecoder.createSource(files, photo),
            (decoder, header, source) -> {
              decoder.setAllocator(ImageDecoder.ALLOCATOR_SOFTWARE);
              decoder.setTargetColorSpace(ColorSpace.get(ColorSpace.Named.SRGB));
            });
    try (OutputStream file = files.openOutputStream(jpeg)) {
      bitmap.compress(Bitmap.CompressFormat.JPEG, QUALITY, file);
    } finally {
      bitmap.recycle();
    }
  }

  private static void copyTime(ContentResolver files, Uri photo, Uri jpeg) throws IOException {
    try (InputStream original = files.openInputStream(photo);
        ParcelFileDescriptor copy = files.openFileDescriptor(jpeg, "rw")) {
      String time = new ExifInterface(original).getAttribute(ExifInterface.TAG_DATETIME_ORIGINAL);
      if (time == null) return;
      ExifInterface tags = new ExifInterface(copy.getFileDescriptor());
      tags.setAttribute(ExifInterface.TAG_DATETIME_ORIGINAL, time);
      tags.saveAttributes();
    }
  }
}
