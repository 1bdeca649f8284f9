// The worker that decodes photos and runs the model, so that the page never stalls.

import { adaptedHead } from "../core/adapted-head.js";
import { cropsOf, networkOf } from "../core/bundle.js";
import { forNewCrop } from "../core/decision.js";
import { LeafPredictor } from "../core/leaves.js";
import { Predictor, Stopwatch } from "../core/predictor.js";
import { modelInput } from "../core/resize.js";
import { checkElements, expectedOutputs } from "../core/self-test.js";
import { answerCalls } from "./calls.js";
import { openNetwork } from "./network.js";
import { decode, frameOf, pictureOf, pixelsOfFrame, smallCopy } from "./pictures.js";

const [SNAPSHOT_SIDE, THUMBNAIL_SIDE] = [1024, 400];

/** @type {Predictor | LeafPredictor} */
let predictor;
/** @type {string[]} */
let crops;

/**
 * Opens a variant and runs its self-tests. Returns the runtime's version.
 * @param {Bundle} bundle @param {Variant} variant
 * @param {Record<string, Bytes>} files
 */
async function open(bundle, variant, files) {
  const { model, adaptation, finder } = bundle;
  const { run, version } = await openTested(networkOf(bundle), variant, files);
  const head = adaptation && adaptedHead(model, adaptation, files[adaptation.head]);
  const engine = head ? async (/** @type {Uint8Array} */ rgb) => head(await run(rgb)) : run;
  if (finder && variant.finder) {
    const finding = await openTested(finder.model, variant.finder, files);
    predictor = new LeafPredictor(new Predictor(finder.model, finding.run), model, engine);
  } else predictor = new Predictor(model, engine);
  crops = cropsOf(model);
  return version;
}

/** @param {ModelSpec} network @param {Variant} variant @param {Record<string, Bytes>} files */
async function openTested(network, variant, files) {
  const opened = await openNetwork(network, variant, files);
  for (const golden of variant.golden) {
    const { bitmap } = await decode(new Blob([files[golden.image]]));
    const found = await opened.run(modelInput(pictureOf(bitmap), network.preprocessing));
    const expected = expectedOutputs(golden, files[golden.tensors], network);
    checkElements(found, expected, network, variant.precision);
  }
  return opened;
}

/** @param {Blob} photo @param {AnswerOptions & {withCopies?: boolean}} options */
async function predict(photo, { withCopies, ...options }) {
  const watch = new Stopwatch();
  /** @type {ImageBitmap[]} */
  const bitmaps = [];
  let content = new Uint8Array(); // so that the page need not read the file again
  /** @param {number} minSide @returns {Promise<Picture>} */
  const again = async (minSide) => {
    const { bitmap, size, isJpeg, bytes } = await decode(photo, minSide);
    bitmaps.push(bitmap);
    if (withCopies) content = bytes;
    return { ...pictureOf(bitmap, isJpeg ? minSide : Infinity, size), again };
  };
  try {
    const found = await answer(await again(predictor.minSide), options, watch);
    return { ...found, content, copies: withCopies ? await copiesOf(bitmaps[0]) : [] };
  } finally {
    for (const bitmap of bitmaps) bitmap.close();
  }
}

/** The snapshot and the thumbnail. @param {ImageBitmap} bitmap */
async function copiesOf(bitmap) {
  const snapshot = await smallCopy(bitmap, SNAPSHOT_SIDE);
  // No model learns from a thumbnail, so the quickest filter will do.
  const thumbnail = await smallCopy(snapshot.canvas, THUMBNAIL_SIDE, "low");
  return [snapshot, thumbnail].map(({ size, jpeg }) => ({ size, jpeg }));
}

/** @param {VideoFrame | ImageBitmap} frame of a camera @param {AnswerOptions} options */
async function predictFrame(frame, options) {
  const watch = new Stopwatch();
  const pixels = frame instanceof ImageBitmap ? frame : await pixelsOfFrame(frame);
  try {
    return await answer(frameOf(pixels, predictor.shape), options, watch);
  } finally {
    if (pixels instanceof ImageBitmap) pixels.close();
  }
}

/** @param {Picture} picture @param {AnswerOptions} options @param {Stopwatch} watch */
async function answer(picture, options, watch) {
  watch.lap("decode");
  const isNewCrop = Boolean(options.crop) && !crops.includes(options.crop ?? "");
  const found = await predictor.predict(picture, isNewCrop ? {} : options, watch);
  const prediction = isNewCrop ? forNewCrop(found) : found;
  watch.lap("postprocess");
  return { prediction, size: [picture.width, picture.height], timings: watch.timings };
}

export const functions = { open, predict, predictFrame };
answerCalls(functions);
