package org.leafedge.core;

import java.util.Arrays;
import java.util.List;

/** Scored boxes in arrays that only ever grow. */
public final class Boxes {
  private static final int COLUMNS = 5; // left, top, right, bottom, score

  private final List<String> labels;
  private double[] values = new double[0];
  private int[] classes = new int[0];
  private int size;

  Boxes(List<String> labels) {
    this.labels = labels;
  }

  public int size() {
    return size;
  }

  public String label(int box) {
    return labels.get(classes[box]);
  }

  public double left(int box) {
    return values[COLUMNS * box];
  }

  public double top(int box) {
    return values[COLUMNS * box + 1];
  }

  public double right(int box) {
    return values[COLUMNS * box + 2];
  }

  public double bottom(int box) {
    return values[COLUMNS * box + 3];
  }

  public double score(int box) {
    return values[COLUMNS * box + 4];
  }

  int classOf(int box) {
    return classes[box];
  }

  void clear() {
    size = 0;
  }

  void set(Boxes other) {
    clear();
    for (int box = 0; box < other.size; box++) add(other, box, 0, 0);
  }

  /** Adds another list's box, moved by (x, y). */
  void add(Boxes from, int box, double x, double y) {
    add(
        from.left(box) + x,
        from.top(box) + y,
        from.right(box) + x,
        from.bottom(box) + y,
        from.score(box),
        from.classes[box]);
  }

  void add(double left, double top, double right, double bottom, double score, int label) {
    if (size == classes.length) {
      classes = Arrays.copyOf(classes, Math.max(64, 2 * size));
      values = Arrays.copyOf(values, COLUMNS * classes.length);
    }
    int at = COLUMNS * size;
    values[at] = left;
    values[at + 1] = top;
    values[at + 2] = right;
    values[at + 3] = bottom;
    values[at + 4] = score;
    classes[size++] = label;
  }

  /** Whether one of these has the class of another list's box, and overlaps it above an IoU. */
  boolean holdsMatchFor(Boxes other, int box, double iou) {
    for (int own = 0; own < size; own++) {
      if (classes[own] != other.classes[box]) continue;
      double width = Math.min(right(own), other.right(box)) - Math.max(left(own), other.left(box));
      double height = Math.min(bottom(own), other.bottom(box)) - Math.max(top(own), other.top(box));
      double shared = Math.max(0, width) * Math.max(0, height);
      if (shared / Math.max(area(own) + other.area(box) - shared, 1e-12) > iou) return true;
    }
    return false;
  }

  private double area(int box) {
    return (right(box) - left(box)) * (bottom(box) - top(box));
  }
}
