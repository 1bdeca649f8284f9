// The lists of crops and of classes, to which a user can add.

import { cropOf, diseaseOf, isHealthy } from "../core/bundle.js";
import { addClasses, spelled } from "../field/classes.js";
import { saveSetting } from "../storage/settings.js";
import { nameOf, text, wordFor } from "./words.js";

/** @typedef {import("../field/session.js").Session} Session */

export const ADD = "+"; // the value of an option that adds one. No name is spelled so.

/** @param {HTMLSelectElement} select @param {Session} session @param {() => void} onChange */
export function offerCrops(select, session, onChange) {
  const crops = session.crops.map((name) => new Option(wordFor(name), name));
  crops.sort((a, b) => a.text.localeCompare(b.text));
  select.replaceChildren(new Option(text("any_crop"), ""), ...crops);
  if (session.canLearn) select.append(new Option(text("add_crop"), ADD));
  select.value = session.crop ?? "";
  select.onchange = () => {
    const crop = select.value === ADD ? askForCrop(session) : select.value;
    if (crop !== null) saveSetting("crop", crop);
    offerCrops(select, session, onChange);
    onChange();
  };
}

/** @param {Session} session */
function askForCrop({ crops }) {
  const name = spelled(prompt(text("crop_question")) ?? "");
  if (!name) return null;
  const crop = crops.find((each) => isCalled(name, each, wordFor(each))) ?? name;
  addClasses([`${crop}/healthy`]);
  return crop;
}

/** Returns its label, or null. @param {Session} session @param {string} crop */
export function askForDisease(session, crop) {
  const name = spelled(prompt(text("disease_question", { crop: wordFor(crop) })) ?? "");
  if (!name) return null;
  const isMeant = (/** @type {string} */ label) =>
    isCalled(name, diseaseOf(label), wordFor(diseaseOf(label)), nameOf(label));
  const label = classesOf(session, crop).find(isMeant) ?? `${crop}/${name}`;
  addClasses([label]);
  return label;
}

/** Healthy first. @param {Session} session @param {string} crop */
export function classesOf(session, crop) {
  const own = session.classes.filter((label) => cropOf(label) === crop && !isHealthy(label));
  return [`${crop}/healthy`, ...own];
}

/** @param {string} name as it is spelled in labels @param {string[]} names */
const isCalled = (name, ...names) =>
  names.some((each) => spelled(each).replaceAll("_", "") === name.replaceAll("_", ""));
