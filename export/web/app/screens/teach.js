// Labelling from a grid: choose a class, and tap the photos that show it.

import { cropOf } from "../core/bundle.js";
import { countdown, LABELS_PER_CLASS, respelled } from "../field/classes.js";
import { hasInbox } from "../field/outbox.js";
import * as store from "../storage/history.js";
import { setting } from "../storage/settings.js";
import { ADD, askForDisease, classesOf, offerCrops } from "./choices.js";
import { find, imageOf, make, part, whileBusy } from "./dom.js";
import { sendSoon } from "./sending.js";
import { conditionOf, dateAndTime, text, wordFor } from "./words.js";

/** @typedef {import("../field/session.js").Session} Session */

const PAGE = 60;
const select = find("teach-class", HTMLSelectElement);
let [chosen, shownCount] = ["", PAGE];

/** @param {Session} session @param {string} _ @param {boolean} isResumed where it was left */
export async function showTeach(session, _ = "", isResumed = false) {
  if (!isResumed) shownCount = PAGE;
  const { crop } = session;
  const refresh = () => whileBusy(() => showTeach(session, "", true));
  offerCrops(find("teach-crop", HTMLSelectElement), session, refresh);
  part("teach-no-crop").hidden = Boolean(crop);
  part("teach-work").hidden = !crop;
  if (!crop) return;

  const entries = (await store.savedEntries()).reverse();
  const photos = entries.filter((entry) => isForGrid(entry, crop));
  const labels = classesOf(session, crop);
  chosen = respelled(chosen);
  if (!labels.includes(chosen)) [chosen] = labels;
  const showCounts = () =>
    respelled(chosen) === chosen ? showProgress(session, crop, entries) : refresh();
  const tiles = photos.slice(0, shownCount).map((entry) => tileOf(session, entry, showCounts));
  part("grid").replaceChildren(...(await Promise.all(tiles)));
  part("teach-empty").hidden = photos.length > 0;
  part("teach-older").hidden = photos.length <= shownCount;
  part("teach-older").onclick = () => {
    shownCount += PAGE;
    refresh();
  };
  part("teach-about").textContent = text("teach_about", { count: LABELS_PER_CLASS });
  part("teach-names").hidden = Boolean(setting("farm"));
  part("teach-then").textContent = text(hasInbox() ? "teach_then_send" : "teach_then_export");
  select.onchange = () => {
    chosen = (select.value === ADD ? askForDisease(session, crop) : select.value) ?? chosen;
    showCounts();
  };
  showCounts();
}

/** A photo that was taken with no crop chosen may be of any. @param {Entry} entry @param {string} crop */
function isForGrid({ correction, crop: named, prediction }, crop) {
  if (correction) return cropOf(correction.label) === crop;
  return prediction.status !== "retake" && (named ?? crop) === crop;
}

/** @param {Session} session @param {string} crop @param {Entry[]} entries */
function showProgress(session, crop, entries) {
  const { counts, left } = countdown(entries, crop, session.runId);
  const options = classesOf(session, crop).map((label) => {
    const count = LABELS_PER_CLASS - (counts.get(label) ?? 0);
    const key = count <= 0 ? "class_done" : counts.has(label) ? "class_left" : "class_unseen";
    return new Option(text(key, { name: conditionOf(label), count }), label);
  });
  select.replaceChildren(...options, new Option(text("add_disease", { crop: wordFor(crop) }), ADD));
  select.value = chosen;
  const done = hasInbox() ? "teach_done_send" : "teach_done_export";
  part("teach-left").textContent = text(left ? "teach_left" : done, { count: left });
}

/**
 * A tap changes only its own tile, so nothing moves under the finger.
 * @param {Session} session @param {Entry} entry @param {() => void} onChange
 */
async function tileOf(session, entry, onChange) {
  const caption = make("span", {});
  const picture = imageOf(await store.thumbnailOf(entry.id), dateAndTime(entry.taken));
  const button = make("button", {}, picture, caption);
  const show = () => {
    caption.textContent = entry.correction ? conditionOf(entry.correction.label) : text("no_label");
    button.className = entry.correction ? "labelled" : "";
  };
  button.onclick = ({ detail }) =>
    whileBusy(async () => {
      const isMarked = entry.correction?.label === chosen;
      if (isMarked && detail > 1) return; // a double tap means the same as one
      Object.assign(entry, await session.label(entry.id, isMarked ? null : respelled(chosen)));
      show();
      onChange();
      sendSoon();
    });
  show();
  const href = `#entry/${entry.id}`;
  return make("li", {}, button, make("a", { href, ariaLabel: text("enlarge") }, "+"));
}
