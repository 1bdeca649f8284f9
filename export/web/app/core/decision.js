// Whether an answer is `ok`, by the bundle's rules. Python's is trust/decision.py.

import { cropOf, isHealthy } from "./bundle.js";
import { argmax, sum } from "./numbers.js";

/**
 * What a model saw in one photo or box, beside what its rules ask of that label.
 * @param {ModelSpec} model @param {string} label @param {number} confidence
 * @param {{hasCrop?: boolean, retake?: string | null, familiarity?: number,
 *   features?: Float32Array}} photo
 * @returns {Observation}
 */
export function observe({ trust }, label, confidence, photo = {}) {
  const { hasCrop, retake = null, familiarity = Infinity, features } = photo;
  const rule = trust.rules[label];
  const limit = hasCrop ? rule?.min_confidence_known_crop : rule?.min_confidence;
  const test = trust.resemblance[cropOf(label)];
  return {
    confidence,
    limit: limit ?? trust.min_confidence,
    retake,
    isFamiliar: familiarity >= trust.min_familiarity,
    resemblesSite:
      !test?.weights || !features || sum(test.weights.map((w, i) => w * features[i])) >= test.limit,
    needsKnownSite: Boolean(rule?.needs_known_site),
    needsBatch: Boolean(trust.needs_site_evidence) && (!test || Boolean(test.needs_batch)),
  };
}

/** Why the answer is not `ok`, or null if it is. @param {Observation} seen @param {Site} site */
export function decide(seen, site) {
  if (seen.retake) return seen.retake;
  if (!seen.isFamiliar) return "unfamiliar";
  if (site === "new") return "new_site";
  if (seen.needsKnownSite && site !== "known") return "not_adapted";
  if (!seen.resemblesSite) return "unlike_site";
  if (typeof seen.limit === "string") return seen.limit;
  if (seen.confidence < seen.limit) return "low_confidence";
  return seen.needsBatch && site !== "known" ? "site_unchecked" : null;
}

/**
 * Whether most of a crop's leaves, by their boxes' scores, fail the test of resemblance.
 * Leaves that were seen together share a site. At another one, a few would pass by chance.
 * @param {string} crop @param {{label: string, score?: number, seen?: Observation}[]} leaves
 */
export function isUnlikeSite(crop, leaves) {
  const voters = leaves.filter(({ label, seen }) => seen && !seen.retake && cropOf(label) === crop);
  return sum(voters.map(({ seen, score = 1 }) => (seen?.resemblesSite ? score : -score))) < 0;
}

/** @param {string | null} reason @returns {{status: Status, reason: string | null}} */
function stated(reason) {
  if (!reason) return { status: "ok", reason };
  return { status: ["dark", "blank", "blurred"].includes(reason) ? "retake" : "unsure", reason };
}

/**
 * The same best guess, but not `ok` at any site. Without a reason, it stays as it is.
 * @template {Prediction | Box} T @param {T} answer @param {string | null} reason @returns {T}
 */
export const withReason = (answer, reason) =>
  reason ? { ...answer, ...stated(reason), seen: undefined } : answer;

/**
 * For a crop that the user added, which the model has yet to learn.
 * @param {Prediction} answer @returns {Prediction}
 */
export function forNewCrop({ status, reason, label, confidence }) {
  return { label, confidence, ...stated(status === "retake" ? reason : "new_crop") };
}

/**
 * A detector's answer for a photo is no surer than its best box.
 * @param {Prediction} answer @param {Box[]} boxes @returns {Prediction}
 */
export function withBoxes(answer, boxes) {
  const best = boxes.find((box) => !box.reason) ?? boxes.at(0);
  const named = { ...answer, label: best?.label ?? "", confidence: best?.score ?? 0, boxes };
  const isDoubted = !answer.reason && best?.reason && best.score >= (answer.minScore ?? 0);
  return isDoubted ? { ...named, status: "unsure", reason: best.reason ?? null } : named;
}

/** @param {Prediction} answer @param {Site} site @returns {Prediction} */
export function atSite(answer, site) {
  if (answer.leaves) return leavesAtSite(answer, site);
  // It was made from other answers, or by an earlier release. So it can only lose its `ok`.
  if (!answer.seen) {
    return withReason(answer, site === "new" && answer.status !== "retake" ? "new_site" : null);
  }
  const decided = { ...answer, ...stated(decide(answer.seen, site)) };
  const boxes = answer.boxes?.map((box) =>
    box.seen ? { ...box, ...stated(decide(box.seen, site)) } : box,
  );
  return boxes ? withBoxes(decided, boxes) : decided;
}

/**
 * The verdict is for the crop of the answer's label. Python's is runtime/leaf_prediction.py.
 * @param {Prediction} answer @param {Site} site @returns {Prediction}
 */
function leavesAtSite(answer, site) {
  const fault = answer.leaves?.fault ?? null;
  const boxes = (answer.boxes ?? []).map((box) => {
    const own = siteOf({ [cropOf(answer.label)]: site }, box.label);
    const doubt = box.seen ? decide(box.seen, own) : (box.reason ?? null);
    return { ...box, ...stated(fault ?? doubt) };
  });
  const leaf = tellingLeaf(boxes);
  if (!leaf) return { ...answer, ...stated(fault ?? "no_leaves") };
  const { label, confidence = 0, reason } = leaf;
  const doubt = reason ?? doubtAmongHealthy(label, boxes);
  return { ...answer, boxes, label, confidence, ...stated(doubt) };
}

/** By its best guess, however unsure. A leaf that was not judged has none. @param {Box} box */
export const looksSick = ({ label }) => label.includes("/") && !isHealthy(label);

/** @param {string} label of a leaf that is `ok` @param {Box[]} boxes */
function doubtAmongHealthy(label, boxes) {
  if (isHealthy(label)) return boxes.some(looksSick) ? "few_sick_leaves" : null;
  // Each healthy leaf was a chance for a false alarm, so this is Simes' test.
  const chances = 1 + boxes.filter((box) => isHealthy(box.label)).length;
  const sure = boxes.filter((box) => !box.reason && box.label === label);
  const risks = sure.map((box) => 1 - (box.confidence ?? 0)).sort((a, b) => a - b);
  return risks.some((risk, at) => risk * chances <= 0.5 * (at + 1)) ? null : "few_sick_leaves";
}

/**
 * The leaf that speaks for the picture. Healthy leaves never outvote a sure disease.
 * @template {Box} T @param {T[]} boxes @returns {T | undefined}
 */
export function tellingLeaf(boxes) {
  const sick = boxes.filter((box) => !box.reason && !isHealthy(box.label));
  const voters = sick.length ? sick : boxes;
  const weight = (/** @type {Box} */ box) =>
    leafSide(box.xyxy) ** 2 * box.score * (box.confidence ?? 0);
  const byLabel = [...new Set(voters.map((box) => box.label))].map((label) =>
    voters.filter((box) => box.label === label),
  );
  const leaves = byLabel[argmax(byLabel.map((each) => sum(each.map(weight))))] ?? [];
  const sure = leaves.filter((box) => !box.reason);
  const best = sure.length ? sure : leaves;
  return best[argmax(best.map(weight))];
}

/** The side of a square of the box's area. @param {number[]} xyxy */
export const leafSide = ([left, top, right, bottom]) => Math.sqrt((right - left) * (bottom - top));

/** For all crops together. @param {Verdicts} verdicts @returns {Site} */
export function overall(verdicts) {
  const sites = Object.values(verdicts);
  if (sites.includes("new")) return "new";
  return sites.includes("known") ? "known" : "unchecked";
}

/** For one answer. @param {Verdicts} verdicts @param {string} label @returns {Site} */
export function siteOf(verdicts, label) {
  if (!label) return overall(verdicts);
  const isAllNew = overall(verdicts) === "new" && !Object.values(verdicts).includes("known");
  return verdicts[cropOf(label)] ?? (isAllNew ? "new" : "unchecked");
}
