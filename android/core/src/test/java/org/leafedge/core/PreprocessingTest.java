package org.leafedge.core;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import com.google.gson.JsonObject;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.junit.Test;
import org.leafedge.testing.Vectors;

public class PreprocessingTest {
  private static final class Case {
    JsonObject model;
    int[] stored;
    int[] upright;
    String input;
    Quality quality;
    Reason retake;
    // A bitmap
    String photo;
    String rgba;
    int[] original;
    int orientation;
    // A frame
    String[] planes;
    int[] strides;
    int degrees;
  }

  // Shared between cases, so that anything left in a buffer by an earlier picture shows.
  private final Map<JsonObject, Resizer> resizers = new HashMap<>();

  @Test
  public void bitmapsGivePythonsInputToTheByteAndItsVerdictOnQuality() throws Exception {
    Set<Reason> verdicts = new HashSet<>();
    int number = 0;
    for (Case each : Vectors.cases("resizing", Case.class)) {
      String what = "case " + number++;
      Picture picture =
          bitmapOf(each, number % 2 == 0 ? ByteOrder.BIG_ENDIAN : ByteOrder.LITTLE_ENDIAN);
      byte[] pixels = inputFor(each, picture);
      assertArrayEquals(what, Vectors.bytes(each.input), pixels);
      QualityMeter meter = new QualityMeter(Desktop.modelOf(each.model));
      assertEquals(what, each.retake, meter.reasonToRetake(pixels, picture));
      assertEquals(what, each.quality.brightness, meter.found.brightness, 1e-3);
      assertEquals(what, each.quality.contrast, meter.found.contrast, 1e-3);
      assertEquals(what, each.quality.sharpness, meter.found.sharpness, 1e-3);
      verdicts.add(each.retake);
    }
    assertEquals("good, dark, blank and blurred", 4, verdicts.size());
  }

  @Test
  public void jpegsAreReducedAsFarAsPillowReducesThem() throws Exception {
    Set<Integer> reductions = new HashSet<>();
    for (Case each : Vectors.cases("resizing", Case.class)) {
      int side = Desktop.modelOf(each.model).preprocessing.shortSide;
      int by =
          PhotoFile.reduction(Vectors.bytes(each.photo), each.original[0], each.original[1], side);
      assertEquals(each.stored[0], (each.original[0] + by - 1) / by);
      reductions.add(by);
    }
    assertEquals(new HashSet<>(Arrays.asList(1, 2, 4, 8)), reductions);
  }

  /** Pillow's YCbCr table rounds down, and Python resizes large frames by a faster method. */
  @Test
  public void framesInEveryLayoutAndRotationGivePythonsInputWithinRounding() throws Exception {
    for (Case each : Vectors.cases("frames", Case.class)) {
      ByteBuffer[] planes =
          Arrays.stream(each.planes)
              .map(Vectors::bytes)
              .map(ByteBuffer::wrap)
              .toArray(ByteBuffer[]::new);
      Picture frame =
          new YuvPicture()
              .set(
                  planes[0],
                  planes[1],
                  planes[2],
                  each.stored[0],
                  each.stored[1],
                  each.strides[0],
                  each.strides[1],
                  each.strides[2],
                  each.degrees);
      byte[] found = inputFor(each, frame);
      byte[] expected = Vectors.bytes(each.input);
      double sum = 0;
      int most = 0;
      for (int i = 0; i < found.length; i++) {
        int gap = Math.abs((found[i] & 0xff) - (expected[i] & 0xff));
        sum += gap;
        most = Math.max(most, gap);
      }
      String what = Arrays.toString(each.strides) + " at " + each.degrees;
      boolean isLarge = each.stored[1] > 512;
      assertTrue(what + ": " + sum / found.length, sum / found.length < (isLarge ? 4 : 1));
      assertTrue(what + ": " + most, isLarge || most <= 3);
    }
  }

  @Test
  public void shortBuffersAndOddRotationsAreRefused() {
    ByteBuffer plane = ByteBuffer.allocate(16);
    YuvPicture frame = new YuvPicture().set(plane, plane, plane, 4, 4, 4, 4, 2, 0);
    assertThrows(
        IllegalArgumentException.class, () -> frame.set(plane, plane, plane, 4, 4, 5, 4, 2, 0));
    assertThrows(
        IllegalArgumentException.class, () -> frame.set(plane, plane, plane, 4, 4, 4, 14, 2, 0));
    assertThrows(
        IllegalArgumentException.class, () -> frame.set(plane, plane, plane, 4, 4, 4, 4, 2, 45));
    assertThrows(IllegalArgumentException.class, () -> new RgbaPicture().set(plane, 2, 3, 8, 1));
  }

  @Test
  public void aPhotoThatEndsEarlyIsNoticedAndATrailerIsNot() {
    for (Vectors.Photo each : Vectors.photos("doubter", "")) {
      byte[] photo = Vectors.bytes(each.photo);
      assertFalse(each.kind, PhotoFile.isCutShort(photo));
      assertFalse(each.kind, PhotoFile.isCutShort(Arrays.copyOf(photo, photo.length + 99)));
      for (int length = 4; length < photo.length - 4 && !each.kind.equals("webp"); length += 499) {
        assertTrue(each.kind, PhotoFile.isCutShort(Arrays.copyOf(photo, length)));
      }
    }
  }

  private static Picture bitmapOf(Case each, ByteOrder order) {
    int row = 4 * each.stored[0];
    byte[] packed = Vectors.bytes(each.rgba);
    ByteBuffer padded = ByteBuffer.allocate((row + 12) * each.stored[1]).order(order);
    for (int y = 0; y < each.stored[1]; y++) padded.put(packed, y * row, row).put(new byte[12]);
    return new RgbaPicture()
        .set(padded, each.stored[0], each.stored[1], row + 12, each.orientation)
        .reducedFrom(each.original[0], each.original[1]);
  }

  private byte[] inputFor(Case each, Picture picture) throws BundleException {
    assertArrayEquals(each.upright, new int[] {picture.width(), picture.height()});
    Preprocessing shape = Desktop.modelOf(each.model).preprocessing;
    byte[] pixels = new byte[3 * shape.width * shape.height];
    resizers.computeIfAbsent(each.model, model -> Resizer.of(shape)).resize(picture, pixels);
    return pixels;
  }
}
