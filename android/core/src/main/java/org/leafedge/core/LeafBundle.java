package org.leafedge.core;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.math.BigInteger;
import java.nio.file.Files;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** A bundle's folder, as {@code leafedge export} or {@code leafedge adapt} wrote it. */
public final class LeafBundle {
  static final String FILE = "bundle.json";
  private static final int FORMAT_VERSION = 1;
  private static final int LARGEST_DESCRIPTION = 16 << 20;

  /** What this library can meet in {@code requires}. Python's are in leafedge/formats. */
  private static final List<String> FEATURES =
      Arrays.asList(
          "postprocessing",
          "rules",
          "crop_thresholds",
          "imported_resizing",
          "optional_familiarity",
          "adapted_head");

  /** One TFLite file, with the outputs that it gave for drawn pictures at export. */
  static final class Variant {
    final String precision;
    final String file;
    final List<SelfTest> selfTests = new ArrayList<>();

    Variant(Json json) {
      precision = json.text("precision");
      file = json.texts("files").get(0);
      for (Json golden : json.objects("golden")) {
        selfTests.add(new SelfTest(golden, Precision.named(precision)));
      }
      if (selfTests.isEmpty()) throw new IllegalArgumentException("it has no self-test");
    }
  }

  public final String name;
  public final ModelSpec model;

  /** Trained on drawn leaves or from random weights. Say so wherever its answers are shown. */
  public final boolean isDemonstration;

  final Adaptation adaptation; // null unless `leafedge adapt` added a head
  final ModelSpec network; // what the variants' files give, which is the model without that head
  final List<Variant> variants = new ArrayList<>(); // in order of preference
  private final File folder;
  private final Json checksums;

  LeafBundle(File folder, Json json) throws BundleException {
    checkHeader(json);
    this.folder = folder;
    Json origin = json.object("origin");
    name = origin.text("name");
    isDemonstration = origin.flag("synthetic") || origin.flag("random_weights");
    model = new ModelSpec(json.object("model"));
    adaptation = json.has("adaptation") ? new Adaptation(json.object("adaptation"), model) : null;
    network = adaptation == null ? model : adaptation.network;
    if (name.matches("starter(-small|-large)?(, adapted)?")) {
      model.rules.upgradeStarter(
          adaptation == null ? new ArrayList<>() : json.object("adaptation").texts("crops"));
    }
    checksums = json.object("sha256");
    String skipped = null;
    for (Json variant : json.objects("variants")) {
      if (!variant.text("format").equals("tflite")) continue;
      if (Precision.named(variant.text("precision")) == null) skipped = variant.text("precision");
      else variants.add(new Variant(variant));
    }
    if (variants.isEmpty() && skipped != null) throw tooNew("the precision " + skipped);
    if (variants.isEmpty()) {
      throw new BundleException(
          "The bundle holds no TFLite model. `leafedge export --target android` makes one.");
    }
  }

  public static LeafBundle read(File folder) throws BundleException {
    File file = new File(folder, FILE);
    if (!file.isFile() || file.length() > LARGEST_DESCRIPTION) throw notABundle();
    try {
      return new LeafBundle(folder, Json.parse(Files.readAllBytes(file.toPath())));
    } catch (IOException | RuntimeException error) {
      throw new BundleException(
          FILE + " is damaged (" + error.getMessage() + "). Copy the bundle again.", error);
    }
  }

  /** One of the bundle's files, once its checksum is found right. */
  File verifiedFile(String name) throws BundleException {
    File file = new File(folder, name);
    if (BundleZip.leavesItsFolder(name) || !file.isFile() || !checksums.has(name)) {
      throw new BundleException("The bundle lacks its file " + name + ". Copy it again.");
    }
    if (!sha256Of(file).equals(checksums.text(name))) {
      throw new BundleException(name + " is damaged: its checksum is wrong. Copy it again.");
    }
    return file;
  }

  byte[] verifiedBytes(String name) throws BundleException {
    try {
      return Files.readAllBytes(verifiedFile(name).toPath());
    } catch (IOException error) {
      throw new BundleException("Cannot read " + name + ": " + error.getMessage(), error);
    }
  }

  static BundleException notABundle() {
    return new BundleException(
        "This is not a leafedge bundle. `leafedge export --target android` makes one.");
  }

  static BundleException tooNew(String what) {
    return new BundleException("The bundle needs " + what + ", which this app lacks. Update it.");
  }

  private static void checkHeader(Json json) throws BundleException {
    if (!json.has("format") || !json.text("format").equals("leafedge.bundle")) throw notABundle();
    int version = json.integer("format_version");
    if (version > FORMAT_VERSION) throw tooNew("format version " + version);
    if (!json.has("requires")) return;
    List<String> missing = new ArrayList<>(json.texts("requires"));
    missing.removeAll(FEATURES);
    if (!missing.isEmpty()) throw tooNew(String.join(", ", missing));
  }

  private static String sha256Of(File file) throws BundleException {
    try (InputStream stream = Files.newInputStream(file.toPath())) {
      MessageDigest digest = MessageDigest.getInstance("SHA-256");
      byte[] block = new byte[1 << 16];
      for (int count; (count = stream.read(block)) >= 0; ) digest.update(block, 0, count);
      return String.format("%064x", new BigInteger(1, digest.digest()));
    } catch (IOException | NoSuchAlgorithmException error) {
      throw new BundleException("Cannot read " + file.getName() + ": " + error.getMessage(), error);
    }
  }
}
