// The worker that runs the site check, which can take seconds.

import { SiteCheck, SiteWatch } from "../core/site-check.js";
import { MODEL_FILES } from "../storage/files.js";
import { answerCalls } from "./calls.js";

const FITTED = "site-check-3.bin"; // the number is the version of its layout

/** @type {SiteCheck} */
let check;
/** @type {SiteWatch} */
let camera;
/** @type {Map<string, import("../core/site-check.js").View>} */
const views = new Map();

/**
 * @param {Bytes} file features.bin @param {string} checksum of that file
 * @param {SiteSettings} settings @param {boolean} ofLeaves
 */
async function open(file, checksum, settings, ofLeaves) {
  const kept = await MODEL_FILES.get(FITTED, checksum);
  check = new SiteCheck(file, settings, kept && new Float32Array(kept.buffer), ofLeaves);
  if (check.fitted.buffer !== kept?.buffer) {
    // Without room for it, the next start only takes longer.
    await MODEL_FILES.put(FITTED, checksum, new Uint8Array(check.fitted.buffer)).catch(() => {});
  }
}

/** @param {{id: string, features: Float32Array, crop: string}[]} photos */
function verdicts(photos) {
  return check.verdicts(
    photos.map(({ id, features, crop }) => {
      const view = views.get(id) ?? check.view(features, crop);
      views.set(id, view);
      return Object.assign(view, { crop }); // a photo may be diagnosed again, as another crop
    }),
  );
}

/** The verdicts on the live view so far. @param {{features: Float32Array, crop: string}} frame */
function watch({ features, crop }) {
  camera ??= new SiteWatch(check);
  return camera.update(check.view(features, crop), Date.now() / 1000);
}

export const functions = { open, verdicts, watch };
answerCalls(functions);
