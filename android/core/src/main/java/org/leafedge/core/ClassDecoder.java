package org.leafedge.core;

import java.util.Arrays;
import java.util.List;

/** A classifier's outputs to an answer. Python's is runtime/tasks/classification.py. */
final class ClassDecoder {
  private static final int ANY_CROP = ModelSpec.ANY_CROP;

  private final ModelSpec model;
  private final double[] byCrop;

  ClassDecoder(ModelSpec model) {
    this.model = model;
    byCrop = new double[model.crops.size()];
  }

  /** {@code retake} is null for a good photo. */
  void decode(ClassOutputs outputs, int crop, Reason retake, Answer answer) {
    findProbabilities(outputs, crop, answer.probabilities);
    choose(answer);
    if (retake != null) answer.reason = retake;
    else if (!isFamiliar(outputs.familiarity, crop)) answer.reason = Reason.UNFAMILIAR;
    else answer.reason = doubt(answer, crop, outputs.features);
  }

  /** Fills {@code scores} with the probability of each label, given the crop. */
  void findProbabilities(ClassOutputs outputs, int crop, double[] scores) {
    for (int i = 0; i < scores.length; i++) scores[i] = outputs.logits[i] / model.temperature;
    if (model.decoder != ModelSpec.Decoder.FLAT) {
      // log P(crop) + log P(disease | crop), but for a constant that the softmax below removes.
      for (int c = 0; c < byCrop.length; c++) {
        byCrop[c] = outputs.cropLogits[c] / model.temperature - model.logSumExp(scores, c);
      }
      for (int i = 0; i < scores.length; i++) scores[i] += byCrop[model.cropOfLabel[i]];
    }
    double total = model.logSumExp(scores, crop);
    for (int i = 0; i < scores.length; i++) {
      scores[i] = model.allows(crop, i) ? Math.exp(scores[i] - total) : 0;
    }
  }

  /** One diagnosis for several leaves of a plant, from the mean of their probabilities. */
  Answer combine(List<Answer> leaves, int crop) {
    if (leaves.isEmpty()) throw new IllegalArgumentException("a diagnosis needs at least one leaf");
    Answer[] usable =
        leaves.stream().filter(leaf -> leaf.status() != Status.RETAKE).toArray(Answer[]::new);
    if (usable.length == 0) usable = leaves.toArray(usable);
    Answer plant = meanOf(usable);
    Answer[] sick = Arrays.stream(usable).filter(ClassDecoder::isSick).toArray(Answer[]::new);
    if (!isSick(plant) && sick.length > 0) plant = meanOf(sick);
    // A leaf that looks sick is never outvoted, however unsure or blurred it is.
    boolean disagree = false;
    for (Answer leaf : leaves) {
      disagree |= (leaf.reason == null || isSick(leaf)) && leaf.label != plant.label;
    }
    if (leaves.stream().allMatch(leaf -> leaf.reason != null)) plant.reason = usable[0].reason;
    else plant.reason = disagree ? Reason.LEAVES_DISAGREE : doubt(plant, crop, null);
    return plant;
  }

  private static boolean isSick(Answer answer) {
    return !ModelSpec.isHealthy(answer.label());
  }

  private Answer meanOf(Answer[] leaves) {
    Answer plant = new Answer(model.labels);
    for (int i = 0; i < plant.probabilities.length; i++) {
      for (Answer leaf : leaves) plant.probabilities[i] += leaf.probabilities[i];
      plant.probabilities[i] /= leaves.length;
    }
    choose(plant);
    return plant;
  }

  private void choose(Answer answer) {
    double[] probabilities = answer.probabilities;
    int crop = ANY_CROP;
    if (model.decoder == ModelSpec.Decoder.HILEAD_GREEDY) {
      Arrays.fill(byCrop, 0);
      for (int i = 0; i < probabilities.length; i++) {
        byCrop[model.cropOfLabel[i]] += probabilities[i];
      }
      crop = 0;
      for (int c = 1; c < byCrop.length; c++) if (byCrop[c] > byCrop[crop]) crop = c;
    }
    answer.confidence = -1;
    for (int i = 0; i < probabilities.length; i++) {
      if (model.allows(crop, i) && probabilities[i] > answer.confidence) {
        answer.label = i;
        answer.confidence = probabilities[i];
      }
    }
  }

  private boolean isFamiliar(double[] familiarity, int crop) {
    if (familiarity == null) return true; // a model that cannot tell finds every photo so
    for (int i = 0; i < familiarity.length; i++) {
      if (model.allows(crop, i) && familiarity[i] >= model.minFamiliarity) return true;
    }
    return false;
  }

  private Reason doubt(Answer answer, int crop, float[] features) {
    return model.rules.doubt(answer.label, answer.confidence, crop != ANY_CROP, features);
  }
}
