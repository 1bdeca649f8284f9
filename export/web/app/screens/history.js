// The list of diagnosed photos, and the screen of one of them.

import { atSite } from "../core/decision.js";
import { currentPosition } from "../field/places.js";
import { NAMES } from "../field/session.js";
import * as store from "../storage/history.js";
import { historyZip, stamp } from "../storage/history-zip.js";
import { saveSetting, setting } from "../storage/settings.js";
import { entryCard, entryRow, overlay } from "./answers.js";
import { ADD, askForDisease, classesOf } from "./choices.js";
import { dismiss, find, imageOf, make, onTap, part, report, saveFile, whileBusy } from "./dom.js";
import { sendSoon, showSending } from "./sending.js";
import { dateAndTime, nameOf, number, text, wordFor } from "./words.js";

/** @typedef {import("../field/session.js").Session} Session */

const PAGE = 30;
let shownCount = PAGE;

/** @param {Session} session @param {string} _ @param {boolean} isResumed where it was left */
export async function showHistory(session, _ = "", isResumed = false) {
  if (!isResumed) shownCount = PAGE;
  const entries = (await store.savedEntries()).reverse();
  const rowOf = async (/** @type {Entry} */ entry) =>
    entryRow(entry, await store.thumbnailOf(entry.id));
  part("entries").replaceChildren(...(await Promise.all(entries.slice(0, shownCount).map(rowOf))));
  const summary = entries.length ? "history_count" : "history_empty";
  part("history-summary").textContent = text(summary, { count: entries.length });
  part("history-controls").hidden = !entries.length;
  part("older").hidden = entries.length <= shownCount;
  part("older").onclick = () => {
    shownCount += PAGE;
    whileBusy(() => showHistory(session, "", true));
  };
  onTap("export", async () => {
    await session.sites.checkHistory();
    const zip = await historyZip(session.model, (code) => text(`reason_${code}`));
    saveFile(zip, `leafedge-history-${stamp(Date.now())}.zip`);
  });
  part("clear").onclick = () => {
    if (confirm(text("clear_question")))
      whileBusy(() => store.clearHistory().then(() => showHistory(session)));
  };
  offerPosition();
  await showSending();
}

function offerPosition() {
  const box = find("with-position", HTMLInputElement);
  box.checked = Boolean(setting("position"));
  box.onchange = async () => {
    dismiss("position");
    saveSetting("position", box.checked ? "yes" : "");
    if (!box.checked) return;
    // The browser asks now, and not in the middle of a walk. Indoors, there may be no fix yet.
    const problem = await currentPosition().then(
      () => null,
      (error) => error,
    );
    if (problem?.code !== "position_refused") return;
    box.checked = false;
    saveSetting("position", "");
    report("position", problem);
  };
}

/** @param {Session} session @param {string} id */
export async function showEntry(session, id) {
  const entry = await store.entryOf(id);
  if (!entry) return location.replace("#history");
  const { correction, position } = entry;
  const answer = atSite(entry.prediction, entry.site);
  const picture = imageOf(await store.snapshotOf(id), text("picture"));
  part("entry-time").textContent = dateAndTime(entry.taken);
  part("entry-stage").replaceChildren(picture, overlay(entry.size, answer));
  const model = entry.model === session.runId ? session.spec : null;
  part("entry-answer").replaceChildren(entryCard(entry, model));
  const names = NAMES.map((name) => entry[name]).filter(Boolean);
  part("entry-names").textContent = names.join(" · ");
  part("entry-names").hidden = !names.length;
  part("entry-position").hidden = !position;
  if (position) {
    const [latitude, longitude] = [position.latitude, position.longitude].map((degrees) =>
      number(degrees, 5),
    );
    part("entry-position").textContent = text("position", { latitude, longitude });
  }

  const select = find("correction", HTMLSelectElement);
  select.replaceChildren(new Option(text("no_correction"), ""), ...labelGroups(session, entry));
  if (correction && ![...select.options].some(({ value }) => value === correction.label)) {
    select.append(new Option(nameOf(correction.label), correction.label)); // an earlier model's
  }
  select.value = correction?.label ?? "";
  select.onchange = () =>
    whileBusy(async () => {
      const { value } = select;
      const label = value.startsWith(ADD) ? askForDisease(session, value.slice(1)) : value;
      try {
        if (label !== null) await session.label(id, label);
      } finally {
        await showEntry(session, id);
      }
      sendSoon();
    });
  part("back").onclick = () => history.back();
  part("delete").onclick = () => {
    if (confirm(text("delete_question")))
      whileBusy(async () => {
        await store.deleteEntry(id);
        await session.sites.checkHistory();
        location.replace("#history");
      });
  };
}

/** The classes by crop, with the photo's own crop first. @param {Session} session @param {Entry} entry */
function labelGroups(session, entry) {
  const first = entry.crop ?? session.crop;
  const crops = session.crops.sort((a, b) => Number(b === first) - Number(a === first));
  return crops.map((crop) => {
    const options = classesOf(session, crop).map((label) => new Option(nameOf(label), label));
    const adding = new Option(text("add_disease", { crop: wordFor(crop) }), ADD + crop);
    if (session.canLearn) options.push(adding);
    return make("optgroup", { label: wordFor(crop) }, ...options);
  });
}
