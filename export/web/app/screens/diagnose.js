// The first screen: a photo, several of them, or the leaves of one plant.

import { findsBoxes } from "../core/bundle.js";
import { ClassDecoder } from "../core/classes.js";
import { atSite } from "../core/decision.js";
import { Problem } from "../core/problem.js";
import { countdown } from "../field/classes.js";
import { allEntries } from "../storage/history.js";
import { setting } from "../storage/settings.js";
import { answerCard, aside, card, entryCard, entryRow, needsTeaching, overlay } from "./answers.js";
import { offerCrops } from "./choices.js";
import { dismiss, find, imageOf, make, part, report, whileBusy } from "./dom.js";
import { LiveView } from "./live.js";
import { sendSoon } from "./sending.js";
import { noteCamera, noteWaiting } from "./unfinished.js";
import { text } from "./words.js";

/** @typedef {import("../field/session.js").Session} Session */
/** @typedef {{entry: Entry, thumbnail: ArrayBuffer}} Leaf */

const SLOW_MS = 300; // most site checks take less time than drawing their message would
const crop = find("crop", HTMLSelectElement);
const together = find("together", HTMLInputElement);

export class DiagnoseScreen {
  #session;
  #live;
  /** The latest photos, or all of the current plant. @type {Leaf[]} */
  #leaves = [];
  /** The current plant's files that could not be read. @type {Set<string>} */
  #unread = new Set();
  /** Of the last leaf. @type {ArrayBuffer | null} */
  #snapshot = null;
  /** That the leaves are of. */
  #crop;

  /** @param {Session} session */
  constructor(session) {
    this.#session = session;
    this.#live = new LiveView(session, () => this.#showStart());
    this.#crop = session.crop;
    part("crop-row").hidden = session.crops.length === 1 && !session.canLearn;
    const { synthetic, random_weights } = session.model.bundle.origin;
    part("demonstration").hidden = !synthetic && !random_weights;
    const hasBoxes = findsBoxes(session.spec) || Boolean(session.model.bundle.finder);
    part("together-row").hidden = hasBoxes;
    together.checked &&= !hasBoxes;

    together.onchange = () => this.#showStart();
    part("next-plant").onclick = () => this.#showStart();
    part("live").onclick = () => this.#live.start();
    part("stop").onclick = () => this.#live.stop();
    part("keep").onclick = async () => {
      const { file, site } = await this.#live.takeFrame();
      if (file) this.#diagnose([file], true, site);
    };
    for (const [button, id] of [
      ["take", "camera-file"],
      ["pick", "gallery-files"],
    ]) {
      const input = find(id, HTMLInputElement);
      part(button).onclick = () => {
        if (button === "take") noteCamera(input);
        input.click();
      };
      input.onchange = () => {
        const files = [...(input.files ?? [])];
        input.value = ""; // so that the same photo can be chosen again
        if (files.length) this.#diagnose(files, button === "take");
      };
    }
    this.#showStart();
  }

  /** Whether changing the model now would spoil something. */
  get isInUse() {
    return this.#live.isOn || (together.checked && this.#leaves.length > 0);
  }

  /** Other screens may have changed the crop, or corrected or deleted a photo. */
  async enter() {
    offerCrops(crop, this.#session, () => this.#live.isOn || whileBusy(() => this.enter()));
    if (crop.disabled) return; // photos are being diagnosed
    if (this.#crop !== this.#session.crop) this.#showStart();
    else await this.#showAnswer();
  }

  leave() {
    this.#live.stop();
  }

  #showStart() {
    this.#crop = this.#session.crop;
    this.#leaves = [];
    this.#unread.clear();
    this.#showHints();
  }

  #showHints() {
    const aim = this.#session.model.bundle.finder ? "aim_leaves" : "aim";
    const shown = card(text(aim), text(together.checked ? "aim_plant" : `${aim}_detail`));
    if (!this.#session.crop) shown.append(make("p", {}, text("aim_crop")));
    const place = [setting("farm"), setting("plot")].filter(Boolean).join(" · ");
    if (place) shown.append(aside(text("place", { place })));
    this.#show(shown);
  }

  /** @param {HTMLElement} answer @param {Element[]} picture @param {Leaf[]} listed */
  #show(answer, picture = [], listed = []) {
    part("answer").replaceChildren(answer);
    part("stage").replaceChildren(...picture);
    part("stage").hidden = !picture.length;
    part("batch").replaceChildren(
      ...listed.map(({ entry, thumbnail }) => entryRow(entry, thumbnail)),
    );
    part("next-plant").hidden = !together.checked || !(this.#leaves.length || this.#unread.size);
    scrollTo(0, 0);
  }

  /** @param {File[]} files @param {boolean} isFromCamera @param {Site} [site] of the live view */
  async #diagnose(files, isFromCamera, site) {
    const controls = [crop, together, ...part("photo-controls").querySelectorAll("button")];
    for (const control of controls) control.disabled = true;
    dismiss("photo", "saving", "position", "camera", "unfinished");
    if (!together.checked || this.#crop !== this.#session.crop) this.#showStart();
    await whileBusy(async () => {
      try {
        await this.#addLeaves(files, isFromCamera, site).finally(() => noteWaiting(0));
        const slow = setTimeout(() => this.#show(card(text("checking_site"))), SLOW_MS);
        const judged = await this.#session.sites.checkHistory().finally(() => clearTimeout(slow));
        await this.#showAnswer(judged);
      } catch (error) {
        this.#showStart();
        throw error;
      }
    });
    for (const control of controls) control.disabled = false;
    sendSoon();
  }

  /** @param {File[]} files @param {boolean} isFromCamera @param {Site} [site] */
  async #addLeaves(files, isFromCamera, site) {
    const onUnsaved = (/** @type {unknown} */ error) =>
      report("saving", error, text("problem_not_saved"));
    const unread = [];
    const origin = { picked: Date.now(), liveSite: site };
    for (const [index, file] of files.entries()) {
      noteWaiting(files.length - index);
      this.#show(card(text("working", { number: index + 1, count: files.length })));
      try {
        const found = await this.#session.diagnose(file, isFromCamera, onUnsaved, origin);
        const { entry, thumbnail, snapshot, needsPosition } = found;
        this.#leaves = [
          ...this.#leaves.filter((leaf) => leaf.entry.id !== entry.id),
          { entry, thumbnail },
        ];
        this.#snapshot = snapshot;
        if (needsPosition) this.#session.addPosition(entry).catch((e) => report("position", e));
      } catch (error) {
        if (!Problem.from(error, "cannot_run").code.includes("photo")) throw error;
        unread.push(file.name);
        const names = unread.length > 3 ? [...unread.slice(0, 3), `+${unread.length - 3}`] : unread;
        report("photo", error, text("problem_file", { file: names.join(", ") }));
      }
    }
    if (together.checked) for (const name of unread) this.#unread.add(name);
  }

  /** Shows the leaves as they now stand in the history. @param {Entry[]} [judged] just now */
  async #showAnswer(judged = []) {
    const history = await allEntries();
    const entries = new Map([...history, ...judged].map((entry) => [entry.id, entry]));
    const lastId = this.#leaves.at(-1)?.entry.id;
    this.#leaves = this.#leaves.flatMap(({ entry: { id }, thumbnail }) => {
      const entry = entries.get(id);
      return entry ? [{ entry, thumbnail }] : [];
    });
    const leaves = this.#leaves;
    const entry = leaves.at(-1)?.entry;
    if (!entry) return this.#showHints();
    if (entry.id !== lastId) this.#snapshot = null;

    const answers = leaves.map((leaf) => atSite(leaf.entry.prediction, leaf.entry.site));
    const isCorrected = leaves.some((leaf) => leaf.entry.correction);
    const isUntaught = answers.some(needsTeaching);
    const lesson = isUntaught ? [this.#lesson(history)] : [];
    // A plant's answer no longer stands once the user has corrected one of its leaves.
    const isPlant = together.checked && !isCorrected;
    if (!isPlant && (together.checked || leaves.length > 1 || !this.#snapshot)) {
      const shown = card(text("batch", { count: leaves.length }), text("batch_detail"));
      shown.append(...lesson);
      return this.#show(shown, [], leaves);
    }
    const { spec, sites } = this.#session;
    const answer = isPlant ? this.#combined(answers) : answers[0];
    const shown = isPlant ? this.#plantCard(answer) : entryCard(entry, spec);
    if (answer.status === "ok" && !isCorrected && sites.canCheck && entry.site === "unchecked") {
      shown.append(aside(text("site_unchecked", { count: sites.settings.min_photos })));
    }
    if (answer.reason === "site_unchecked" && !sites.canCheck) {
      shown.append(aside(text("no_site_check")));
    }
    shown.append(...lesson);
    if (isPlant || !this.#snapshot) return this.#show(shown, [], leaves);
    if (answer.status !== "retake") {
      const words = text(isUntaught ? "label_photo" : "correct");
      shown.append(make("a", { className: "button", href: `#entry/${entry.id}` }, words));
    }
    this.#show(shown, [imageOf(this.#snapshot, text("picture")), overlay(entry.size, answer)]);
  }

  /** @param {Prediction[]} answers of one plant's leaves */
  #combined(answers) {
    const { spec, crop } = this.#session;
    const newCrop = answers.find((answer) => answer.reason === "new_crop");
    return newCrop ?? new ClassDecoder(spec).combine(answers, crop, this.#unread.size > 0);
  }

  /** @param {Prediction} answer */
  #plantCard(answer) {
    const shown = answerCard(answer, this.#session.spec);
    shown.append(aside(text("from_leaves", { count: this.#leaves.length })));
    const poor = this.#leaves.filter((leaf) => leaf.entry.prediction.status === "retake");
    const names = [...poor.map((leaf) => leaf.entry.source), ...this.#unread].join(", ");
    if (names) shown.append(aside(text("left_out", { names })));
    return shown;
  }

  /** What to do where the model must first be taught. @param {Entry[]} history */
  #lesson(history) {
    const { canLearn, crop, runId } = this.#session;
    if (!canLearn) return make("p", {}, text("ask_for_model"));
    const { left } = countdown(history, crop ?? "", runId);
    const words = text(left ? "teach_more" : "teach_enough", { count: left });
    return make("a", { className: "button lesson", href: left ? "#teach" : "#history" }, words);
  }
}
