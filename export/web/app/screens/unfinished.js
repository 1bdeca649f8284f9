// Notices, at the next start, work that a reload or Android's killing of the browser cut short.

import { saveSetting, setting } from "../storage/settings.js";
import { dismiss, make, notify, part } from "./dom.js";
import { text } from "./words.js";

const CAMERA = "camera";
const PHOTO_ARRIVES_WITHIN_MS = 5000;

/** @param {number} count of the chosen photos that are not diagnosed yet */
export const noteWaiting = (count) => saveSetting("unfinished", count ? String(count) : "");

/** The camera app is about to open. @param {HTMLInputElement} input */
export function noteCamera(input) {
  saveSetting("unfinished", CAMERA);
  const isBack = new AbortController();
  const forget = () => {
    isBack.abort();
    if (setting("unfinished") === CAMERA) noteWaiting(0);
  };
  for (const event of ["change", "cancel"]) input.addEventListener(event, forget, isBack);
  // Older browsers have no `cancel`.
  const forgetSoon = () => setTimeout(() => document.hidden || forget(), PHOTO_ARRIVES_WITHIN_MS);
  addEventListener("focus", forgetSoon, isBack);
}

export function reportUnfinished() {
  const left = setting("unfinished");
  noteWaiting(0);
  if (left === CAMERA) {
    const onclick = () => {
      dismiss("unfinished");
      part("live").click();
    };
    const button = make("button", { className: "offer", onclick }, text("live"));
    notify("unfinished", text("photo_lost")).append(button);
  } else if (left) notify("unfinished", text("batch_cut", { count: Number(left) }));
}
