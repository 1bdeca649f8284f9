// The Send button and its state. Sending goes on behind any screen.

import { Problem } from "../core/problem.js";
import * as outbox from "../field/outbox.js";
import { saveSetting, setting } from "../storage/settings.js";
import { find, isBusy, onTap, part } from "./dom.js";
import { text } from "./words.js";

const [RETRY_MS, SOON_MS] = [30_000, 2000];

/** @type {import("../field/session.js").Session} */
let session;
/** @type {Problem | null} */
let problem = null;
let [isSending, timer] = [false, 0];

/** @param {typeof session} current */
export function startSending(current) {
  session = current;
  const always = find("send-always", HTMLInputElement);
  always.checked = Boolean(setting("send"));
  always.onchange = () => {
    saveSetting("send", always.checked ? "yes" : "");
    send();
  };
  onTap("send", async () => {
    await outbox.askToSend();
    sendSoon(0);
  });
}

/** After a change to the history, or when the network may be back. */
export function sendSoon(ms = SOON_MS) {
  clearTimeout(timer);
  timer = setTimeout(send, ms);
}

/** Looks for the host's inbox, and goes on with what was left unsent. */
export async function resumeSending() {
  await outbox.lookForInbox().catch(() => {});
  await send();
}

export async function showSending() {
  const count = outbox.hasInbox() ? (await outbox.unsentEntries().catch(() => [])).length : 0;
  const state = isSending ? "sending" : count ? "unsent" : "all_sent";
  const fault = count && problem && !isSending ? text(`problem_${problem.code}`) : "";
  part("sending").hidden = !outbox.hasInbox();
  part("send-state").textContent = `${text(state, { count })} ${fault}`;
  part("send").hidden = !count;
}

async function send() {
  // A photo is sent with its site check and its position, which come after its answer.
  if (isSending || isBusy() || session.isLocating) return sendSoon();
  try {
    if (!outbox.hasInbox() || !(await outbox.dueEntries()).length || isSending) return;
    [isSending, problem] = [true, null];
    await sendDue().finally(() => {
      isSending = false;
    });
  } catch (error) {
    problem = Problem.from(error, "unreached");
    sendSoon(RETRY_MS);
  } finally {
    await showSending();
  }
}

async function sendDue() {
  const due = await outbox.dueEntries();
  await outbox.lookForInbox();
  await session.sites.checkHistory();
  for (const { id, isToSend } of outbox.hasInbox() ? due : []) {
    if (!isToSend && !setting("send")) continue; // it was turned off meanwhile
    await showSending();
    await outbox
      .sendEntry(id, (code) => text(`reason_${code}`))
      .catch((error) => {
        if (error.code !== "refused") throw error;
        problem = error; // one such photo must not hold back the others
      });
  }
}
