// A classifier's outputs to an answer. Python's is runtime/tasks/classification.py.

import { cropOf, cropsOf, isHealthy } from "./bundle.js";
import { atSite, decide, isUnlikeSite, observe, withReason } from "./decision.js";
import { argmax, logSumExp, max, mean, softmax, sum } from "./numbers.js";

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
    const familiarity = max(crop ? this.#of(crop, cosines) : cosines);
    const features = outputs.features && Float32Array.from(outputs.features);
    const best = this.#bestGuess(probabilities);
    const photo = { hasCrop: Boolean(crop), retake, familiarity, features };
    const seen = observe(this.#model, best.label, best.confidence, photo);
    return atSite({ ...best, features, seen }, "unchecked");
  }

  /**
   * One diagnosis for a plant.
   * @param {Prediction[]} leaves @param {string | null} crop
   * @param {boolean} lacksLeaf a photo could not be read
   */
  combine(leaves, crop, lacksLeaf = false) {
    const good = leaves.filter((leaf) => leaf.status !== "retake");
    const usable = good.length ? good : leaves;
    const sick = usable.filter((leaf) => !isHealthy(leaf.label));
    let best = this.#meanGuess(usable);
    if (isHealthy(best.label) && sick.length) best = this.#meanGuess(sick);
    if (leaves.every((leaf) => leaf.reason)) return withReason(best, usable[0].reason);
    // A leaf that looks sick is never outvoted, however unsure or blurred it is.
    const voters = leaves.filter((leaf) => !leaf.reason || !isHealthy(leaf.label));
    if (voters.some(({ label }) => label !== best.label)) {
      return withReason(best, "leaves_disagree");
    }
    if (isUnlikeSite(cropOf(best.label), leaves)) return withReason(best, "unlike_site");
    // A leaf with this label is `ok`, so the site is in order.
    const seen = observe(this.#model, best.label, best.confidence, { hasCrop: Boolean(crop) });
    const mayBeSick = lacksLeaf && isHealthy(best.label);
    return withReason(best, decide(seen, "known") ?? (mayBeSick ? "leaf_unread" : null));
  }

  /** @param {Prediction[]} leaves */
  #meanGuess(leaves) {
    return this.#bestGuess(
      this.#model.labels.map((_, i) => mean(leaves.map((leaf) => leaf.probabilities?.[i] ?? 0))),
    );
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

  /** The values of one crop's labels. @param {string} crop @param {number[]} values */
  #of(crop, values) {
    return values.filter((_, i) => this.#cropOfLabel[i] === crop);
  }

  /** @param {string} crop @param {number[]} values @param {number} other for other crops */
  #only(crop, values, other) {
    return values.map((value, i) => (this.#cropOfLabel[i] === crop ? value : other));
  }
}
