package org.leafedge.core;

import com.google.gson.JsonObject;
import java.awt.image.BufferedImage;
import java.io.ByteArrayInputStream;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import javax.imageio.ImageIO;
import org.leafedge.testing.PipeEngine;

/** A platform for opaque PNGs. The app's tests cover Android's decoders. */
class Desktop implements Platform {
  @Override
  public Engine open(File model) throws BundleException {
    return new PipeEngine(model);
  }

  @Override
  public Picture decode(byte[] photo, int minSide) throws PhotoException {
    try {
      BufferedImage image = ImageIO.read(new ByteArrayInputStream(photo));
      int width = image.getWidth();
      int height = image.getHeight();
      ByteBuffer rgba = ByteBuffer.allocate(4 * width * height);
      for (int argb : image.getRGB(0, 0, width, height, null, 0, width)) {
        rgba.putInt(Integer.rotateLeft(argb, 8));
      }
      return new RgbaPicture().set(rgba, width, height, 4 * width, 1);
    } catch (IOException error) {
      throw new PhotoException(error.getMessage());
    }
  }

  static ModelSpec modelOf(JsonObject json) throws BundleException {
    return new ModelSpec(Json.parse(json.toString().getBytes(StandardCharsets.UTF_8)));
  }

  static Picture blank(int width, int height) {
    return new RgbaPicture().set(ByteBuffer.allocate(4), 1, 1, 4, 1).reducedFrom(width, height);
  }
}
