// What the app does differently inside the Android app: its model comes from a zip.

import { make, notify, part, report, whileBusy } from "../screens/dom.js";
import { text } from "../screens/words.js";
import { callShell } from "./bridge.js";
import { carryHistoryOver } from "./earlier-history.js";
import { openStored } from "./models.js";

const JUST_IMPORTED = "just imported";

/** Returns whether there is a model to start. */
export async function prepareShell() {
  part("loading").append(importButton());
  part("offline-state").replaceWith(importButton());
  part("with-position").closest("label")?.setAttribute("hidden", ""); // it needs a permission
  await carryHistoryOver().catch((error) => report("earlier", error, text("problem_earlier")));
  if (sessionStorage.getItem(JUST_IMPORTED)) notify("update", text("updated"));
  sessionStorage.removeItem(JUST_IMPORTED);
  await callShell("tidy");
  if (await callShell("model")) return true;
  part("loading-title").textContent = text("no_model");
  part("loading-step").textContent = text("no_model_detail");
  part("loading-bar").hidden = true;
  part("loading").hidden = false;
  document.body.ariaBusy = "false";
  return false;
}

/** @param {import("../storage/models.js").OnProgress} onProgress */
export const startInShell = async (onProgress) => openStored(await callShell("model"), onProgress);

function importButton() {
  const button = make("button", {}, text("import_model"));
  button.onclick = async () => {
    button.disabled = true;
    await whileBusy(importModel);
    button.disabled = false;
  };
  return make("p", {}, button);
}

/** The model in use stays until the new one has passed its self-test. */
async function importModel() {
  try {
    if (!(await callShell("chooseZip"))) return;
    notify("update", text("loading_test"));
    const folder = await callShell("unpack");
    (await openStored(folder)).worker.close();
    await callShell("keep", { folder });
  } catch (error) {
    report("update", error, text("problem_import"));
    return callShell("tidy");
  }
  sessionStorage.setItem(JUST_IMPORTED, "yes");
  history.replaceState(null, "", "#diagnose");
  location.reload();
  return new Promise(() => {}); // the page stays busy, since its model is gone
}
