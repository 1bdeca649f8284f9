// The app's text, from one file per language, and the bundle's local names and advice.

import { cropOf, diseaseOf } from "../core/bundle.js";
import { isShell } from "../native/bridge.js";
import { downloadJson } from "../storage/files.js";
import { setting } from "../storage/settings.js";

const FOLDER = "app/languages";

/** @type {Record<string, string>} */
let texts = {};
/** The languages that have a file. @type {string[]} */
let listed = ["en"];
/** @type {Advice} */
let advice = {};
let language = "en";

/**
 * English stands in for any text that a language lacks. Returns why its file is of no use, if so.
 */
export async function loadLanguage() {
  texts = await downloadJson(`${FOLDER}/en.json`);
  let fault = null;
  try {
    listed = ["en", ...(await downloadJson(`${FOLDER}/index.json`))];
    Intl.getCanonicalLocales(listed); // refuses a mistyped code
    const chosen = bestOf(listed) ?? "en";
    if (chosen !== "en") texts = { ...texts, ...(await downloadJson(`${FOLDER}/${chosen}.json`)) };
    language = chosen;
  } catch (error) {
    [fault, listed] = [error, ["en"]];
  }
  document.documentElement.lang = language;
  document.documentElement.dir = texts.direction;
  for (const each of document.querySelectorAll("[data-text]")) {
    each.textContent = text(each.getAttribute("data-text") ?? "");
  }
  return fault;
}

/** @param {Advice} byLanguage */
export function useAdvice(byLanguage) {
  advice = byLanguage;
}

/** Those of the app and of the bundle's names, each under its own name, and the one in use. */
export function languages() {
  const tags = [...new Set([...listed, ...Object.keys(advice)].map((tag) => tag.toLowerCase()))];
  return { chosen: bestOf(tags) ?? "en", names: tags.map((tag) => [tag, ownName(tag)]) };
}

/** @param {string} tag */
function ownName(tag) {
  try {
    return new Intl.DisplayNames([tag], { type: "language" }).of(tag) ?? tag;
  } catch {
    return tag;
  }
}

/**
 * The first of the user's languages that is on offer: exactly, or else in a broader form (sw for
 * sw-KE), or else in a narrower one.
 * @param {string[]} offered
 */
function bestOf(offered) {
  for (const wanted of [setting("language"), ...navigator.languages].filter(Boolean)) {
    /** @param {string} tag @param {string} start */
    const isFormOf = (tag, start) => `${tag}-`.toLowerCase().startsWith(`${start}-`.toLowerCase());
    const broader = offered
      .filter((tag) => isFormOf(wanted, tag))
      .sort((a, b) => b.length - a.length);
    const found = broader[0] ?? offered.find((tag) => isFormOf(tag, wanted));
    if (found) return found;
  }
  return undefined;
}

/** @param {string} key @param {Record<string, string | number>} values for its {placeholders} */
export function text(key, values = {}) {
  const wording = (isShell && texts[`android_${key}`]) || texts[key];
  return String(wording ?? key).replace(/\{(\w+)\}/g, (placeholder, name) => {
    const value = values[name] ?? placeholder;
    if (typeof value === "number") return number(value);
    // Isolated, so that a name in the other direction does not reorder the sentence.
    return texts.direction === "rtl" ? `\u2068${value}\u2069` : value;
  });
}

/** @param {number} value */
export const number = (value, digits = 1) =>
  value.toLocaleString(language, { maximumFractionDigits: digits });

/** Rounded down, so that it never claims more than the model does. @param {number} share */
export const percent = (share) =>
  (Math.min(99, Math.floor(100 * share + 1e-9)) / 100).toLocaleString(language, {
    style: "percent",
  });

/** @param {number | string} time */
export const dateAndTime = (time) =>
  new Date(time).toLocaleString(language, { dateStyle: "medium", timeStyle: "short" });

/**
 * Of a crop or a disease. A language's file may translate it as name_late_blight.
 * @param {string} word
 */
export const wordFor = (word) => texts[`name_${word}`] ?? word.replaceAll("_", " ");

/** @param {string} label */
export const nameOf = (label) =>
  local(label)?.name ||
  text("label", { crop: wordFor(cropOf(label)), disease: wordFor(diseaseOf(label)) });

/** The same without its crop. @param {string} label */
export const conditionOf = (label) => local(label)?.name || wordFor(diseaseOf(label));

/** Show it only with an answer that is `ok`. @param {string} label */
export const adviceFor = (label) => local(label)?.advice ?? null;

export const adviceLanguage = () => bestOf(Object.keys(advice)) ?? Object.keys(advice)[0];

/** @param {string} label @returns {Advice[string][string] | undefined} */
const local = (label) => advice[adviceLanguage() ?? ""]?.[label];
