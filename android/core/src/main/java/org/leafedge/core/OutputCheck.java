package org.leafedge.core;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** Judges every element of a model's outputs. Python's is in runtime/selftest.py. */
final class OutputCheck {
  private static final int ELEMENT_FACTOR = 4; // one element may be off by so many tolerances
  private static final int[] STRIDES = {4, 8, 16, 32, 64};

  private final ModelSpec model;
  private final Function<String, float[]> found;

  OutputCheck(ModelSpec model, Function<String, float[]> found) {
    this.model = model;
    this.found = found;
  }

  /** What is wrong, or null. */
  String faultAgainst(Map<String, float[]> expected, Precision precision) {
    List<String> wrong = new ArrayList<>();
    for (String name : model.outputs.keySet()) {
      double limit = limit(name, expected, precision);
      if (!isClose(found.apply(name), expected.get(name), limit)) wrong.add(name);
    }
    if (!wrong.isEmpty()
        && model.decoder == ModelSpec.Decoder.RFDETR
        && shareOfChangedQueries(expected, precision) <= precision.maxChangedQueries) {
      wrong.remove("boxes");
      wrong.remove("logits");
    }
    return wrong.isEmpty() ? null : "its " + wrong.get(0) + " output is wrong";
  }

  /** By what holds for any picture, for older bundles that store only summaries. */
  String implausibility() {
    float[] familiarity = found.apply("familiarity");
    if (familiarity != null && model.minFamiliarity > 0 && isZero(familiarity)) {
      return "its familiarity is all zero";
    }
    if (!model.isDetector) return null;
    float[] boxes = found.apply("boxes");
    boolean areSame = boxes.length > 4;
    for (int i = 4; i < boxes.length; i++) areSame &= boxes[i] == boxes[i % 4];
    if (areSame) return "its boxes are all the same";
    if (model.decoder != ModelSpec.Decoder.YOLO_NMS) return null;
    for (int first = 0; first < STRIDES.length; first++) {
      for (int end = first + 1, cells = 0; end <= STRIDES.length; end++) {
        int stride = STRIDES[end - 1];
        cells += (model.preprocessing.width / stride) * (model.preprocessing.height / stride);
        if (4 * cells == boxes.length && 3 * aroundAnchors(boxes, first, end) < 2 * cells) {
          return "its boxes do not lie around their anchors";
        }
      }
    }
    return null;
  }

  /** A YOLO predicts the distances from each anchor to the sides of a box around it. */
  private int aroundAnchors(float[] boxes, int firstLevel, int endLevel) {
    int count = 0;
    for (int level = firstLevel, at = 0; level < endLevel; level++) {
      int columns = model.preprocessing.width / STRIDES[level];
      int rows = model.preprocessing.height / STRIDES[level];
      for (int cell = 0; cell < columns * rows; cell++, at += 4) {
        double x = Math.abs(boxes[at] - (cell % columns + 0.5) / columns);
        double y = Math.abs(boxes[at + 1] - (cell / columns + 0.5) / rows);
        if (x <= boxes[at + 2] / 2 + 1e-3 && y <= boxes[at + 3] / 2 + 1e-3) count++;
      }
    }
    return count;
  }

  /** Those whose box and logits are in no one row of the other side. */
  private double shareOfChangedQueries(Map<String, float[]> expected, Precision precision) {
    float[] boxes = found.apply("boxes");
    float[] logits = found.apply("logits");
    double boxLimit = ELEMENT_FACTOR * limit("boxes", expected, precision);
    double logitLimit = ELEMENT_FACTOR * limit("logits", expected, precision);
    int rows = boxes.length / 4;
    boolean[] isOldKept = new boolean[rows];
    int newKept = 0;
    for (int row = 0; row < rows; row++) {
      boolean isKept = false;
      for (int old = 0; old < rows; old++) {
        if (isSameRow(boxes, row, expected.get("boxes"), old, 4, boxLimit)
            && isSameRow(
                logits, row, expected.get("logits"), old, model.logitColumns(), logitLimit)) {
          isKept = true;
          isOldKept[old] = true;
        }
      }
      if (isKept) newKept++;
    }
    int oldKept = 0;
    for (boolean isKept : isOldKept) if (isKept) oldKept++;
    return 1 - (double) Math.min(newKept, oldKept) / rows;
  }

  private static boolean isSameRow(
      float[] values, int row, float[] others, int otherRow, int columns, double limit) {
    for (int i = 0; i < columns; i++) {
      if (Math.abs(values[row * columns + i] - others[otherRow * columns + i]) > limit) {
        return false;
      }
    }
    return true;
  }

  private static boolean isClose(float[] values, float[] expected, double limit) {
    double squares = 0;
    for (int i = 0; i < expected.length; i++) {
      double error = Math.abs(values[i] - expected[i]);
      if (!(error <= ELEMENT_FACTOR * limit)) return false;
      squares += error * error;
    }
    return squares / expected.length <= limit * limit;
  }

  /** The largest RMS error of an output: a share of the spread of its expected values. */
  private static double limit(String name, Map<String, float[]> expected, Precision precision) {
    float[] values = expected.get(name);
    double mean = 0;
    for (float value : values) mean += (double) value / values.length;
    double variance = 0;
    for (float value : values) variance += (value - mean) * (value - mean) / values.length;
    return precision.tolerance * Math.max(Math.sqrt(variance), minSpread(name));
  }

  /** Values can be all alike. */
  private static double minSpread(String name) {
    if (name.equals("logits") || name.equals("crop_logits")) return 1;
    return name.equals("familiarity") ? 0.2 : 0.01;
  }

  private static boolean isZero(float[] values) {
    for (float value : values) if (value != 0) return false;
    return true;
  }
}
