// The language, the model in use, and whether the app works without a network.

import { Problem } from "../core/problem.js";
import { ROOT } from "../storage/files.js";
import { saveSetting } from "../storage/settings.js";
import { find, part, report } from "./dom.js";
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
    showOffline("ready");
    // Asks the browser not to delete the history when the phone is short of room.
    navigator.storage?.persist().catch(() => {});
  } catch (error) {
    showOffline("unable");
    report("offline", Problem.from(error, "download"), text("problem_not_offline"));
  }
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
