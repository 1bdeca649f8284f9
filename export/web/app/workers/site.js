// The worker that runs the site check, which can take seconds.

import { SiteCheck, SiteWatch } from "../core/site-check.js";
import { MODEL_FILES } from "../storage/files.js";
import { answerCalls } from "./calls.js";

const FITTED = "site-check-1.bin"; // the number is the version of its layout

/** @type {SiteCheck} */
let check;
/** @type {SiteWatch} */
let camera;
/** @type {Map<string, import("../core/site-check.js").View>} */
const views = new Map();

/** @param {Bytes} file features.bin @param {string} checksum of that file */
async function open(file, checksum) {
  const kept = await MODEL_FILES.get(FITTED, checksum);
  check = new SiteCheck(file, kept && new Float32Array(kept.buffer));
  if (check.fitted.buffer !== kept?.buffer) {
    // Without room for it, the next start only takes longer.
    await MODEL_FILES.put(FITTED, checksum, new Uint8Array(check.fitted.buffer)).catch(() => {});
  }
}

/** @param {{id: string, features: Float32Array}[]} photos */
function verdict(photos) {
  return check.verdict(
    photos.map(({ id, features }) => {
      const view = views.get(id) ?? check.view(features);
      views.set(id, view);
      return view;
    }),
  );
}

/** The verdict on the live view so far. @param {Float32Array} features of its latest frame */
function watch(features) {
  camera ??= new SiteWatch(check);
  return camera.update(features);
}

export const functions = { open, verdict, watch };
answerCalls(functions);
