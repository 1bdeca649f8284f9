// Starts the app, shows the screen that the address names, and brings in new models.

import { Problem } from "./core/problem.js";
import { Session } from "./field/session.js";
import { isShell } from "./native/bridge.js";
import { prepareShell, startInShell } from "./native/shell.js";
import { DiagnoseScreen } from "./screens/diagnose.js";
import { dismiss, find, isBusy, notify, part, report, whileBusy } from "./screens/dom.js";
import { showEntry, showHistory } from "./screens/history.js";
import { showMeasure } from "./screens/measure.js";
import { saveForOffline, showMore } from "./screens/more.js";
import { resumeSending, startSending } from "./screens/sending.js";
import { showTeach } from "./screens/teach.js";
import { reportUnfinished } from "./screens/unfinished.js";
import { loadLanguage, percent, text, useAdvice } from "./screens/words.js";
import { hostedBundle, startModel, updateModel } from "./storage/models.js";

const LOOK_FOR_UPDATE_EVERY_MS = 3_600_000;
/**
 * Each screen's tab, and what fills it.
 * @type {Map<string, [string, (session: Session, id: string, isResumed: boolean) =>
 *   Promise<unknown>]>}
 */
const SCREENS = new Map([
  ["diagnose", ["diagnose", () => diagnoseScreen.enter()]],
  ["history", ["history", showHistory]],
  ["teach", ["teach", showTeach]],
  ["entry", ["history", showEntry]],
  ["more", ["more", showMore]],
  ["measure", ["more", showMeasure]],
]);

/** @type {Session} */
let session;
/** @type {DiagnoseScreen} */
let diagnoseScreen;
let nextLook = isShell ? Infinity : 0; // the Android app has no host
/** The screen in view, and the last one that is not a photo's, with how far it was scrolled. */
let [shown, list] = ["", { name: "", top: 0 }];

async function start() {
  part("loading").hidden = false;
  part("retry").hidden = true;
  const bar = find("loading-bar", HTMLProgressElement);
  bar.hidden = false;
  try {
    const needs = ["OffscreenCanvas", "WebAssembly", "Worker"].filter((name) => !(name in window));
    if (needs.length) throw new Problem("old_browser", `no ${needs.join(", ")}`);
    use(
      await (isShell ? startInShell : startModel)((done, total) => {
        bar.value = done / total;
        part("loading-step").textContent = progressText(done, total);
      }),
    );
  } catch (error) {
    part("loading-step").textContent = "";
    part("retry").hidden = false;
    bar.hidden = true;
    throw error;
  }
  part("loading").hidden = true;
  part("tabs").hidden = false;
  addEventListener("hashchange", showScreen);
  history.scrollRestoration = "manual";
  addEventListener("online", callHost);
  document.addEventListener("visibilitychange", () => {
    if (document.hidden) diagnoseScreen.leave();
    else callHost();
  });
  await showScreen();
  reportUnfinished();
  if (!isShell) saveForOffline(session.model).then(callHost);
}

const callHost = () => Promise.all([resumeSending(), lookForUpdate()]);

/** @param {number} done @param {number} total */
const progressText = (done, total) =>
  done < total ? text("loading_files", { percent: percent(done / total) }) : text("loading_test");

/** @param {import("./storage/models.js").Model} model */
function use(model) {
  session?.close();
  session = new Session(model);
  useAdvice(model.advice);
  diagnoseScreen = new DiagnoseScreen(session);
  startSending(session);
  part("teach-tab").hidden = !session.canLearn;
  // So that the first photo need not wait for it. That photo's own check reports any fault.
  session.sites.checkHistory().catch(() => {});
}

async function showScreen() {
  const [wanted, id] = location.hash.slice(1).split("/");
  const name = SCREENS.has(wanted) ? wanted : "diagnose";
  const [tab, fill] = SCREENS.get(name) ?? [];
  const isInView = shown && !part(`screen-${shown}`).hidden;
  if (isInView && shown !== "entry") list = { name: shown, top: scrollY };
  const isResumed = name === list.name;
  shown = name;
  diagnoseScreen.leave();
  dismiss("photo", "camera");
  for (const each of SCREENS.keys()) part(`screen-${each}`).hidden = true;
  for (const link of part("tabs").querySelectorAll("a")) {
    link.ariaCurrent = link.hash === `#${tab}` ? "page" : null;
  }
  const { hash } = location;
  await whileBusy(async () => {
    try {
      await fill?.(session, id ?? "", isResumed);
    } finally {
      if (location.hash === hash) {
        part(`screen-${name}`).hidden = false;
        scrollTo(0, isResumed ? list.top : 0);
      }
    }
  });
}

/** The model in use keeps answering while a new one is fetched and tested. */
async function lookForUpdate() {
  if (Date.now() < nextLook) return;
  nextLook = Infinity;
  const hosted = await hostedBundle();
  let isSettled = hosted !== null; // after a fault of the network, the next chance is taken
  try {
    if (!hosted || hosted === session.model.text) return;
    const note = notify("update", "");
    note.ariaLive = "off"; // or a screen reader would speak every step
    const model = await updateModel(hosted, (done, total) => {
      note.textContent = text("updating", { step: progressText(done, total) });
    });
    while (isBusy() || diagnoseScreen.isInUse) await new Promise((done) => setTimeout(done, 500));
    use(model);
    await showScreen();
    notify("update", text("updated"));
  } catch (error) {
    isSettled = Problem.from(error, "cannot_run").code !== "download";
    report("update", error, text("problem_update"));
  } finally {
    nextLook = isSettled ? Date.now() + LOOK_FOR_UPDATE_EVERY_MS : 0;
  }
}

const languageFault = await loadLanguage();
part("unstarted").remove();
if (languageFault)
  report("language", new Problem("language", Problem.from(languageFault, "").message));
part("retry").onclick = () => whileBusy(start, "start");
if (!isShell || (await prepareShell())) whileBusy(start, "start");
