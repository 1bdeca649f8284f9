package org.leafedge.app;

import android.graphics.Bitmap;
import java.io.File;
import java.nio.ByteBuffer;
import org.leafedge.core.BundleException;
import org.leafedge.core.Engine;
import org.leafedge.core.Platform;
import org.leafedge.testing.PipeEngine;

/** The app with Android's real decoders, and LiteRT in a Python process. */
public final class TestApp extends LeafApp {
  @Override
  Platform platform() {
    return new AndroidPlatform() {
      @Override
      public Engine open(File model) throws BundleException {
        return new PipeEngine(model);
      }

      /** On a desktop, Skia stores blue first. */
      @Override
      ByteBuffer rgbaOf(Bitmap bitmap) {
        byte[] pixels = super.rgbaOf(bitmap).array();
        for (int at = 0; at < pixels.length; at += 4) {
          byte blue = pixels[at];
          pixels[at] = pixels[at + 2];
          pixels[at + 2] = blue;
        }
        return ByteBuffer.wrap(pixels);
      }
    };
  }
}
