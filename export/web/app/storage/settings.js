// The user's choices. Where the browser stores nothing, they last until the app is closed.

import { ROOT } from "./files.js";

/**
 * @typedef {"crop" | "language" | "position" | "phone" | "farm" | "plot" | "scout" | "classes" |
 *   "inbox" | "send" | "unfinished" | "hinted"} Name
 */
/** @type {Map<Name, string>} */
const chosen = new Map();

/** It is empty if it was never set. @param {Name} name */
export function setting(name) {
  try {
    return chosen.get(name) ?? localStorage.getItem(`${ROOT} ${name}`) ?? "";
  } catch {
    return "";
  }
}

/** @param {Name} name @param {string} value */
export function saveSetting(name, value) {
  chosen.set(name, value);
  try {
    localStorage.setItem(`${ROOT} ${name}`, value);
  } catch {
    // Saving a photo reports the same fault.
  }
}
