// The user's names, the language, the model in use, and whether the app works without a network.

import { Problem } from "../core/problem.js";
import { NAMES } from "../field/session.js";
import { ROOT } from "../storage/files.js";
import { changeEntries, savedEntries } from "../storage/history.js";
import { oneLine } from "../storage/history-zip.js";
import { saveSetting, setting } from "../storage/settings.js";
import { find, notify, onTap, part, report } from "./dom.js";
import { dateAndTime, languages, text } from "./words.js";

/** @param {import("../field/session.js").Session} session */
export async function showMore({ model: { bundle } }) {
  const select = find("language", HTMLSelectElement);
  const { chosen, names } = languages();
  select.replaceChildren(...names.map(([tag, name]) => new Option(name, tag)));
  select.value = chosen;
  select.onchange = () => {
    saveSetting("language", select.value);
    location.reload();
  };
  part("language-row").hidden = names.length === 1;
  const date = dateAndTime(bundle.created);
  part("model-name").textContent = text("model_name", { name: bundle.origin.name, date });
  for (const name of NAMES) find(`name-${name}`, HTMLInputElement).value = setting(name);
  part("names-saved").hidden = true;
  onTap("save-names", saveNames);
}

/** A user often takes photos first, and is only then asked for the names. */
async function saveNames() {
  for (const name of NAMES) {
    saveSetting(name, oneLine(find(`name-${name}`, HTMLInputElement).value));
  }
  part("names-saved").hidden = false;
  const today = new Date().setHours(0, 0, 0, 0);
  const unnamed = (await savedEntries()).filter(
    (entry) => entry.added >= today && !entry.sent && !NAMES.some((name) => entry[name]),
  );
  const names = Object.fromEntries(NAMES.filter(setting).map((name) => [name, setting(name)]));
  if (!unnamed.length || !NAMES.some(setting)) return;
  if (!confirm(text("names_question", { count: unnamed.length }))) return;
  await changeEntries(
    unnamed.map((entry) => entry.id),
    names,
  );
}

/**
 * Installs the service worker. This comes after the model, so that no large file is fetched twice.
 * @param {import("../storage/models.js").Model} model
 */
export async function saveForOffline(model) {
  if (!navigator.serviceWorker) return showOffline("unable");
  showOffline("saving");
  try {
    if (model.unsaved) throw model.unsaved;
    const registration = await navigator.serviceWorker
      .register(`${ROOT}service-worker.js`)
      .catch(
        async (error) => (await navigator.serviceWorker.getRegistration()) ?? Promise.reject(error),
      );
    if (!registration.active) await activation(registration.installing ?? registration.waiting);
    if (new URL(ROOT).pathname === "/app/") await openEntrance();
    showOffline("ready");
    hintAtHomeScreen();
    // Asks the browser not to delete the history when the phone is short of room.
    navigator.storage?.persist().catch(() => {});
  } catch (error) {
    showOffline("unable");
    report("offline", Problem.from(error, "download"), text("problem_not_offline"));
  }
}

/** Only `leafedge serve` allows this second service worker, and no other host needs it. */
async function openEntrance() {
  try {
    const script = `${ROOT}app/workers/entrance.js`;
    const { active, installing } = await navigator.serviceWorker.register(script, { scope: "/" });
    if (!active) await activation(installing);
  } catch {
    // The app's own address works in any case.
  }
}

/** On an iPhone, an app on the home screen shares no storage with Safari. */
function hintAtHomeScreen() {
  if (Object(navigator).standalone !== false) return;
  part("offline-state").append(" ", text("home_screen"));
  if (!setting("hinted")) notify("home-screen", text("home_screen"));
  saveSetting("hinted", "yes");
}

/** @param {ServiceWorker | null} worker */
function activation(worker) {
  return new Promise((resolve, reject) => {
    const fail = () => reject(new Problem("download", "a file of the app is missing or changed"));
    if (!worker) return fail();
    worker.onstatechange = () => {
      if (worker.state === "activated") resolve(null);
      if (worker.state === "redundant") fail();
    };
  });
}

/** @param {string} state */
function showOffline(state) {
  part("offline-state").textContent = text(`offline_${state}`);
  document.body.dataset.offline = state;
}
