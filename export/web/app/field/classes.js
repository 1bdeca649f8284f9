// The classes that a user can choose: the model's, their own and their team's.

import { cropOf, isHealthy } from "../core/bundle.js";
import { sum } from "../core/numbers.js";
import { saveSetting, setting } from "../storage/settings.js";

export const LABELS_PER_CLASS = 10; // docs/adapting.md has the figures for it
const MAX_NAME = 60;

/** Those that were added here or by the team. */
export const addedClasses = () => setting("classes").split("\n").filter(Boolean);

/** @param {string[]} labels */
export const addClasses = (labels) => save([...addedClasses(), ...labels]);

/** The inbox's spellings of crops and of labels, by the user's. @type {Map<string, string>} */
const spellings = new Map();

/** @param {string} old @param {string} label as the inbox spells it */
export function respell(old, label) {
  spellings.set(old, label).set(cropOf(old), cropOf(label));
  save(addedClasses().map(respelled));
  saveSetting("crop", respelled(setting("crop")));
}

/** @param {string} name of a crop, or a label */
export function respelled(name) {
  const crop = cropOf(name);
  return spellings.get(name) ?? (spellings.get(crop) ?? crop) + name.slice(crop.length);
}

/** @param {string[]} labels */
const save = (labels) => saveSetting("classes", [...new Set(labels)].join("\n"));

/** What a person typed, as labels are spelled. @param {string} name */
export function spelled(name) {
  const plain = name.normalize("NFKC").replace(/([a-z])([A-Z])/g, "$1 $2");
  const words = plain.toLowerCase().match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
  return [...words.join("_")].slice(0, MAX_NAME).join("");
}

/**
 * How many labels each class of a crop has that the model has not learned, and how many are still
 * needed in all. A class that nobody has found here needs none, but one disease is always needed.
 * @param {Entry[]} entries @param {string} crop @param {string} model its run's id
 */
export function countdown(entries, crop, model) {
  const counts = new Map([[`${crop}/healthy`, 0]]);
  for (const { correction, model: answeredBy } of entries) {
    if (!correction || cropOf(correction.label) !== crop) continue;
    if ((correction.model ?? answeredBy) !== model) continue;
    counts.set(correction.label, (counts.get(correction.label) ?? 0) + 1);
  }
  const missing = [...counts.values()].map((count) => Math.max(0, LABELS_PER_CLASS - count));
  const hasDisease = ![...counts.keys()].every(isHealthy);
  return { counts, left: sum(missing) + (hasDisease ? 0 : LABELS_PER_CLASS) };
}
