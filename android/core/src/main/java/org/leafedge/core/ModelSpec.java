package org.leafedge.core;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** How to feed a model and read its answer: {@code model} in bundle.json. */
public final class ModelSpec {
  static final int ANY_CROP = -1;

  enum Decoder {
    FLAT(false),
    HILEAD_GREEDY(false),
    HILEAD_JOINT(false),
    YOLO_NMS(true),
    YOLO_TOP_K(true),
    RFDETR(true);

    final boolean findsBoxes;

    Decoder(boolean findsBoxes) {
      this.findsBoxes = findsBoxes;
    }
  }

  /** Each is "crop/disease". They are in the order of the model's outputs. */
  public final List<String> labels;

  public final List<String> crops;
  public final boolean isDetector;
  public final Preprocessing preprocessing;

  final Postprocessing postprocessing;
  final Decoder decoder;
  final int[] cropOfLabel;
  final Map<String, int[]> outputs = new LinkedHashMap<>();
  final int tile; // the side of the tiles that it was trained on, or 0
  final double temperature;
  final double minConfidence; // for a detector, the minimum score of a box
  final Rules rules;
  final double minFamiliarity;
  final Quality minQuality;

  ModelSpec(Json json) throws BundleException {
    isDetector = findsBoxes(json.text("task"));
    decoder = decoderNamed(json.text("decoder"));
    labels = json.texts("labels");
    crops = Collections.unmodifiableList(new ArrayList<>(json.object("tree").keys()));
    cropOfLabel = labels.stream().mapToInt(label -> cropIndex(cropOf(label))).toArray();
    preprocessing = new Preprocessing(json.object("preprocessing"));
    postprocessing = new Postprocessing(json.objectOrEmpty("postprocessing"));
    tile = json.has("tile") ? json.integer("tile") : 0;
    Json shapes = json.object("outputs");
    for (String name : shapes.keys()) outputs.put(name, shapes.integers(name));
    checkOutputs(shapes);

    Json trust = json.object("trust");
    temperature = trust.number("temperature");
    minConfidence = trust.number("min_confidence");
    rules = new Rules(trust, this);
    minFamiliarity = trust.number("min_familiarity");
    Json min = trust.object("min_quality");
    minQuality =
        new Quality(
            min.number("brightness"), min.number("contrast"), min.number("sharpness"));
    if (!(temperature > 0)) throw new IllegalArgumentException("its temperature is not positive");
  }

  public static String cropOf(String label) {
    return label.substring(0, label.indexOf('/'));
  }

  public static String diseaseOf(String label) {
    return label.substring(label.indexOf('/') + 1);
  }

  static boolean isHealthy(String label) {
    return diseaseOf(label).equals("healthy");
  }

  int cropIndex(String crop) {
    if (crop == null) return ANY_CROP;
    int index = crops.indexOf(crop);
    if (index < 0) throw new IllegalArgumentException("the model does not know " + crop);
    return index;
  }

  boolean allows(int crop, int label) {
    return crop == ANY_CROP || cropOfLabel[label] == crop;
  }

  /** Over the scores of a crop's labels, or of all labels. */
  double logSumExp(double[] scores, int crop) {
    double peak = Double.NEGATIVE_INFINITY;
    for (int i = 0; i < scores.length; i++) if (allows(crop, i)) peak = Math.max(peak, scores[i]);
    double sum = 0;
    for (int i = 0; i < scores.length; i++) if (allows(crop, i)) sum += Math.exp(scores[i] - peak);
    return peak + Math.log(sum);
  }

  /** RF-DETR's logits have one more column, for the background. */
  int logitColumns() {
    return labels.size() + (decoder == Decoder.RFDETR ? 1 : 0);
  }

  private void checkOutputs(Json shapes) {
    if (isDetector) {
      int rows = shapes.integers("boxes")[1];
      expect("boxes", 1, rows, 4);
      expect("logits", 1, rows, logitColumns());
    } else {
      expect("logits", 1, labels.size());
      if (outputs.containsKey("familiarity")) expect("familiarity", 1, labels.size());
      if (decoder != Decoder.FLAT) expect("crop_logits", 1, crops.size());
      if (outputs.containsKey("features")) expect("features", 1, shapes.integers("features")[1]);
    }
  }

  private void expect(String output, int... shape) {
    if (!Arrays.equals(outputs.get(output), shape)) {
      throw new IllegalArgumentException("its " + output + " do not match its labels");
    }
  }

  private static boolean findsBoxes(String task) throws BundleException {
    switch (task) {
      case "classify":
      case "patches":
        return false;
      case "detect":
        return true;
      default:
        throw LeafBundle.tooNew("the task " + task);
    }
  }

  private Decoder decoderNamed(String name) throws BundleException {
    for (Decoder each : Decoder.values()) {
      boolean isNamed = each.name().toLowerCase(Locale.ROOT).equals(name);
      if (isNamed && each.findsBoxes == isDetector) return each;
    }
    throw LeafBundle.tooNew("the decoder " + name);
  }
}
