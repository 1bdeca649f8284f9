package org.leafedge.core;

/** The constants from outputs to an answer. The defaults are for bundles that store none. */
final class Postprocessing {
  static final int MAX_WINDOW_FRAMES = 128;
  private static final double UNLIMITED = Double.POSITIVE_INFINITY;

  /** How recent frames vote on a live answer. */
  static final class Smoothing {
    final double windowSeconds; // or windowFrames, whichever is longer
    final int windowFrames;
    final int votesToWin;
    final double shareToWin;
    final double shareToStay;
    final double sameBoxIou;
    final double unrelatedAfterSeconds;

    Smoothing(Json json) {
      windowSeconds = json.numberOr("window_seconds", 1, 0, UNLIMITED);
      windowFrames = (int) json.numberOr("window_frames", 5, 1, MAX_WINDOW_FRAMES);
      votesToWin = (int) json.numberOr("votes_to_win", 3, 1, UNLIMITED);
      shareToWin = json.numberOr("share_to_win", 0.6, 0, 1);
      shareToStay = json.numberOr("share_to_stay", 0.4, 0, 1);
      sameBoxIou = json.numberOr("same_box_iou", 0.3, 0, 1);
      unrelatedAfterSeconds = json.numberOr("unrelated_after_seconds", 2, 0, UNLIMITED);
    }
  }

  final double iou;
  final int maxBoxes; // per pass
  final int maxCandidates; // that enter NMS
  final double tileOverlap;
  final double tileMergeIou;
  final double tileEdgeMargin; // of a tile's side
  final double qualityRoundingNoise;
  final int qualitySampleSide;
  final Smoothing smoothing;

  Postprocessing(Json json) {
    iou = json.numberOr("iou", 0.7, 0, 1);
    maxBoxes = (int) json.numberOr("max_boxes", 300, 1, UNLIMITED);
    maxCandidates = (int) json.numberOr("max_candidates", 30_000, 1, UNLIMITED);
    tileOverlap = json.numberOr("tile_overlap", 0.2, 0, 0.9);
    tileMergeIou = json.numberOr("tile_merge_iou", 0.5, 0, 1);
    tileEdgeMargin = json.numberOr("tile_edge_margin", 0.01, 0, 1);
    qualityRoundingNoise = json.numberOr("quality_rounding_noise", 2.5, 0, UNLIMITED);
    qualitySampleSide = (int) json.numberOr("quality_sample_side", 112, 3, UNLIMITED);
    smoothing = new Smoothing(json.objectOrEmpty("smoothing"));
  }
}
