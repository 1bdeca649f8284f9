// The phone's half of `leafedge bench --device adb`. Python's is benchmarking/over_adb.py.

import { atSite, overall, siteOf } from "../core/decision.js";
import { Problem } from "../core/problem.js";
import { photosToCheck } from "../core/site-check.js";
import { Sites } from "../field/sites.js";
import { download, downloadJson } from "../storage/files.js";
import { callShell } from "./bridge.js";
import { openStored } from "./models.js";

const PROTOCOL = 3;
const BOXES_A_MESSAGE = 500; // Android carries at most 1 MB between processes

/**
 * @typedef {import("../storage/models.js").Model} Model
 * @typedef {{protocol: number, timed: string[], warm_up: number, fewest_queries: number,
 *   most_queries: number, most_seconds: number, scored: string[][], scoring_floor: number}} Job
 */

/** @param {string} type @param {object} content */
const send = (type, content) => callShell("send", { line: JSON.stringify({ type, ...content }) });

/** A file is read before its clock starts. @param {string} photo */
const fileOf = async (photo) => new Blob([await download(`job/${photo}`)]);

/**
 * It gives a Problem for a photo that cannot be read.
 * @param {Model} model @param {string} photo @param {AnswerOptions} options
 */
const predict = async (model, photo, options = {}) =>
  model.worker.call("predict", await fileOf(photo), options).catch((problem) => {
    if (!problem.code.includes("photo")) throw problem;
    return /** @type {Problem} */ (problem);
  });

/** One query at a time, after warm-up. @param {Model} model @param {Job} job */
async function time(model, job) {
  const [photos, pixels] = [/** @type {string[]} */ ([]), /** @type {number[]} */ ([])];
  for (const photo of job.timed) {
    const found = await predict(model, photo);
    if (found instanceof Problem) continue; // scoring reports it
    photos.push(photo);
    pixels.push(found.size[0] * found.size[1]);
  }
  if (!photos.length) throw new Problem("not_a_photo", "none of the photos to time can be read");
  const query = async (/** @type {number} */ i) =>
    (await model.worker.call("predict", await fileOf(photos[i % photos.length]), {})).timings;
  for (let i = 0; i < job.warm_up; i++) await query(i);
  const before = await callShell("phone");
  const end = performance.now() + 1000 * job.most_seconds;
  const timings = [];
  for (let i = 0; i < job.most_queries; i++) {
    if (i >= job.fewest_queries && performance.now() > end) break;
    timings.push(await query(job.warm_up + i));
  }
  const { device, throttled } = await callShell("phone");
  await send("timed", {
    device: { ...device, browser: navigator.userAgent },
    engine: model.engine,
    timings,
    pixels,
    throttled: before.throttled || throttled,
  });
}

/** As `leafedge predict` answers a folder. @param {Model} model @param {Sites} sites
 * @param {string[]} photos of one region @param {number} minScore
 */
async function score(model, sites, photos, minScore) {
  /** @type {Map<string, Awaited<ReturnType<typeof predict>>>} */
  const sampled = new Map();
  for (const photo of photosToCheck(photos, sites.settings)) {
    sampled.set(photo, await predict(model, photo, { minScore }));
  }
  const verdicts = await sites.verdicts(
    [...sampled].flatMap(([id, found]) =>
      found instanceof Problem ? [] : [{ id, prediction: found.prediction }],
    ),
  );
  for (const photo of photos) {
    const found = sampled.get(photo) ?? (await predict(model, photo, { minScore }));
    if (found instanceof Problem) {
      await send("answer", { photo, status: "error", error: found.code.replaceAll("_", " ") });
      continue;
    }
    if (model.bundle.model.decoder === "yolo_nms") {
      const forMap = await predict(model, photo, { minScore, everyLabel: true });
      if (!(forMap instanceof Problem)) await sendBoxes(forMap.prediction, true);
    }
    const answer = atSite(found.prediction, siteOf(verdicts, found.prediction.label));
    const { status, label, confidence } = answer;
    await sendBoxes(answer, false);
    await send("answer", { photo, status, label, confidence, site: overall(verdicts) });
  }
}

/** They go ahead of their photo's answer. @param {Prediction} answer @param {boolean} multi_label */
async function sendBoxes({ boxes = [] }, multi_label) {
  const rows = boxes.map((box) => [box.label, box.score, ...box.xyxy]);
  for (let first = 0; first < rows.length; first += BOXES_A_MESSAGE) {
    await send("boxes", { rows: rows.slice(first, first + BOXES_A_MESSAGE), multi_label });
  }
}

try {
  /** @type {Job} */
  const job = await downloadJson("job/job.json");
  if (job.protocol !== PROTOCOL) {
    throw new Problem("too_new", "the app and leafedge are of different releases. Update both.");
  }
  const model = await openStored(await callShell("unpack"));
  await time(model, job); // first, because scoring heats the phone
  const sites = new Sites(model);
  for (const photos of job.scored) await score(model, sites, photos, job.scoring_floor);
  await callShell("finish");
} catch (error) {
  const { code, message } = Problem.from(error, "cannot_run");
  await callShell("finish", { error: `${code.replaceAll("_", " ")}: ${message}` });
}
