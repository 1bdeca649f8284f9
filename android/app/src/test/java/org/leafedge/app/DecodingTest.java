package org.leafedge.app;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;

import android.graphics.Bitmap;
import android.graphics.BitmapFactory;
import java.util.Arrays;
import org.junit.Test;
import org.leafedge.core.Answer;
import org.leafedge.core.LeafBundle;
import org.leafedge.core.PhotoException;
import org.leafedge.core.Predictor;
import org.leafedge.testing.Vectors;

public class DecodingTest extends OnAndroid {
  @Test
  public void photosOfEveryKindGetPythonsAnswer() throws Exception {
    for (String name : new String[] {"classifier", "tiled"}) {
      try (Predictor predictor = Predictor.load(LeafBundle.read(Vectors.file(name)), platform)) {
        for (Vectors.Photo each : Vectors.photos(name, "")) {
          Answer answer = predictor.predict(Vectors.bytes(each.photo), each.crop);
          Vectors.assertAnswer(each.toString(), each.answer, answer, 1e-6);
        }
      }
    }
  }

  @Test
  public void brokenFilesAreErrors() {
    byte[] jpeg = Vectors.bytes(Vectors.photos("doubter", "orientation").get(0).photo);
    for (byte[] file : new byte[][] {{}, "leaf".getBytes(), Arrays.copyOf(jpeg, jpeg.length / 2)}) {
      assertThrows(PhotoException.class, () -> platform.decode(file, 32));
    }
  }

  @Test
  public void theScreenShowsEachOrientationUpright() throws Exception {
    // Where EXIF says that the first stored pixel belongs: on the right, and at the bottom.
    int[][] corners = {{0, 0}, {1, 0}, {1, 1}, {0, 1}, {0, 0}, {1, 0}, {1, 1}, {0, 1}};
    for (int i = 0; i < 8; i++) {
      byte[] photo =
          Vectors.bytes(Vectors.photos("doubter", "orientation " + (i + 1)).get(0).photo);
      Bitmap stored = BitmapFactory.decodeByteArray(photo, 0, photo.length);
      Bitmap shown = Photos.forScreen(photo);
      assertEquals(i < 4 ? stored.getWidth() : stored.getHeight(), shown.getWidth());
      int x = corners[i][0] * (shown.getWidth() - 1);
      assertEquals(
          stored.getPixel(0, 0), shown.getPixel(x, corners[i][1] * (shown.getHeight() - 1)));
    }
  }
}
