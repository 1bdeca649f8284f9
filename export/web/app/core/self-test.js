// Checks that the model answers its golden picture here as it did at export.
// Python's is runtime/selftest.py, and docs/formats.md explains the limits.

import { sizeOf } from "./bundle.js";
import { deviation, range } from "./numbers.js";
import { Problem } from "./problem.js";

/** @type {Record<string, {tolerance: number, changedQueries: number}>} */
export const PRECISIONS = {
  fp32: { tolerance: 0.01, changedQueries: 0.1 },
  fp16: { tolerance: 0.05, changedQueries: 0.6 },
  int8: { tolerance: 0.25, changedQueries: 0.25 },
};
const ELEMENT_FACTOR = 4; // one element may be off by so many tolerances
/** @type {Record<string, number>} */
const MIN_SPREAD = { logits: 1, crop_logits: 1, familiarity: 0.2 };

/** @param {Golden} golden @param {Bytes} tensors its file @param {ModelSpec} model */
export function expectedOutputs(golden, tensors, model) {
  const { logits, max_logits, crop_logits = model.tree } = golden.outputs;
  const isInOrder =
    String(Object.keys(logits ?? max_logits)) === String(model.labels) &&
    String(Object.keys(crop_logits)) === String(Object.keys(model.tree));
  if (!isInOrder) {
    throw new Problem("self_test", "its labels are not the ones that it was exported with");
  }
  const { buffer } = tensors.slice();
  return Object.fromEntries(
    Object.entries(model.outputs).map(([name, shape]) => [
      name,
      new Float32Array(buffer, golden.offsets[name], sizeOf(shape)),
    ]),
  );
}

/**
 * @param {Outputs} found @param {Outputs} expected @param {ModelSpec} model
 * @param {string} precision
 */
export function checkElements(found, expected, model, precision) {
  const { tolerance, changedQueries } = PRECISIONS[precision];
  const limitOf = (/** @type {string} */ name) =>
    tolerance * Math.max(deviation(expected[name]), MIN_SPREAD[name] ?? 0.01);
  let wrong = Object.keys(expected).filter((n) => !isClose(found[n], expected[n], limitOf(n)));
  if (wrong.length && model.decoder === "rfdetr") {
    const limits = { boxes: limitOf("boxes"), logits: limitOf("logits") };
    if (shareOfChangedQueries(found, expected, limits) <= changedQueries) {
      wrong = wrong.filter((name) => !(name in limits));
    }
  }
  if (wrong.length) throw new Problem("self_test", `its ${wrong[0]} output is wrong`);
}

/** @param {Outputs[string]} found @param {Outputs[string]} expected @param {number} limit */
function isClose(found, expected, limit) {
  let squares = 0;
  for (let i = 0; i < expected.length; i++) {
    const error = Math.abs(found[i] - expected[i]);
    if (!(error <= ELEMENT_FACTOR * limit)) return false;
    squares += error * error;
  }
  return squares / expected.length <= limit * limit;
}

/**
 * RF-DETR ranks its queries, so near ties swap rows. A query has changed if its box and logits are
 * in no one row of the other side.
 * @param {Outputs} found @param {Outputs} expected @param {Record<string, number>} limits
 */
function shareOfChangedQueries(found, expected, limits) {
  const rows = range(found.boxes.length / 4);
  /** @param {number} row @param {number} old */
  const isSame = (row, old) =>
    Object.entries(limits).every(([name, limit]) => {
      const width = found[name].length / rows.length;
      const error = (/** @type {number} */ i) =>
        Math.abs(found[name][row * width + i] - expected[name][old * width + i]);
      return range(width).every((i) => error(i) <= ELEMENT_FACTOR * limit);
    });
  const same = rows.map((row) => rows.filter((old) => isSame(row, old)));
  const kept = Math.min(same.filter((olds) => olds.length).length, new Set(same.flat()).size);
  return 1 - kept / rows.length;
}
