// Sends the history to the inbox of `leafedge serve`, one photo at a time, once the user asks.

import { Problem } from "../core/problem.js";
import { downloadJson, ROOT } from "../storage/files.js";
import * as store from "../storage/history.js";
import { findingOf } from "../storage/history-zip.js";
import { saveSetting, setting } from "../storage/settings.js";
import { addClasses, respell, respelled } from "./classes.js";

const [STALLED_AFTER_MS, MIN_BYTES_PER_MS] = [30_000, 4];
/** @type {Record<number, string>} */
const REFUSALS = { 401: "token", 503: "inbox_busy", 507: "inbox_full" };

/** Whether the host had an inbox when it was last reached. */
export const hasInbox = () => Boolean(setting("inbox"));

/** Also learns the team's classes, so that everyone uses the same names. It sends nothing. */
export async function lookForInbox() {
  try {
    const { inbox, classes } = await downloadJson("inbox");
    addClasses(classes);
    saveSetting("inbox", inbox);
  } catch (error) {
    const status = Problem.from(error, "download").message.match(/HTTP (\d+)/)?.[1];
    if (status === "404") saveSetting("inbox", "");
    else throw new Problem(REFUSALS[Number(status)] ?? "unreached");
  }
}

/** Those that the inbox lacks, or has with another label. */
export async function unsentEntries() {
  const isSent = (/** @type {Entry} */ entry) =>
    entry.sent?.inbox === setting("inbox") && entry.sent.labelled === store.labelledAt(entry);
  return (await store.savedEntries()).filter((entry) => !isSent(entry));
}

/** Lets the photos and labels that are here now be sent, now or when the network returns. */
export async function askToSend() {
  const asked = (await unsentEntries()).map((entry) => entry.id);
  await store.changeEntries(asked, { isToSend: true });
}

/** Those that the user has asked to send. */
export async function dueEntries() {
  return (await unsentEntries()).filter((entry) => setting("send") || entry.isToSend);
}

/**
 * An entry counts as sent only once the inbox has confirmed it, and the inbox ignores a repeat.
 * @param {string} id @param {(code: string) => string} reasonText
 */
export async function sendEntry(id, reasonText) {
  const entry = await store.entryOf(id);
  if (!entry) return;
  const [label, labelled] = [entry.correction?.label, store.labelledAt(entry)];
  const finding = findingOf(entry, reasonText);
  const message = { id, finding, label, labelled: labelled ? new Date(labelled) : null };
  const line = `${JSON.stringify(message)}\n`;
  const withPhoto = async () => post(new Blob([line, await store.snapshotOf(id)]));
  let reply = await (entry.sent?.inbox === setting("inbox") ? post(new Blob([line])) : withPhoto());
  if (reply.status === 409) reply = await withPhoto();
  // A Wi-Fi's sign-in page also answers 200.
  const { inbox, label: stored, error } = await reply.json().catch(() => ({}));
  if (error && [400, 413].includes(reply.status)) throw new Problem("refused", error);
  if (!inbox) throw new Problem(REFUSALS[reply.status] ?? "unreached", error);
  await store.changeEntries([id], { sent: { inbox, labelled }, isToSend: false });
  if (label && stored !== label) {
    respell(label, stored);
    await store.renameClasses(respelled);
  }
}

/** @param {Blob} body */
async function post(body) {
  const stop = new AbortController();
  setTimeout(() => stop.abort(), STALLED_AFTER_MS + body.size / MIN_BYTES_PER_MS);
  return fetch(`${ROOT}inbox`, { method: "POST", body, signal: stop.signal }).catch(() => {
    throw new Problem("unreached");
  });
}
