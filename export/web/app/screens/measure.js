// "Measure this phone", for the engineer.

import { findsBoxes } from "../core/bundle.js";
import { Problem } from "../core/problem.js";
import { measure, percentile } from "../field/measuring.js";
import { safeName, stamp } from "../storage/history-zip.js";
import { saveSetting, setting } from "../storage/settings.js";
import { find, make, onTap, part, saveFile } from "./dom.js";
import { text } from "./words.js";

/** @typedef {import("../field/session.js").Session} Session */

const phone = find("phone-name", HTMLInputElement);
const bar = find("measure-bar", HTMLProgressElement);

/** @param {Session} session */
export async function showMeasure(session) {
  phone.value ||= setting("phone") || (await guessName());
  onTap("measure", () => run(session));
}

/** Only Chromium tells the phone's model. */
async function guessName() {
  const hints = await Object(navigator).userAgentData?.getHighEntropyValues(["model"]);
  const system = navigator.userAgent.match(/iPhone|iPad|Android|Windows|Mac|Linux/)?.[0];
  return hints?.model || system || navigator.userAgent.slice(0, 40);
}

/** @param {{samples_ms: Record<string, number[]>}} latency */
function timesOf({ samples_ms }) {
  const [median, p90] = [0.5, 0.9].map((share) => Math.round(percentile(samples_ms, share)));
  return { median, p90 };
}

/** @param {Session} session */
async function run({ model, sites, spec }) {
  saveSetting("phone", phone.value.trim());
  const name = phone.value.trim() || (await guessName());
  // A browser slows a page that is out of sight, which would spoil the timing.
  const left = new AbortController();
  const stop = () => left.abort(new Problem("interrupted"));
  for (const event of ["visibilitychange", "hashchange"]) addEventListener(event, stop, left);
  const awake = await navigator.wakeLock?.request().catch(() => null);
  part("figures").replaceChildren();
  part("save-result").hidden = true;
  bar.hidden = false;
  try {
    const quick = find("quick", HTMLInputElement).checked;
    const { result, photo, frame } = await measure(model, sites, name, quick, (step, share) => {
      left.signal.throwIfAborted();
      part("measure-step").textContent = text(`measure_${step}`);
      bar.value = share;
    });
    const lines = Object.entries(result.regions).map(([region, { photos: count }]) => {
      const right = result.answers.filter((a) => a.region === region && a.label === a.truth).length;
      return text(findsBoxes(spec) ? "measure_scored" : "measure_right", { region, right, count });
    });
    lines.unshift(text("measure_photo", timesOf(photo)), text("measure_frame", timesOf(frame)));
    part("figures").replaceChildren(...lines.map((line) => make("li", {}, line)));
    part("save-result").hidden = false;
    const file = `${safeName(`${result.bundle} ${name}`)}-${stamp(Date.now())}.json`;
    const content = new Blob([JSON.stringify(result)], { type: "application/json" });
    onTap("save-result", async () => saveFile(content, file));
  } finally {
    left.abort();
    awake?.release();
    part("measure-step").textContent = "";
    bar.hidden = true;
  }
}
