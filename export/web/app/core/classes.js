// A classifier's outputs to an answer. Python's is runtime/tasks/classification.py.

import { cropOf, cropsOf, isHealthy } from "./bundle.js";
import { argmax, logSumExp, max, mean, softmax, sum } from "./numbers.js";
import { withReason } from "./quality.js";

export class ClassDecoder {
  #model;
  #crops;
  #cropOfLabel;

  /** @param {ModelSpec} model */
  constructor(model) {
    this.#model = model;
    this.#crops = cropsOf(model);
    this.#cropOfLabel = model.labels.map(cropOf);
  }

  /** HiLeaD's are log P(crop) + log P(disease | crop). @param {Outputs} outputs */
  logProbabilities(outputs) {
    const { trust, decoder } = this.#model;
    const logits = Array.from(outputs.logits, (logit) => logit / trust.temperature);
    if (decoder === "flat") {
      const total = logSumExp(logits);
      return logits.map((logit) => logit - total);
    }
    const crops = Array.from(outputs.crop_logits, (logit) => logit / trust.temperature);
    const total = logSumExp(crops);
    const offsets = this.#crops.map((c, i) => crops[i] - total - logSumExp(this.#of(c, logits)));
    return logits.map((logit, i) => logit + offsets[this.#crops.indexOf(this.#cropOfLabel[i])]);
  }

  /**
   * @param {Outputs} outputs @param {string | null} crop if the user named one
   * @param {string | null} retake the reason to retake the photo
   */
  decode(outputs, crop, retake) {
    const scores = this.logProbabilities(outputs);
    const probabilities = softmax(crop ? this.#only(crop, scores, -Infinity) : scores);
    // A model that cannot tell finds every photo familiar.
    const cosines = outputs.familiarity ? [...outputs.familiarity] : scores.map(() => Infinity);
    const isFamiliar =
      max(crop ? this.#of(crop, cosines) : cosines) >= this.#model.trust.min_familiarity;
    const best = this.#bestGuess(probabilities);
    if (outputs.features) best.features = Float32Array.from(outputs.features);
    return withReason(best, retake ?? (isFamiliar ? this.#doubt(best, crop) : "unfamiliar"));
  }

  /** One diagnosis for a plant. @param {Prediction[]} leaves @param {string | null} crop */
  combine(leaves, crop) {
    const good = leaves.filter((leaf) => leaf.status !== "retake");
    const usable = good.length ? good : leaves;
    const best = this.#bestGuess(
      this.#model.labels.map((_, i) => mean(usable.map((leaf) => leaf.probabilities?.[i] ?? 0))),
    );
    const sure = usable.filter((leaf) => leaf.status === "ok");
    if (!sure.length) return withReason(best, usable[0].reason);
    // Healthy leaves must not outvote a sick one.
    const agree = sure.every((leaf) => leaf.label === best.label);
    return withReason(best, agree ? this.#doubt(best, crop) : "leaves_disagree");
  }

  /** @param {number[]} probabilities @returns {Prediction} */
  #bestGuess(probabilities) {
    let candidates = probabilities;
    if (this.#model.decoder === "hilead_greedy") {
      const totals = this.#crops.map((crop) => sum(this.#of(crop, probabilities)));
      candidates = this.#only(this.#crops[argmax(totals)], probabilities, 0);
    }
    const index = argmax(candidates);
    const [label, confidence] = [this.#model.labels[index], probabilities[index]];
    return { status: "ok", reason: null, label, confidence, probabilities };
  }

  /** @param {Prediction} best @param {string | null} knownCrop */
  #doubt({ label, confidence }, knownCrop) {
    const { trust, tree, postprocessing } = this.#model;
    const crop = cropOf(label);
    const general = knownCrop ? trust.min_confidence_known_crop : trust.min_confidence;
    const threshold = trust.min_confidence_by_crop?.[crop] ?? general;
    if (confidence >= Math.min(threshold, postprocessing.blind_spot_floor)) {
      if (tree[crop].length === 1) return "one_class";
      if (!tree[crop].includes("healthy")) return "no_healthy_class";
    }
    if (threshold > 1) return "never_sure";
    const ifHealthy = isHealthy(label) ? (trust.min_confidence_healthy?.[crop] ?? 0) : 0;
    if (ifHealthy > 1) return "healthy_unproven";
    return confidence < Math.max(threshold, ifHealthy) ? "low_confidence" : null;
  }

  /** The values of one crop's labels. @param {string} crop @param {number[]} values */
  #of(crop, values) {
    return values.filter((_, i) => this.#cropOfLabel[i] === crop);
  }

  /** @param {string} crop @param {number[]} values @param {number} other for other crops */
  #only(crop, values, other) {
    return values.map((value, i) => (this.#cropOfLabel[i] === crop ? value : other));
  }
}
