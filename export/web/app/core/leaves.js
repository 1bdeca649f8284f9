// A picture to its leaves: a detector finds them, and a classifier answers each by itself.
// Python's is runtime/tasks/leaves.py.

import { cropOf } from "./bundle.js";
import { ClassDecoder } from "./classes.js";
import { atSite, decide, isUnlikeSite, leafSide, tellingLeaf } from "./decision.js";
import { clip } from "./numbers.js";
import { partOf } from "./predictor.js";
import { measureQuality, qualityFault } from "./quality.js";
import { modelInput } from "./resize.js";

const FAINT = /** @type {const} */ ({
  label: "leaf",
  confidence: 0,
  reason: "faint_leaf",
  status: "unsure",
});

/** @typedef {import("./predictor.js").Stopwatch} Stopwatch */

export class LeafPredictor {
  #finder;
  #model;
  #engine;
  #classes;
  #smallest;

  /**
   * @param {import("./predictor.js").Predictor} finder @param {ModelSpec} model the classifier
   * @param {(rgb: Uint8Array) => Promise<Outputs>} engine
   */
  constructor(finder, model, engine) {
    this.#finder = finder;
    this.#model = model;
    this.#engine = engine;
    this.#classes = new ClassDecoder(model);
    // A classifier of patches has learned from boxes of any size, cut in its own way.
    const learnedBoxes = model.task === "patches";
    const { width } = model.preprocessing;
    const { smallest_side, enough_detail, usual_side } = model.postprocessing.leaves;
    this.#smallest = learnedBoxes ? 0 : Math.min(smallest_side, Math.floor(width / 3));

    this.shape = finder.shape;
    const side = Math.min(this.shape.width, this.shape.height);
    const enough = Math.round((side * enough_detail * width) / usual_side);
    this.minSide = learnedBoxes ? Infinity : Math.max(enough, finder.minSide);
  }

  /** @param {Picture} picture @param {AnswerOptions} options @param {Stopwatch} watch */
  async predict(picture, { crop = null }, watch) {
    const { boxes: found, fault } = await this.#finder.find(picture, watch);
    const { labels, leafSettings } = this.#finder;
    // Only the shipped finder's scores are known to tell a leaf from a fragment or background.
    const scores = labels.join() === "leaf" ? leafSettings : { faint_below: 0, clear_from: 0 };
    const judged = worthJudging(found, scores.faint_below);
    const detailed = await this.#detailed(picture, judged);
    watch.lap("decode");
    /** @type {Map<Box, Float32Array | undefined>} */
    const leaves = new Map();
    for (const each of found) {
      const { xyxy, score } = each;
      if (!judged.includes(each)) {
        leaves.set({ ...FAINT, score, xyxy }, undefined);
        continue;
      }
      const rgb = cutOut(detailed, xyxy, this.#model);
      const poor = leafSide(xyxy) < this.#smallest ? "too_small" : this.#faultOf(rgb, detailed);
      watch.lap("preprocess");
      const outputs = await this.#engine(rgb);
      watch.lap("inference");
      const { label, confidence, seen, reason, status, features } = this.#classes.decode(
        outputs,
        crop,
        poor,
      );
      const box = { label, score, xyxy, confidence, seen, reason, status };
      leaves.set(box, poor || fault || score < scores.clear_from ? undefined : features);
    }
    const boxes = [...leaves.keys()];
    for (const box of boxes.filter(({ label }) => isUnlikeSite(cropOf(label), boxes))) {
      if (!box.seen) continue;
      box.seen = { ...box.seen, resemblesSite: false };
      box.reason = decide(box.seen, "unchecked");
    }
    const telling = tellingLeaf(boxes);
    // One clear leaf stands for the picture in the site check, where it counts for the answer's crop.
    const clear = tellingLeaf(boxes.filter((box) => leaves.get(box) && countAlike(box, telling)));
    const features = clear && leaves.get(clear);
    const rest = { label: telling?.label ?? "", confidence: 0, boxes, features };
    return atSite({ status: "ok", reason: null, leaves: { fault }, ...rest }, "unchecked");
  }

  /** @param {Uint8Array} rgb @param {Picture} picture */
  #faultOf(rgb, picture) {
    const quality = measureQuality(rgb, picture, this.#model);
    const fault = qualityFault(quality, this.#model.trust.min_quality);
    return fault === "blurred" ? "blurred_leaf" : fault;
  }

  /**
   * Decoded again, if a leaf that can be judged has lost its detail.
   * @param {Picture} picture @param {Box[]} boxes
   */
  async #detailed(picture, boxes) {
    const sides = boxes.map((box) => leafSide(box.xyxy)).filter((side) => side >= this.#smallest);
    const { preprocessing, postprocessing } = this.#model;
    const scale = (postprocessing.leaves.enough_detail * preprocessing.width) / Math.min(...sides);
    if (!picture.again || Math.min(scale, 1) <= picture.frame[2] / picture.width) return picture;
    return picture.again(Math.round(scale * Math.min(picture.width, picture.height)));
  }
}

/** @param {Box} box @param {Box} [other] */
const countAlike = (box, other) =>
  cropOf(box.label) === cropOf(other?.label ?? "") &&
  box.seen?.isFamiliar === other?.seen?.isFamiliar;

/**
 * The finder's small, faint boxes are mostly background. A large one may be a long leaf.
 * @param {Box[]} boxes @param {number} faintBelow
 */
function worthJudging(boxes, faintBelow) {
  const area = (/** @type {Box} */ box) => leafSide(box.xyxy) ** 2;
  const sure = boxes.filter((box) => box.score >= faintBelow).map(area);
  if (!sure.length) return boxes;
  sure.sort((a, b) => a - b);
  const median = (sure[(sure.length - 1) >> 1] + sure[sure.length >> 1]) / 2;
  return boxes.filter((box) => box.score >= faintBelow || area(box) >= median / 2);
}

/**
 * The classifier's input for a box. A crop to its shape would lose a long leaf's ends.
 * @param {Picture} picture @param {number[]} xyxy @param {ModelSpec} model
 */
function cutOut(picture, xyxy, { task, preprocessing: shape, postprocessing }) {
  const margin = task === "patches" ? 0 : postprocessing.leaves.margin;
  const window = xyxy.map((edge, i) => {
    const [axis, length] = i % 2 ? [1, picture.height] : [0, picture.width];
    const widened = edge + (i < 2 ? -margin : margin) * (xyxy[axis + 2] - xyxy[axis]);
    const at = clip(widened, 0, length) * (picture.frame[axis + 2] / length);
    return i < 2 ? Math.floor(at) : Math.ceil(at);
  });
  const short_side = Math.max(shape.width, shape.height);
  const whole = { ...shape, mode: "stretch_crop", antialias: true, short_side };
  return modelInput(partOf(picture, window), task === "patches" ? shape : whole);
}
