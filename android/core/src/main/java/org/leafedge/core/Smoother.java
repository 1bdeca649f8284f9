package org.leafedge.core;

import java.util.Arrays;

/**
 * Steady live answers: a frame's label or box is shown once most recent frames agree with it.
 * Labels follow Python's camera/smoothing.py.
 */
public final class Smoother {
  private final Postprocessing.Smoothing rules;
  private final boolean isDetector;
  private final Answer[] frames; // newest first
  private final double[] times;
  private final int[] votes;
  private final Answer shown;
  private int count;
  private int winner = Answer.NO_LABEL;

  public Smoother(ModelSpec model) {
    rules = model.postprocessing.smoothing;
    isDetector = model.isDetector;
    frames = new Answer[isDetector ? rules.windowFrames : Postprocessing.MAX_WINDOW_FRAMES];
    Arrays.setAll(frames, i -> new Answer(model.labels));
    times = new double[frames.length];
    votes = new int[model.labels.size()];
    shown = new Answer(model.labels);
  }

  /** Forgets every frame, as after a pause or a change of crop. */
  public void reset() {
    count = 0;
    winner = Answer.NO_LABEL;
  }

  /** The answer to show for a frame taken at {@code seconds}. A retake stays one. */
  public Answer update(Answer raw, double seconds) {
    boolean isUnrelated = count > 0 && seconds - times[0] > rules.unrelatedAfterSeconds;
    if (isUnrelated) reset();
    remember(raw, seconds);
    if (!isDetector) elect();
    shown.set(raw);
    // With so slow a model there will never be other frames to agree with.
    if (isUnrelated || raw.status() == Status.RETAKE) return shown;
    if (isDetector && raw.reason != null) return shown;
    if (isDetector) showSteadyBoxes(raw.boxes);
    else if (raw.reason == null && raw.label == winner) showWinner();
    else showDoubt();
    return shown;
  }

  private void remember(Answer raw, double seconds) {
    count = Math.min(count + 1, frames.length);
    Answer spare = frames[count - 1];
    System.arraycopy(frames, 0, frames, 1, count - 1);
    System.arraycopy(times, 0, times, 1, count - 1);
    spare.set(raw);
    frames[0] = spare;
    times[0] = seconds;
    while (count > rules.windowFrames && seconds - times[count - 1] > rules.windowSeconds) {
      count--;
    }
  }

  /** A label needs more votes to take the lead than to keep it. Unsure frames are against all. */
  private void elect() {
    Arrays.fill(votes, 0);
    double voters = 0;
    int leader = 0;
    for (int i = 0; i < count; i++) {
      if (isUsable(i)) voters++;
      if (frames[i].reason == null && ++votes[frames[i].label] > votes[leader]) {
        leader = frames[i].label;
      }
    }
    if (votes[leader] >= rules.votesToWin && votes[leader] / voters >= rules.shareToWin) {
      winner = leader;
    } else if (winner != Answer.NO_LABEL && !(votes[winner] / voters >= rules.shareToStay)) {
      winner = Answer.NO_LABEL;
    }
  }

  private void showWinner() {
    double sum = 0;
    for (int i = count - 1; i >= 0; i--) {
      if (frames[i].reason == null && frames[i].label == winner) sum += frames[i].confidence;
    }
    shown.confidence = sum / votes[winner];
  }

  /** The best guess is the recent one with the highest mean probability. */
  private void showDoubt() {
    if (shown.reason == null) shown.reason = doubt();
    shown.confidence = -1;
    for (int i = 0; i < count; i++) {
      double mean = isUsable(i) ? meanProbability(frames[i].label) : -1;
      if (mean > shown.confidence) {
        shown.label = frames[i].label;
        shown.confidence = mean;
      }
    }
  }

  private double meanProbability(int label) {
    double sum = 0;
    int usable = 0;
    for (int i = 0; i < count; i++) {
      if (!isUsable(i)) continue;
      sum += frames[i].probabilities[label];
      usable++;
    }
    return sum / usable;
  }

  private void showSteadyBoxes(Boxes boxes) {
    shown.boxes.clear();
    for (int box = 0; box < boxes.size(); box++) {
      int seen = 0;
      for (int i = 0; i < count; i++) {
        if (frames[i].reason != null) continue;
        if (frames[i].boxes.holdsMatchFor(boxes, box, rules.sameBoxIou)) seen++;
      }
      if (seen >= rules.votesToWin) shown.boxes.add(boxes, box, 0, 0);
    }
    shown.nameAfterBestBox();
    int empty = 0;
    for (int i = 0; i < count; i++) {
      if (frames[i].reason == null && frames[i].boxes.size() == 0) empty++;
    }
    // Boxes that move too fast to be followed must not read as "nothing here".
    boolean isEmpty = boxes.size() == 0 && empty >= rules.votesToWin;
    if (shown.boxes.size() == 0 && !isEmpty) shown.reason = doubt();
  }

  /** Why nothing is steady. */
  private Reason doubt() {
    int usable = 0;
    for (int i = 0; i < count; i++) if (isUsable(i)) usable++;
    return usable < rules.votesToWin ? Reason.TOO_FEW_FRAMES : Reason.NOT_STEADY;
  }

  private boolean isUsable(int frame) {
    return frames[frame].status() != Status.RETAKE;
  }
}
