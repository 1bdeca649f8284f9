// The worker that decodes photos and runs the model, so that the page never stalls.

import { adaptedHead } from "../core/adapted-head.js";
import { networkOf } from "../core/bundle.js";
import { Predictor, Stopwatch } from "../core/predictor.js";
import { modelInput } from "../core/resize.js";
import { checkElements, expectedOutputs } from "../core/self-test.js";
import { answerCalls } from "./calls.js";
import { openNetwork } from "./network.js";
import { decode, frameOf, pictureOf, pixelsOfFrame, smallCopy } from "./pictures.js";

const [SNAPSHOT_SIDE, THUMBNAIL_SIDE] = [1024, 160];

/** @type {Predictor} */
let predictor;
/** @type {number | undefined} */
let minSide;
/** @type {Preprocessing} */
let shape;

/**
 * Opens a variant and runs its self-test. Returns the runtime's version.
 * @param {Bundle} bundle @param {Variant} variant
 * @param {Record<string, Bytes>} files
 */
async function open(bundle, variant, files) {
  const { model, adaptation } = bundle;
  const network = networkOf(bundle);
  const { run, version } = await openNetwork(network, variant, files);
  for (const golden of variant.golden) {
    const { bitmap } = await decode(new Blob([files[golden.image]]));
    const found = await run(modelInput(pictureOf(bitmap), network.preprocessing));
    const expected = expectedOutputs(golden, files[golden.tensors], network);
    checkElements(found, expected, network, variant.precision);
  }
  const head = adaptation && adaptedHead(model, adaptation, files[adaptation.head]);
  predictor = new Predictor(model, head ? async (rgb) => head(await run(rgb)) : run);
  shape = model.preprocessing;
  minSide = model.tile ? undefined : Math.max(shape.short_side, shape.min_decoded_side ?? 0);
  return version;
}

/** @param {Blob} photo @param {AnswerOptions & {withCopies?: boolean}} options */
async function predict(photo, { withCopies, ...options }) {
  const watch = new Stopwatch();
  const { bitmap, isJpeg } = await decode(photo);
  try {
    const found = await answer(pictureOf(bitmap, isJpeg ? minSide : undefined), options, watch);
    const sides = withCopies ? [SNAPSHOT_SIDE, THUMBNAIL_SIDE] : [];
    return { ...found, copies: await Promise.all(sides.map((side) => smallCopy(bitmap, side))) };
  } finally {
    bitmap.close();
  }
}

/** @param {VideoFrame | ImageBitmap} frame of a camera @param {AnswerOptions} options */
async function predictFrame(frame, options) {
  const watch = new Stopwatch();
  const pixels = frame instanceof ImageBitmap ? frame : await pixelsOfFrame(frame);
  try {
    return await answer(frameOf(pixels, shape), options, watch);
  } finally {
    if (pixels instanceof ImageBitmap) pixels.close();
  }
}

/** @param {Picture} picture @param {AnswerOptions} options @param {Stopwatch} watch */
async function answer(picture, options, watch) {
  watch.lap("decode");
  const prediction = await predictor.predict(picture, options, watch);
  watch.lap("postprocess");
  return { prediction, size: [picture.width, picture.height], timings: watch.timings };
}

export const functions = { open, predict, predictFrame };
answerCalls(functions);
