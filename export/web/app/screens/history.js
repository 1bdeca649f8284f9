// The list of diagnosed photos, and the screen of one of them.

import { cropOf, cropsOf } from "../core/bundle.js";
import { atSite } from "../core/decision.js";
import { currentPosition } from "../field/places.js";
import * as store from "../storage/history.js";
import { historyZip, stamp } from "../storage/history-zip.js";
import { saveSetting, setting } from "../storage/settings.js";
import { answerCard, card, entryRow, headline, overlay } from "./answers.js";
import { dismiss, find, imageOf, make, part, report, saveFile, whileBusy } from "./dom.js";
import { dateAndTime, nameOf, number, text, wordFor } from "./words.js";

/** @typedef {import("../field/session.js").Session} Session */

const PAGE = 30;

/** @param {Session} session */
export async function showHistory(session, count = PAGE) {
  const entries = (await store.savedEntries()).reverse();
  const rowOf = async (/** @type {Entry} */ entry) =>
    entryRow(entry, await store.thumbnailOf(entry.id));
  part("entries").replaceChildren(...(await Promise.all(entries.slice(0, count).map(rowOf))));
  const summary = entries.length ? "history_count" : "history_empty";
  part("history-summary").textContent = text(summary, { count: entries.length });
  part("history-controls").hidden = !entries.length;
  part("older").hidden = entries.length <= count;
  part("older").onclick = () => whileBusy(() => showHistory(session, count + PAGE));
  part("export").onclick = () =>
    whileBusy(async () => {
      await session.sites.checkHistory();
      const zip = await historyZip(session.model, (code) => text(`reason_${code}`));
      saveFile(zip, `leafedge-history-${stamp(Date.now())}.zip`);
    });
  part("clear").onclick = () => {
    if (confirm(text("clear_question")))
      whileBusy(() => store.clearHistory().then(() => showHistory(session)));
  };
  offerPosition();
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
  part("entry-answer").replaceChildren(
    correction
      ? card(
          text("corrected", { name: nameOf(correction.label) }),
          text("model_answered", { answer: headline(answer) }),
        )
      : answerCard(
          answer,
          entry.model === session.model.bundle.origin.run_id ? session.spec : null,
        ),
  );
  part("entry-position").hidden = !position;
  if (position) {
    const [latitude, longitude] = [position.latitude, position.longitude].map((degrees) =>
      number(degrees, 5),
    );
    part("entry-position").textContent = text("position", { latitude, longitude });
  }

  const select = find("correction", HTMLSelectElement);
  select.replaceChildren(new Option(text("no_correction"), ""), ...labelGroups(session));
  if (correction && !session.spec.labels.includes(correction.label)) {
    select.append(new Option(nameOf(correction.label), correction.label)); // an earlier model's
  }
  select.value = correction?.label ?? "";
  select.onchange = () =>
    whileBusy(async () => {
      const change = {
        correction: select.value ? { label: select.value, time: Date.now() } : null,
      };
      await store.changeEntries([id], change).finally(() => showEntry(session, id));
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

/** The model's labels by crop, with the user's crop first. @param {Session} session */
function labelGroups({ spec, crop: chosen }) {
  const crops = cropsOf(spec).sort((a, b) => Number(b === chosen) - Number(a === chosen));
  return crops.map((crop) => {
    const labels = spec.labels.filter((label) => cropOf(label) === crop);
    return make(
      "optgroup",
      { label: wordFor(crop) },
      ...labels.map((l) => new Option(nameOf(l), l)),
    );
  });
}
