// Loading the model. One is stored as the current one only when it is whole and has passed its
// self-test, so a failed update leaves the old one in use.

import { modelFiles, parseBundle, parseDocument, RUNTIME_FILE } from "../core/bundle.js";
import { sum } from "../core/numbers.js";
import { Problem } from "../core/problem.js";
import { PRECISIONS } from "../core/self-test.js";
import { Remote } from "../workers/calls.js";
import { APP_FILES, download, downloadJson, downloadText, MODEL_FILES, sha256 } from "./files.js";

export const [FEATURES_FILE, ADVICE_FILE] = ["features.bin", "advice.json"];
const [BUNDLE_FILE, CURRENT] = ["bundle.json", "current"];

/**
 * @typedef {object} Model
 * @property {string} text of bundle.json
 * @property {Bundle} bundle
 * @property {Variant} variant
 * @property {Release} release
 * @property {Remote<typeof import("../workers/model.js").functions>} worker
 * @property {string} runtimeVersion
 * @property {Record<string, string>} [engine] as a result describes it, unless it is ONNX Runtime
 * @property {number} bytes of the files that decide its answers
 * @property {Advice} advice
 * @property {Record<string, Bytes>} files all but those
 * @property {Problem | null} unsaved why it will be missing without a network
 *
 * @typedef {(done: number, total: number) => void} OnProgress in bytes. The self-test follows.
 *
 * @typedef {object} Source where a bundle's files come from: the host, or the Android app
 * @property {string} format of the variants that it can run
 * @property {(bundle: Bundle) => Promise<Release>} release
 * @property {typeof obtain} obtain
 */

/** @type {Source} */
const HOST = {
  format: "onnx",
  release: () => downloadJson("app/release.json"),
  obtain(names, checksums, release, onProgress) {
    const all = { ...checksums, [RUNTIME_FILE]: release.runtime_sha256 };
    return obtain([RUNTIME_FILE, ...names], all, release, onProgress);
  },
};

/** The stored model, or else the host's. @param {OnProgress} onProgress */
export async function startModel(onProgress) {
  const stored = await MODEL_FILES.get(BUNDLE_FILE, CURRENT);
  if (!stored) return makeCurrent(await open(await downloadText(BUNDLE_FILE), onProgress));
  const text = new TextDecoder().decode(stored);
  try {
    return await open(text, onProgress);
  } catch (error) {
    const hosted = await hostedBundle();
    if (!hosted || hosted === text) throw error;
    return makeCurrent(await open(hosted, onProgress));
  }
}

/** The text of the host's bundle.json, or null if it cannot be reached, as behind a sign-in page. */
export async function hostedBundle() {
  const text = await downloadText(BUNDLE_FILE).catch(() => "");
  return text.includes('"leafedge.bundle"') ? text : null;
}

/** @param {string} text of the new bundle.json @param {OnProgress} onProgress */
export async function updateModel(text, onProgress) {
  const model = await makeCurrent(await open(text, onProgress));
  if (!model.unsaved) return model;
  model.worker.close(); // the old one would be back at the next start
  throw model.unsaved;
}

/** @param {Model} model */
async function makeCurrent(model) {
  if (model.unsaved || !isSecureContext) return model;
  try {
    await MODEL_FILES.put(BUNDLE_FILE, CURRENT, new TextEncoder().encode(model.text));
  } catch (error) {
    return { ...model, unsaved: Problem.from(error, "storage") };
  }
  await MODEL_FILES.keepOnly([CURRENT, ...Object.values(model.bundle.sha256)]).catch(() => {});
  return model;
}

/**
 * The first variant, or FP32 if that cannot run here.
 * @param {string} text @param {OnProgress} onProgress
 */
export async function open(text, onProgress, source = HOST) {
  const bundle = parseBundle(text);
  const release = await source.release(bundle);
  const { format } = source;
  const variants = bundle.variants.filter((v) => v.format === format && v.precision in PRECISIONS);
  if (!variants.length) throw new Problem("too_new", `no ${format} model of a known precision`);
  const fallback = variants.slice(1).find((variant) => variant.precision === "fp32");
  try {
    return await openVariant(text, bundle, variants[0], release, onProgress, source);
  } catch (error) {
    const { code } = Problem.from(error, "cannot_run");
    if (!fallback || !["self_test", "cannot_run"].includes(code)) throw error;
    return openVariant(text, bundle, fallback, release, onProgress, source);
  }
}

/**
 * @param {string} text @param {Bundle} bundle @param {Variant} variant @param {Release} release
 * @param {OnProgress} onProgress @param {Source} source @returns {Promise<Model>}
 */
async function openVariant(text, bundle, variant, release, onProgress, source) {
  const weights = modelFiles(bundle, variant);
  const names = [
    ...weights,
    ...[...variant.golden, ...(variant.finder?.golden ?? [])].flatMap((golden) => [
      golden.image,
      golden.tensors,
    ]),
    ...[FEATURES_FILE, ADVICE_FILE].filter((name) => name in bundle.sha256),
  ];
  const { files, unsaved } = await source.obtain(names, bundle.sha256, release, onProgress);
  const adviceText = files[ADVICE_FILE] && new TextDecoder().decode(files[ADVICE_FILE]);
  const advice = adviceText ? parseDocument(adviceText, "advice").languages : {};
  /** @type {Model["worker"]} */
  const worker = new Remote("model.js");
  try {
    const runtimeVersion = await worker.call("open", bundle, variant, files);
    const bytes = sum(weights.map((name) => files[name].length));
    for (const name of [RUNTIME_FILE, ...weights]) delete files[name];
    return {
      text,
      bundle,
      variant,
      release,
      worker,
      runtimeVersion,
      bytes,
      advice,
      files,
      unsaved,
    };
  } catch (error) {
    worker.close();
    throw error;
  }
}

/**
 * Each file from its cache, or else from the host. One that has arrived is never fetched again.
 * @param {string[]} names @param {Record<string, string>} checksums @param {Release} release
 * @param {OnProgress} onProgress
 */
async function obtain(names, checksums, release, onProgress) {
  /** @type {Record<string, Bytes>} */
  const files = {};
  /** @type {Problem | null} */
  let unsaved = null;
  // The sizes are those of this app's own export, so for a later model they are a guess.
  const total = sum(names.map((name) => release.sizes[name] ?? 0));
  let done = 0;
  const count = (/** @type {number} */ bytes) => {
    done += bytes;
    onProgress(done, Math.max(total, done + 1));
  };
  for (const name of names) {
    const [cache, checksum] = [name === RUNTIME_FILE ? APP_FILES : MODEL_FILES, checksums[name]];
    if (!checksum) throw new Problem("download", `${name} has no checksum`);
    const kept = await cache.get(name, checksum);
    if (kept && (await sha256(kept)) === checksum) {
      files[name] = kept;
      count(kept.length);
      continue;
    }
    files[name] = await download(name, checksum, count);
    try {
      if (isSecureContext) await cache.put(name, checksum, files[name]);
    } catch (error) {
      unsaved = Problem.from(error, "storage");
    }
  }
  onProgress(done, done);
  return { files, unsaved };
}
