package org.leafedge.core;

import java.util.List;

/** The answer for one picture. Whatever gave it overwrites it next time: {@link #copy} keeps it. */
public final class Answer {
  static final int NO_LABEL = -1;

  final double[] probabilities;
  final Boxes boxes;
  Reason reason;
  int label = NO_LABEL;
  double confidence;
  private final List<String> labels;

  Answer(List<String> labels) {
    this.labels = labels;
    probabilities = new double[labels.size()];
    boxes = new Boxes(labels);
  }

  public Status status() {
    return reason == null ? Status.OK : reason.status;
  }

  /** Null when the status is OK. */
  public Reason reason() {
    return reason;
  }

  /** "crop/disease". A detector's is its best box's, or empty if it has none. */
  public String label() {
    return label == NO_LABEL ? "" : labels.get(label);
  }

  public double confidence() {
    return confidence;
  }

  /** A classifier's probability of {@code ModelSpec.labels.get(index)}. */
  public double probability(int index) {
    return probabilities[index];
  }

  /** Best first, in pixels of the upright picture. A classifier has none. */
  public Boxes boxes() {
    return boxes;
  }

  public Answer copy() {
    Answer copy = new Answer(labels);
    copy.set(this);
    return copy;
  }

  void set(Answer other) {
    reason = other.reason;
    label = other.label;
    confidence = other.confidence;
    System.arraycopy(other.probabilities, 0, probabilities, 0, probabilities.length);
    boxes.set(other.boxes);
  }

  void nameAfterBestBox() {
    label = boxes.size() == 0 ? NO_LABEL : boxes.classOf(0);
    confidence = boxes.size() == 0 ? 0 : boxes.score(0);
  }
}
