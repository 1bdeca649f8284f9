package org.leafedge.core;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertNotNull;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.Map;
import java.util.TreeMap;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;
import org.junit.Before;
import org.junit.Rule;
import org.junit.Test;
import org.junit.function.ThrowingRunnable;
import org.junit.rules.TemporaryFolder;
import org.leafedge.testing.PipeEngine;
import org.leafedge.testing.Vectors;

public class BundleTest {
  @Rule public final TemporaryFolder temporary = new TemporaryFolder();
  private final Map<String, byte[]> files = new TreeMap<>();
  private Platform platform = new Desktop();
  private File folder;

  @Before
  public void readTheClassifier() throws IOException {
    read("classifier");
  }

  @Test
  public void aZippedFolderLoadsWithoutItsTestPhotos() throws Exception {
    files.put("tests/photos/a.jpg", new byte[9]);
    assertEquals("classifier", unpack(zip("leaves/")).name);
    assertTrue(new File(folder, "leaves/golden.png").exists());
    assertFalse(new File(folder, "leaves/tests/photos").exists());
  }

  @Test
  public void aVariantThatFailsItsSelfTestGivesWayToTheNext() throws Exception {
    assertEquals("int8", loadedPrecision());
    edit("(?s)(\"logits\": \\{\\s*\"tomato/healthy\": )[^,]+", "$1 90");
    assertEquals("fp32", loadedPrecision());
    edit("(?s)(\"fp32\".*\"crop_logits\": \\{\\s*\"tomato\": )[^,]+", "$1 90");
    assertRefused("crop_logits are off by", this::loadedPrecision);
  }

  @Test
  public void aVariantOfALaterReleaseIsSkipped() throws Exception {
    edit("\"int8\"", "\"int4\"");
    assertEquals("fp32", loadedPrecision());
  }

  @Test
  public void aWrongFamiliarityFailsTheSelfTestOfANewAndOfAnOlderBundle() throws Exception {
    platform = withZero("familiarity");
    assertRefused("its familiarity output is wrong", this::loadedPrecision);
    edit("(?s)\"tensors\"(.*)\"tensors\"", "\"gone\"$1\"gone\"");
    edit("\"min_familiarity\": -1.0", "\"min_familiarity\": 0.5");
    assertRefused("its familiarity is all zero", this::loadedPrecision);
    platform = new Desktop();
    assertEquals("int8", loadedPrecision());
  }

  @Test
  public void anAdaptedBundleTestsItsNetworksFeaturesAndNeedsNoFeatureSample() throws Exception {
    read("adapted-hilead");
    assertNotNull(files.remove("features.bin"));
    assertEquals("fp32", loadedPrecision());
    platform = withZero("features");
    assertRefused("its features output is wrong", this::loadedPrecision);
  }

  @Test
  public void aDamagedHeadIsNamed() throws Exception {
    read("adapted-flat");
    byte[] head = files.get("adapted-head.bin");
    Arrays.fill(head, 0, 4, (byte) -1);
    assertRefused("adapted-head.bin is damaged", this::loadedPrecision);
    replaceWithItsChecksum("adapted-head.bin", head);
    assertRefused("adapted-head.bin holds NaN", this::loadedPrecision);
  }

  @Test
  public void anAdaptedModelMustExtendItsNetwork() throws Exception {
    String[][] cases = {
      {"\"tomato/healthy\"", "\"tomato/mosaic\""},
      {"\"width\": 32", "\"width\": 30"},
      {"\"features\"", "\"embedding\""},
      {"hilead_joint", "flat"},
    };
    for (String[] each : cases) {
      read("adapted-hilead");
      edit(each[0], each[1]);
      assertRefused("does not match its network", this::loadedPrecision);
    }
  }

  @Test
  public void anotherResizeFailsTheSelfTest() {
    edit("\"short_side\": 36", "\"short_side\": 32");
    assertRefused("fails its self-test", this::loadedPrecision);
  }

  @Test
  public void reorderedLabelsFailTheSelfTest() {
    edit("(\"tomato/healthy\"),\\s*(\"tomato/early_blight\")", "$2, $1");
    assertRefused("labels are not the ones", this::loadedPrecision);
  }

  @Test
  public void aChannelsFirstModelIsRefused() {
    platform =
        new Desktop() {
          @Override
          public Engine open(File model) throws BundleException {
            return new PipeEngine(model) {
              @Override
              public int[] inputShape() {
                return new int[] {1, 3, 32, 32};
              }
            };
          }
        };
    assertRefused("input is [1, 3, 32, 32], and should be [1, 32, 32, 3]", this::loadedPrecision);
  }

  @Test
  public void aDamagedOrMissingFileIsNamed() {
    files.get("model-int8.tflite")[500] ^= 1;
    assertRefused("model-int8.tflite is damaged", this::loadedPrecision);
    files.remove("model-int8.tflite");
    assertRefused("lacks its file model-int8.tflite", this::loadedPrecision);
  }

  @Test
  public void aDescriptionThatCannotBeFollowedIsRefusedByName() {
    String[][] cases = {
      {"\"format_version\": 1", "\"format_version\": 2", "format version 2"},
      {"\"requires\": \\[", "\"requires\": [\"masks\",", "needs masks"},
      {"\"classify\"", "\"count\"", "the task count"},
      {"(?s)\"int8\"(.*)\"fp32\"", "\"int4\"$1\"int4\"", "the precision int4"},
      {"\"iou\": 0.7", "\"iou\": 7", "its iou is 7"},
      {"hilead_joint", "segment", "the decoder segment"},
      {"bicubic", "lanczos", "lanczos"},
      {"\"antialias\": true", "\"antialias\": false", "no antialias"},
      {"\"tomato/healthy\",", "", "do not match its labels"},
      {"\"temperature\"", "\"warmth\"", "it has no temperature"},
      {"(?s)\"tflite\"(.*)\"tflite\"", "\"onnx\"$1\"onnx\"", "no TFLite model"},
      {"leafedge.bundle", "leafedge.run", "not a leafedge bundle"},
      {"\"variants\"", "]", "bundle.json is damaged"},
    };
    byte[] intact = files.get("bundle.json");
    for (String[] each : cases) {
      files.put("bundle.json", intact);
      edit(each[0], each[1]);
      assertRefused(each[2], () -> unpack(zip("")));
      assertFalse(folder.exists());
    }
  }

  @Test
  public void badZipsLeaveNothingBehind() throws Exception {
    byte[] whole = zip("");
    assertRefused("cannot be unpacked", () -> unpack(Arrays.copyOf(whole, whole.length / 2)));
    assertRefused("not a leafedge bundle", () -> unpack(files.get("golden.png")));
    for (String prefix : new String[] {"../", "a/../../", "..\\"}) {
      assertRefused("leaves its folder", () -> unpack(zip(prefix)));
    }
    assertEquals(0, temporary.getRoot().list().length);
    InputStream stream = new ByteArrayInputStream(whole);
    assertRefused("does not fit", () -> BundleZip.extract(stream, temporary.getRoot(), 50_000));
  }

  private void read(String bundle) throws IOException {
    files.clear();
    for (File file : Vectors.file(bundle).listFiles()) {
      files.put(file.getName(), Files.readAllBytes(file.toPath()));
    }
  }

  private void replaceWithItsChecksum(String name, byte[] bytes) throws Exception {
    files.put(name, bytes);
    BigInteger sum = new BigInteger(1, MessageDigest.getInstance("SHA-256").digest(bytes));
    edit("(?<=\"" + name + "\": \")\\w+", String.format("%064x", sum));
  }

  private static Platform withZero(String output) {
    return new Desktop() {
      @Override
      public Engine open(File model) throws BundleException {
        return new PipeEngine(model) {
          @Override
          public void read(String name, float[] values) {
            super.read(name, values);
            if (name.equals(output)) Arrays.fill(values, 0);
          }
        };
      }
    };
  }

  private String loadedPrecision() throws Exception {
    try (Predictor predictor = Predictor.load(unpack(zip("")), platform)) {
      return predictor.precision;
    }
  }

  private LeafBundle unpack(byte[] zip) throws BundleException {
    folder = new File(temporary.getRoot(), "bundle" + temporary.getRoot().list().length);
    return BundleZip.unpack(new ByteArrayInputStream(zip), folder);
  }

  private byte[] zip(String prefix) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ZipOutputStream zip = new ZipOutputStream(bytes)) {
      for (String name : files.keySet()) {
        zip.putNextEntry(new ZipEntry(prefix + name));
        zip.write(files.get(name));
      }
    }
    return bytes.toByteArray();
  }

  private void edit(String pattern, String replacement) {
    String text = new String(files.get("bundle.json"), StandardCharsets.UTF_8);
    files.put(
        "bundle.json", text.replaceFirst(pattern, replacement).getBytes(StandardCharsets.UTF_8));
  }

  private static void assertRefused(String words, ThrowingRunnable action) {
    String message = assertThrows(words, BundleException.class, action).getMessage();
    assertTrue(message, message.contains(words));
  }
}
