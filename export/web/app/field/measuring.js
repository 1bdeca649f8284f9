// Measures the model on this phone, by the method of `leafedge bench`, and makes a Result.
// It holds every answer, from which `leafedge report` computes the figures.

import { findsBoxes, modelFiles } from "../core/bundle.js";
import { atSite, overall, siteOf } from "../core/decision.js";
import { range, rounded } from "../core/numbers.js";
import { Problem } from "../core/problem.js";
import { download, downloadJson, sha256 } from "../storage/files.js";
import { header } from "../storage/history-zip.js";
import { cameraFrames, fullSizePhoto } from "./timed-pictures.js";

const STAGES = /** @type {const} */ (["decode", "preprocess", "inference", "postprocess"]);
const [FULL, QUICK] = [
  { queries: 1024, ms: 60_000 },
  { queries: 64, ms: 5000 },
];
const [WARM_UP, FEWEST, TIMED_PHOTOS] = [5, 10, 64];
const SCORING_FLOOR = 0.001; // mAP follows a detector's boxes down to this score

/**
 * @typedef {import("../storage/models.js").Model} Model
 * @typedef {{id: string, path: string, region: string, label: string | null, boxes: Box[], group:
 *   string}} TestPhoto
 * @typedef {(step: string, share: number) => void} OnStep which may throw, to stop the measurement
 */

/**
 * @param {Model} model @param {import("./sites.js").Sites} sites @param {string} phone its name
 * @param {boolean} quick @param {OnStep} onStep
 */
export async function measure(model, sites, phone, quick, onStep) {
  const { bundle, variant } = model;
  const tests = await testPack(model);
  const { latency, photo, frame } = await time(model, tests.photos, quick, onStep);
  /** @type {{photo: (typeof tests.photos)[0], found?: Prediction, forMap?: Prediction}[]} */
  const predicted = [];
  for (const [index, photo] of tests.photos.entries()) {
    onStep("scoring", index / tests.photos.length);
    const [file, minScore] = [await fileOf(photo), SCORING_FLOOR];
    const found = await predictIfReadable(model, file, { minScore });
    const isYolo = bundle.model.decoder === "yolo_nms";
    const forMap = isYolo
      ? await predictIfReadable(model, file, { minScore, everyLabel: true })
      : null;
    predicted.push({ photo, found: found?.prediction, forMap: forMap?.prediction });
  }
  /** @type {Record<string, Verdicts>} */
  const verdicts = {};
  for (const name of new Set(tests.photos.map((photo) => photo.region))) {
    verdicts[name] = await sites.verdicts(
      predicted.flatMap(({ photo, found }) =>
        found && photo.region === name ? [{ id: photo.id, prediction: found }] : [],
      ),
    );
  }
  const answers = predicted.map(({ photo, found, forMap }) => {
    const answer = found && atSite(found, siteOf(verdicts[photo.region], found.label));
    const multi_label_boxes = storedBoxes(forMap);
    return { ...answerOf(photo, answer, findsBoxes(bundle.model)), multi_label_boxes };
  });

  /** @type {Record<string, {photos: number} & Record<string, unknown>>} */
  const regions = {};
  for (const name of new Set(answers.map((answer) => answer.region))) {
    const inRegion = (/** @type {{region: string}} */ each) => each.region === name;
    const photos = tests.photos.filter(inRegion);
    const labels = photos.flatMap((photo) => labelsOf(photo, findsBoxes(bundle.model)));
    regions[name] = {
      photos: photos.length,
      metrics: {},
      selection: "the bundle's test pack",
      seen_in_training: tests.learned.filter(inRegion).length,
      unknown_classes: [...new Set(labels)].filter((l) => !bundle.model.labels.includes(l)).sort(),
      synthetic: tests.synthetic.includes(name),
      site: overall(verdicts[name]),
    };
  }
  const errors = answers.filter((answer) => answer.status === "error").length;
  const allSeen = [...new Set(tests.learned.map((p) => p.region))].filter((r) => !(r in regions));
  const flags = Object.entries({
    imported:
      bundle.origin.imported && "its training photos are unknown, so test photos may be among them",
    all_seen: allSeen.length && `every photo of ${allSeen.join(", ")} was seen in training`,
    unreadable: errors && `${errors} unreadable test photos count as wrong`,
  }).filter(([, text]) => text);
  const checksums = modelFiles(bundle, variant).map((name) => bundle.sha256[name]);
  const result = {
    ...header("result", answers.length ? ["unscored"] : []),
    bundle: model.release.bundle + (bundle.adaptation ? "-adapted" : ""),
    model_sha256: await sha256(new TextEncoder().encode(checksums.join(""))),
    target: bundle.target,
    task: bundle.model.task,
    origin: bundle.origin,
    model_format: variant.format,
    precision: variant.precision,
    gate: variant.gate.verdict,
    gate_regions: variant.gate.regions,
    model_bytes: model.bytes,
    device: { name: phone, browser: navigator.userAgent },
    engine: model.engine ?? {
      runtime: "ONNX Runtime Web",
      version: model.runtimeVersion,
      device: "CPU",
      compute: "f32",
      threads: "1",
    },
    options: optionsOf(bundle),
    min_score: findsBoxes(bundle.model) ? bundle.model.trust.min_confidence : 0,
    flags: flags.map(([, text]) => text),
    flag_codes: flags.map(([code]) => code),
    latency,
    regions,
    answers,
  };
  return { result, photo, frame };
}

/** @param {Bundle} bundle */
function optionsOf({ model, finder }) {
  const { tile } = (finder ?? { model }).model;
  const leaves = finder ? `${finder.origin.name} ${finder.origin.run_id.slice(0, 6)}` : undefined;
  return { tile: tile ? `${tile} px` : undefined, leaves };
}

/**
 * Of the whole time from photo to answer, in ms.
 * @param {Record<string, number[]>} samples @param {number} share
 */
export function percentile(samples, share) {
  const totals = range(samples.inference.length).map((i) =>
    STAGES.reduce((total, stage) => total + samples[stage][i], 0),
  );
  return quantile(totals, share);
}

/** @param {number[]} values @param {number} share */
function quantile(values, share) {
  const sorted = Float64Array.from(values).sort();
  const at = share * (sorted.length - 1);
  const below = sorted[Math.floor(at)];
  return below + (sorted[Math.ceil(at)] - below) * (at % 1);
}

/**
 * Its photos are fetched only to be measured. Those that the model learned from are left out.
 * @param {Model} model
 */
async function testPack({ release, bundle }) {
  // The host is asked in any case, since it may have a later export than this app's own.
  const listed = await downloadJson("learned-tests.json").catch((problem) => {
    if (release.has_tests && !problem.message.includes("HTTP 404")) throw problem;
  });
  if (!listed) return { photos: [], learned: [], synthetic: [] };
  /** @type {{photos: TestPhoto[], synthetic_regions: string[]}} */
  const manifest = await downloadJson("tests/manifest.json");
  const { run_id, ids } = listed;
  if (run_id !== bundle.origin.run_id) {
    throw new Problem("download", "the test photos on the host are those of another model");
  }
  const learned = new Set(ids);
  // Found leaves are scored by photo. Only `leafedge bench` scores them by box.
  const usable = manifest.photos.filter((photo) => photo.label || !bundle.finder);
  return {
    photos: usable.filter((photo) => !learned.has(photo.id)),
    learned: usable.filter((photo) => learned.has(photo.id)),
    synthetic: manifest.synthetic_regions,
  };
}

/**
 * A full-size photo and a frame, and for the result the test photos, if there are any.
 * @param {Model} model @param {TestPhoto[]} tests @param {boolean} quick @param {OnStep} onStep
 */
async function time(model, tests, quick, onStep) {
  const chosen = [...tests].sort((a, b) => (a.id < b.id ? -1 : 1)).slice(0, TIMED_PHOTOS);
  /** @type {Blob[]} */
  const files = [];
  for (const [index, photo] of chosen.entries()) {
    onStep("fetching", index / chosen.length);
    const file = await fileOf(photo);
    if (await predictIfReadable(model, file)) files.push(file);
  }
  /** @param {string} step @param {boolean} isQuick @param {string} what @param {Query} query */
  const run = (step, isQuick, what, query) =>
    timeQueries(query, isQuick, what, (share) => onStep(step, share));
  const predict = (/** @type {Blob} */ file) => model.worker.call("predict", file, {});

  onStep("timing_photo", 0);
  const leaf = files[0] ?? new Blob([model.files[model.variant.golden[0].image]]);
  const [large, nextFrame] = [await fullSizePhoto(leaf), await cameraFrames(leaf)];
  const isBrief = quick || files.length > 0;
  const photo = await run("timing_photo", isBrief, "an enlarged picture", () => predict(large));
  const frame = await run("timing_frame", true, "a frame", async () =>
    model.worker.call("predictFrame", await nextFrame(), {}),
  );
  const latency = files.length
    ? await run("timing", quick, "test photos", (i) => predict(files[i % files.length]))
    : photo;
  return { latency, photo, frame };
}

/**
 * @typedef {(index: number) => Promise<{timings: Timings, size: number[]}>} Query
 * @param {Query} query @param {boolean} quick @param {string} what
 * @param {(share: number) => void} onShare
 */
async function timeQueries(query, quick, what, onShare) {
  for (const index of range(WARM_UP)) await query(index);
  const { queries, ms } = quick ? QUICK : FULL;
  /** @type {Awaited<ReturnType<Query>>[]} */
  const timed = [];
  for (let share = 0, start = performance.now(); share < 1 || timed.length < FEWEST; ) {
    onShare(share);
    timed.push(await query(timed.length));
    share = Math.max(timed.length / queries, (performance.now() - start) / ms);
  }
  const pixels = timed.map(({ size }) => size[0] * size[1]);
  return {
    samples_ms: Object.fromEntries(
      STAGES.map((s) => [s, timed.map((each) => rounded(each.timings[s], 3))]),
    ),
    method: `single stream, ${timed.length} queries on ${what}${quick ? ", quick" : ""}`,
    megapixels: rounded(quantile(pixels, 0.5) / 1e6, 2),
    quick,
  };
}

/** @param {TestPhoto} photo */
const fileOf = async (photo) => new Blob([await download(`tests/${photo.path}`, photo.id)]);

/** @param {Model} model @param {Blob} file @param {AnswerOptions} options */
const predictIfReadable = (model, file, options = {}) =>
  model.worker.call("predict", file, options).catch((problem) => {
    if (!problem.code.includes("photo")) throw problem;
    return null;
  });

/** @param {TestPhoto} photo @param {boolean} isDetector */
const labelsOf = (photo, isDetector) =>
  isDetector ? photo.boxes.map((box) => box.label) : [photo.label ?? ""];

/**
 * @param {TestPhoto} photo @param {Prediction | undefined} prediction @param {boolean} isDetector
 */
function answerOf(photo, prediction, isDetector) {
  return {
    id: photo.id,
    name: photo.path.split("/").at(-1),
    region: photo.region,
    group: photo.group || photo.id,
    truth: isDetector ? "" : (photo.label ?? ""),
    label: prediction?.label ?? null,
    confidence: rounded(prediction?.confidence ?? 0, 4),
    status: prediction?.status ?? "error",
    true_boxes: isDetector ? photo.boxes : null,
    boxes: isDetector ? storedBoxes(prediction) : [],
  };
}

/** @param {Prediction | undefined} prediction */
const storedBoxes = (prediction) =>
  (prediction?.boxes ?? []).map(({ label, score, xyxy }) => ({
    label,
    score: rounded(score, 6),
    xyxy: xyxy.map((edge) => rounded(edge, 2)),
  }));
