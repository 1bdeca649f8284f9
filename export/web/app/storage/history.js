// The diagnosed photos, in the browser's database.

import { Problem } from "../core/problem.js";
import { openDB } from "../vendor/idb.js";
import { ROOT } from "./files.js";

const STORES = ["entries", "snapshots", "thumbnails"];

/** Entries that could not be stored still count in the site check. @type {Map<string, Entry>} */
const unsaved = new Map();
/** @type {Promise<import("../vendor/idb.js").IDBPDatabase> | null} */
let database = null;

/**
 * @template T @param {"readonly" | "readwrite"} mode
 * @param {(...stores: import("../vendor/idb.js").IDBPObjectStore<unknown, string[], string,
 *   "readwrite">[]) => Promise<T>} work
 */
async function transact(mode, work) {
  try {
    database ??= openDB(`leafedge ${ROOT}`, 1, {
      upgrade(created) {
        for (const name of STORES) created.createObjectStore(name);
      },
    });
    const transaction = (await database).transaction(STORES, /** @type {"readwrite"} */ (mode));
    const stores = STORES.map((name) => transaction.objectStore(name));
    // A full disk shows only when the transaction ends.
    return (await Promise.all([work(...stores), transaction.done]))[0];
  } catch (error) {
    database = null; // Safari loses the connection while the app is in the background
    throw Problem.from(error, "storage");
  }
}

/** Oldest first. */
export async function savedEntries() {
  /** @type {Entry[]} */
  const entries = await transact("readonly", (store) => store.getAll());
  return entries.sort((a, b) => a.added - b.added);
}

/** With those that could not be stored. */
export async function allEntries() {
  const saved = await savedEntries().catch(() => []);
  const entries = [...saved.filter((entry) => !unsaved.has(entry.id)), ...unsaved.values()];
  return entries.sort((a, b) => a.added - b.added);
}

/** @param {string} id @returns {Promise<Entry | undefined>} */
export const entryOf = (id) => transact("readonly", (store) => store.get(id));

/** @param {string} id @returns {Promise<ArrayBuffer>} */
export const snapshotOf = (id) => transact("readonly", (_, store) => store.get(id));

/** @param {string} id @returns {Promise<ArrayBuffer>} */
export const thumbnailOf = (id) => transact("readonly", (_, __, store) => store.get(id));

/**
 * A photo that is diagnosed again gets its new answer, and keeps its place and what the user added.
 * @param {Entry} entry @param {ArrayBuffer} snapshot @param {ArrayBuffer} thumbnail
 */
export async function addEntry(entry, snapshot, thumbnail) {
  unsaved.set(entry.id, entry);
  await transact("readwrite", async (entries, snapshots, thumbnails) => {
    /** @type {Entry} */
    const old = (await entries.get(entry.id)) ?? entry;
    const { correction, labelled, isToSend, sent, farm = entry.farm, plot = entry.plot } = old;
    const position = old.position ?? entry.position;
    const kept = { position, correction, labelled, isToSend, sent, farm, plot };
    await Promise.all([
      entries.put({ ...entry, ...kept }, entry.id),
      snapshots.put(snapshot, entry.id),
      thumbnails.put(thumbnail, entry.id),
    ]);
  });
  unsaved.delete(entry.id);
}

/** @param {string[]} ids @param {Partial<Entry>} change */
export async function changeEntries(ids, change) {
  for (const id of ids) Object.assign(unsaved.get(id) ?? {}, change);
  await transact("readwrite", async (store) => {
    for (const id of ids) {
      const entry = await store.get(id);
      if (entry) await store.put({ ...entry, ...change }, id);
    }
  });
}

/** When its correction last changed, or 0. @param {Entry} entry */
export const labelledAt = (entry) => entry.labelled ?? entry.correction?.time ?? 0;

/** @param {(name: string) => string} renamed for a crop or a label */
export const renameClasses = (renamed) =>
  transact("readwrite", async (store) => {
    for (const entry of /** @type {Entry[]} */ (await store.getAll())) {
      const [crop, label] = [entry.crop, entry.correction?.label];
      if (crop) entry.crop = renamed(crop);
      if (entry.correction) entry.correction.label = renamed(entry.correction.label);
      if (entry.crop !== crop || entry.correction?.label !== label)
        await store.put(entry, entry.id);
    }
  });

/** @param {string} id */
export const deleteEntry = (id) =>
  transact("readwrite", (...stores) => Promise.all(stores.map((store) => store.delete(id))));

export async function clearHistory() {
  await transact("readwrite", (...stores) => Promise.all(stores.map((store) => store.clear())));
  unsaved.clear();
}
