// A detector's outputs to boxes. Python's is runtime/tasks/box_decoding.py.

import { cropOf } from "./bundle.js";
import { argmax, clip, range, roundHalfEven } from "./numbers.js";
import { isTurned, placement } from "./resize.js";

/**
 * The boxes on the picture, best first.
 * @param {Outputs} outputs @param {ModelSpec} model
 * @param {{width: number, height: number}} picture
 * @param {AnswerOptions} options @returns {Box[]}
 */
export function decodeBoxes({ boxes, logits }, model, picture, options) {
  const { crop, minScore = model.trust.min_confidence, everyLabel } = options;
  const { labels, decoder, postprocessing: constants } = model;
  const rows = boxes.length / 4;
  const columns = logits.length / rows; // RF-DETR's last is the background
  const allowed = range(labels.length).filter((i) => !crop || cropOf(labels[i]) === crop);
  const minLogit = minScore >= 1 ? Infinity : Math.log(minScore / (1 - minScore));
  let found = [];
  for (let row = 0; row < rows; row++) {
    const logitOf = (/** @type {number} */ label) => logits[row * columns + label];
    let named = allowed.filter((label) => logitOf(label) > minLogit);
    if (decoder === "yolo_nms" && !everyLabel && named.length) {
      named = [named[argmax(named.map(logitOf))]];
    }
    for (const label of named) {
      const [x, y, width, height] = boxes.subarray(4 * row, 4 * row + 4);
      const xyxy = [x - width / 2, y - height / 2, x + width / 2, y + height / 2];
      found.push({ label: labels[label], score: 1 / (1 + Math.exp(-logitOf(label))), xyxy });
    }
  }
  found = bestFirst(found);
  if (decoder === "yolo_nms") {
    found = nms(found.slice(0, constants.max_candidates), constants.iou, constants.max_boxes);
  }
  return onPicture(found.slice(0, constants.max_boxes), model.preprocessing, picture);
}

/** @param {Box[]} boxes */
export const bestFirst = (boxes) => boxes.sort((a, b) => b.score - a.score);

/** Within each label. @param {Box[]} boxes best first @param {number} limit of the IoU */
export function nms(boxes, limit, maxBoxes = Infinity) {
  /** @type {Box[]} */
  const kept = [];
  for (const box of boxes) {
    if (kept.length === maxBoxes) break;
    if (!kept.some((best) => best.label === box.label && iou(best, box) > limit)) kept.push(box);
  }
  return kept;
}

/** @param {Box} first @param {Box} second */
export function iou({ xyxy: a }, { xyxy: b }) {
  const width = Math.max(0, Math.min(a[2], b[2]) - Math.max(a[0], b[0]));
  const height = Math.max(0, Math.min(a[3], b[3]) - Math.max(a[1], b[1]));
  const areas = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]);
  return (width * height) / Math.max(areas - width * height, 1e-12);
}

/**
 * Undoes the letterbox or stretch, and drops what lies in the padding.
 * @param {Box[]} boxes @param {Preprocessing} shape
 * @param {{width: number, height: number}} picture
 */
function onPicture(boxes, shape, picture) {
  const [left, top, width, height] = placement(picture, shape);
  const corners = isTurned(picture, shape) ? [1, 0, 3, 2] : [0, 1, 2, 3];
  /** @param {number[]} shares of the input */
  const moved = (shares) =>
    corners.map((from, to) => {
      const share =
        from % 2
          ? (shares[from] * shape.height - top) / height
          : (shares[from] * shape.width - left) / width;
      return clip(share, 0, 1) * (to % 2 ? picture.height : picture.width);
    });
  return boxes
    .map((box) => ({ ...box, xyxy: moved(box.xyxy) }))
    .filter(({ xyxy }) => xyxy[2] > xyxy[0] && xyxy[3] > xyxy[1]);
}

/**
 * Evenly spread squares that cover a picture, and share `overlap` of a side or more.
 * @param {{width: number, height: number}} picture @param {number} side @param {number} overlap
 */
export function tileWindows({ width, height }, side, overlap) {
  const spans = (/** @type {number} */ length) => {
    if (length <= side) return [[0, length]];
    const gaps = Math.ceil((length - side) / (side * (1 - overlap)));
    const starts = range(gaps + 1).map((step) => roundHalfEven((step * (length - side)) / gaps));
    return starts.map((start) => [start, start + side]);
  };
  return spans(height).flatMap(([y0, y1]) => spans(width).map(([x0, x1]) => [x0, y0, x1, y1]));
}
