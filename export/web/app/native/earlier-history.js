// Copies the first Android app's history, a JSON file and a photo for each entry, into this one.

import { isHealthy } from "../core/bundle.js";
import { text } from "../screens/words.js";
import { download, downloadJson, sha256 } from "../storage/files.js";
import { addEntry, entryOf } from "../storage/history.js";
import { saveSetting } from "../storage/settings.js";
import { openDB } from "../vendor/idb.js";
import { decode, smallCopy } from "../workers/pictures.js";
import { callShell } from "./bridge.js";
import { address } from "./models.js";

const THUMBNAIL_SIDE = 160;

/**
 * An entry's files stay until the user has deleted it. A WebView may clear all its databases when
 * the phone is full, and the entry is then copied again.
 */
export async function carryHistoryOver() {
  const { names, crop } = await callShell("earlierHistory");
  if (crop) saveSetting("crop", crop);
  if (!names.length) return;
  const copied = await openDB("copied", 1, { upgrade: (made) => made.createObjectStore("ids") });
  for (const name of names) {
    const id = await copied.get("ids", name);
    if (!id) await copied.put("ids", await copy(name), name);
    else if (!(await entryOf(id))) await callShell("forgetEarlier", { name });
  }
}

/** Returns the entry's id, or null if its file is damaged. @param {string} name */
async function copy(name) {
  const old = await downloadJson(address(`history/${name}.json`)).catch(() => null);
  if (!old?.time || !["OK", "UNSURE", "RETAKE"].includes(old.status)) return null;
  const { jpeg, bitmap } = await photoOf(address(`history/${name}.jpg`)).catch(blankPhoto);
  /** @type {Entry} */
  const entry = {
    id: await sha256(new TextEncoder().encode(JSON.stringify(old))),
    added: old.time,
    taken: old.time,
    source: `${name}.jpg`,
    prediction: predictionOf(old),
    size: [bitmap.width, bitmap.height],
    model: old.model,
    network: "", // it has no features, so no site check can use it
    site: "unchecked",
    position: null,
    correction: null,
  };
  await addEntry(entry, jpeg, (await smallCopy(bitmap, THUMBNAIL_SIDE)).jpeg);
  bitmap.close();
  return entry.id;
}

/** That app kept its reasons and its boxes only as words. @param {any} old @returns {Prediction} */
function predictionOf({ status, label, confidence, headline, detail, demonstration }) {
  // A detector's label was that of its best box, which may be the one healthy leaf.
  const counted = [...String(detail).matchAll(/^\d+ × (.+): (.+)$/gm)].map(([, crop, disease]) =>
    `${crop}/${disease}`.toLowerCase().replaceAll(" ", "_"),
  );
  const disease = isHealthy(label) ? counted.find((each) => !isHealthy(each)) : null;
  const lines = [demonstration ? text("demonstration") : "", ...String(detail).split("\n")];
  return {
    status: status.toLowerCase(),
    reason: null,
    label: disease ?? label,
    confidence,
    worded: { headline, lines: lines.filter(Boolean) },
  };
}

/** @param {string} path */
async function photoOf(path) {
  const { buffer: jpeg } = await download(path);
  return { jpeg, bitmap: (await decode(new Blob([jpeg]))).bitmap };
}

async function blankPhoto() {
  const bitmap = await createImageBitmap(new ImageData(THUMBNAIL_SIDE, THUMBNAIL_SIDE));
  return { jpeg: (await smallCopy(bitmap, THUMBNAIL_SIDE)).jpeg, bitmap };
}
