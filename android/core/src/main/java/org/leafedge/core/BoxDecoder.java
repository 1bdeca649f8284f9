package org.leafedge.core;

/** A detector's outputs to boxes. Python's is runtime/tasks/box_decoding.py. */
final class BoxDecoder {
  private static final double NO_NMS = Double.POSITIVE_INFINITY;

  double minScore;
  boolean everyLabel; // a box enters NMS once for each label, and not only for its best
  private final ModelSpec model;
  private final Postprocessing limits;
  private final Boxes candidates;
  private final Boxes kept;
  private final Ranking ranking = new Ranking();

  BoxDecoder(ModelSpec model) {
    this.model = model;
    limits = model.postprocessing;
    minScore = model.minConfidence;
    candidates = new Boxes(model.labels);
    kept = new Boxes(model.labels);
  }

  /** {@code boxes} holds centre, width and height as fractions of the input. */
  void decode(float[] logits, float[] boxes, int crop, Picture picture, Boxes found) {
    boolean isNms = model.decoder == ModelSpec.Decoder.YOLO_NMS;
    float minLogit = (float) Math.log(minScore / (1 - minScore));
    candidates.clear();
    for (int row = 0, at = 0; at < logits.length; row++, at += model.logitColumns()) {
      int best = Answer.NO_LABEL;
      for (int label = 0; label < model.labels.size(); label++) {
        if (!(logits[at + label] > minLogit) || !model.allows(crop, label)) continue;
        if (!isNms || everyLabel) propose(boxes, row, label, logits[at + label]);
        else if (best == Answer.NO_LABEL || logits[at + label] > logits[at + best]) best = label;
      }
      if (best != Answer.NO_LABEL) propose(boxes, row, best, logits[at + best]);
    }
    if (isNms) keepBest(candidates, limits.maxCandidates, limits.iou, limits.maxBoxes, kept);
    else keepBest(candidates, candidates.size(), NO_NMS, limits.maxBoxes, kept);
    placeOn(picture, found);
  }

  /** Makes one list of what the whole photo and its tiles gave. */
  void merge(Boxes all, Boxes merged) {
    keepBest(all, all.size(), Math.min(limits.iou, limits.tileMergeIou), all.size(), merged);
  }

  private void propose(float[] boxes, int row, int label, double logit) {
    double x = boxes[4 * row];
    double y = boxes[4 * row + 1];
    double halfWidth = boxes[4 * row + 2] / 2.0;
    double halfHeight = boxes[4 * row + 3] / 2.0;
    double score = 1 / (1 + Math.exp(-logit));
    candidates.add(x - halfWidth, y - halfHeight, x + halfWidth, y + halfHeight, score, label);
  }

  private void keepBest(Boxes from, int maxTried, double iou, int maxKept, Boxes best) {
    best.clear();
    ranking.start(from);
    for (int tried = 0; tried < maxTried && best.size() < maxKept && ranking.hasNext(); tried++) {
      int box = ranking.next();
      if (iou == NO_NMS || !best.holdsMatchFor(from, box, iou)) best.add(from, box, 0, 0);
    }
  }

  /** Undoes the letterbox or stretch, by its rounded size, and drops what lies in the padding. */
  private void placeOn(Picture picture, Boxes found) {
    Preprocessing shape = model.preprocessing;
    int x = shape.placedLeft(picture);
    int y = shape.placedTop(picture);
    int width = shape.placedWidth(picture);
    int height = shape.placedHeight(picture);
    found.clear();
    for (int box = 0; box < kept.size(); box++) {
      double left = share(kept.left(box) * shape.width - x, width) * picture.width();
      double top = share(kept.top(box) * shape.height - y, height) * picture.height();
      double right = share(kept.right(box) * shape.width - x, width) * picture.width();
      double bottom = share(kept.bottom(box) * shape.height - y, height) * picture.height();
      if (right > left && bottom > top) {
        found.add(left, top, right, bottom, kept.score(box), kept.classOf(box));
      }
    }
  }

  private static double share(double position, int length) {
    return Math.max(0, Math.min(1, position / length));
  }
}
