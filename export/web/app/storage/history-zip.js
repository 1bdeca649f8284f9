// The history as a zip of a scouting log, with its corrections as `leafedge review` stores them.
// docs/formats.md describes both.

import { atSite } from "../core/decision.js";
import { rounded } from "../core/numbers.js";
import { Zip, ZipPassThrough } from "../vendor/fflate.js";
import { sha256 } from "./files.js";
import { savedEntries, snapshotOf } from "./history.js";
import { ADVICE_FILE } from "./models.js";

/** @param {import("./models.js").Model} model @param {(code: string) => string} reasonText */
export async function historyZip(model, reasonText) {
  /** @type {Blob[]} */
  const parts = []; // a browser may keep these on its disk
  const zip = new Zip((error, part) => {
    if (error) throw error;
    parts.push(new Blob([part]));
  });
  /** @param {string} name @param {Uint8Array | object[]} content bytes, or lines of JSON */
  const add = (name, content) => {
    const file = new ZipPassThrough(name);
    zip.add(file);
    const text = () => [...content].map((line) => `${JSON.stringify(line)}\n`).join("");
    file.push(content instanceof Uint8Array ? content : new TextEncoder().encode(text()), true);
  };

  const [findings, decisions] = [/** @type {object[]} */ ([]), /** @type {object[]} */ ([])];
  for (const entry of await savedEntries()) {
    const finding = findingOf(entry, reasonText);
    const photo = finding.snapshot;
    const jpeg = new Uint8Array(await snapshotOf(entry.id));
    findings.push(finding);
    add(photo, jpeg);
    if (entry.correction) {
      const { label, time } = entry.correction;
      decisions.push({ time: new Date(time), photo, label, sha256: await sha256(jpeg) });
      add(`labelled/${photo}`, jpeg);
    }
  }
  add("log.json", [header("scouting_log")]);
  add("findings.jsonl", findings);
  add("labels.jsonl", [{ ...header("labels"), folder: "" }, ...decisions]);
  if (model.files[ADVICE_FILE]) add(ADVICE_FILE, model.files[ADVICE_FILE]);
  // `review` offers a class for each of these folders.
  const folders = model.bundle.model.labels.map((label) =>
    label.split("/").map(safeName).join("/"),
  );
  for (const folder of new Set(folders)) add(`unsure/${folder}/.keep`, []);
  zip.end();
  return new Blob(parts, { type: "application/zip" });
}

/** The start of every stored document. @param {string} kind @param {string[]} requires */
export function header(kind, requires = []) {
  const created = new Date().toISOString().replace("Z", "+00:00");
  return { format: `leafedge.${kind}`, format_version: 1, requires, created };
}

/** As 20260131-093000, in UTC. @param {number} time */
export const stamp = (time) =>
  new Date(time).toISOString().slice(0, 19).replace(/[-:]/g, "").replace("T", "-");

/** @param {string} name */
export const safeName = (name) => name.replace(/[^\p{L}\p{M}\p{N}]+/gu, "_");

/** @param {string} name */
export const oneLine = (name) => name.replace(/[\p{Cc}\p{Cs}]+/gu, " ").trim();

/** @param {Entry} entry @param {(code: string) => string} reasonText */
export function findingOf(entry, reasonText) {
  const { status, label, confidence, reason, boxes } = atSite(entry.prediction, entry.site);
  // Kept short and in ASCII, since a longer name would be changed on unpacking.
  const ending = label.replace(/\W+/g, "_").slice(0, 50);
  const name = `${stamp(entry.taken)}-${entry.id.slice(0, 12)}-${ending}`;
  return {
    time: new Date(entry.taken),
    status,
    label,
    confidence: rounded(confidence, 4),
    reason: reason && reasonText(reason),
    reason_code: reason,
    boxes: boxes?.map((box) => ({
      label: box.label,
      score: rounded(box.score, 4),
      xyxy: box.xyxy.map((edge) => rounded(edge, 1)),
      status: box.status,
      confidence: box.confidence && rounded(box.confidence, 4),
      reason: box.reason && reasonText(box.reason),
      reason_code: box.reason,
    })),
    snapshot: `${status === "ok" ? "snapshots" : "unsure"}/${name}.jpg`,
    source: oneLine(entry.source),
    source_id: entry.id,
    model: entry.model,
    site: entry.site,
    ...entry.position,
    farm: entry.farm,
    plot: entry.plot,
    scout: entry.scout,
  };
}
