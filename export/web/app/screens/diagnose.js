// The first screen: a photo, several of them, or the leaves of one plant.

import { cropsOf, findsBoxes } from "../core/bundle.js";
import { ClassDecoder } from "../core/classes.js";
import { atSite } from "../core/decision.js";
import { Problem } from "../core/problem.js";
import { saveSetting } from "../storage/settings.js";
import { answerCard, aside, card, entryRow, overlay } from "./answers.js";
import { dismiss, find, imageOf, make, part, report, whileBusy } from "./dom.js";
import { LiveView } from "./live.js";
import { text, wordFor } from "./words.js";

/** @typedef {import("../field/session.js").Session} Session */
/** @typedef {{entry: Entry, thumbnail: ArrayBuffer}} Leaf */

const crop = find("crop", HTMLSelectElement);
const together = find("together", HTMLInputElement);

export class DiagnoseScreen {
  #session;
  #live;
  /** The latest photos, or all of the current plant. @type {Leaf[]} */
  #leaves = [];
  /** The current plant's files that could not be read. @type {Set<string>} */
  #unread = new Set();

  /** @param {Session} session */
  constructor(session) {
    this.#session = session;
    this.#live = new LiveView(session, () => this.#showStart());
    const crops = cropsOf(session.spec).map((name) => new Option(wordFor(name), name));
    crops.sort((a, b) => a.text.localeCompare(b.text));
    crop.replaceChildren(new Option(text("any_crop"), ""), ...crops);
    crop.value = session.crop ?? (crops.length === 1 ? crops[0].value : "");
    part("crop-row").hidden = crops.length === 1;
    part("demonstration").hidden = !session.model.bundle.origin.synthetic;
    part("together-row").hidden = findsBoxes(session.spec);
    together.checked &&= !findsBoxes(session.spec);

    crop.onchange = () => {
      saveSetting("crop", crop.value);
      if (!this.#live.isOn) this.#showStart();
    };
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
      part(button).onclick = () => input.click();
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

  leave() {
    this.#live.stop();
  }

  #showStart() {
    this.#leaves = [];
    this.#unread.clear();
    this.#showHints();
  }

  #showHints() {
    const hints = [
      together.checked ? "aim_plant" : "aim_detail",
      ...(crop.value ? [] : ["aim_crop"]),
    ];
    this.#show(card(text("aim"), ...hints.map((hint) => text(hint))));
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
    dismiss("photo", "saving", "position", "camera");
    if (!together.checked) this.#leaves = [];
    await whileBusy(async () => {
      try {
        const snapshot = await this.#addLeaves(files, isFromCamera, site);
        if (!this.#leaves.length) return this.#showHints();
        if (this.#session.sites.canCheck) this.#show(card(text("checking_site")));
        const judged = await this.#session.sites.checkHistory();
        for (const { entry } of this.#leaves) {
          entry.site = judged.find((each) => each.id === entry.id)?.site ?? entry.site;
        }
        this.#showAnswer(snapshot);
      } catch (error) {
        this.#showStart();
        throw error;
      }
    });
    for (const control of controls) control.disabled = false;
  }

  /**
   * Returns the last snapshot.
   * @param {File[]} files @param {boolean} isFromCamera @param {Site} [site]
   */
  async #addLeaves(files, isFromCamera, site) {
    const onUnsaved = (/** @type {unknown} */ error) =>
      report("saving", error, text("problem_not_saved"));
    const unread = [];
    const origin = { picked: Date.now(), liveSite: site };
    let last = null;
    for (const [index, file] of files.entries()) {
      this.#show(card(text("working", { number: index + 1, count: files.length })));
      try {
        const found = await this.#session.diagnose(file, isFromCamera, onUnsaved, origin);
        const { entry, thumbnail, snapshot, needsPosition } = found;
        this.#leaves = [
          ...this.#leaves.filter((leaf) => leaf.entry.id !== entry.id),
          { entry, thumbnail },
        ];
        last = snapshot;
        if (needsPosition) this.#session.addPosition(entry).catch((e) => report("position", e));
      } catch (error) {
        if (!Problem.from(error, "cannot_run").code.includes("photo")) throw error;
        unread.push(file.name);
        const names = unread.length > 3 ? [...unread.slice(0, 3), `+${unread.length - 3}`] : unread;
        report("photo", error, text("problem_file", { file: names.join(", ") }));
      }
    }
    if (together.checked) for (const name of unread) this.#unread.add(name);
    return last;
  }

  /** @param {ArrayBuffer | null} snapshot of the last leaf */
  #showAnswer(snapshot) {
    const { spec, sites, crop: knownCrop } = this.#session;
    const leaves = this.#leaves;
    if (leaves.length > 1 && !together.checked) {
      return this.#show(
        card(text("batch", { count: leaves.length }), text("batch_detail")),
        [],
        leaves,
      );
    }
    const { entry } = leaves[leaves.length - 1];
    const answers = leaves.map((leaf) => atSite(leaf.entry.prediction, leaf.entry.site));
    const answer = together.checked
      ? new ClassDecoder(spec).combine(answers, knownCrop, this.#unread.size > 0)
      : answers[0];
    const shown = answerCard(answer, spec);
    if (together.checked) {
      shown.append(aside(text("from_leaves", { count: leaves.length })));
      const poor = leaves.filter((leaf) => leaf.entry.prediction.status === "retake");
      const names = [...poor.map((leaf) => leaf.entry.source), ...this.#unread].join(", ");
      if (names) shown.append(aside(text("left_out", { names })));
    }
    const awaitsSite = answer.status === "ok" || answer.reason === "not_adapted";
    if (awaitsSite && sites.canCheck && entry.site === "unchecked") {
      shown.append(aside(text("site_unchecked", { count: sites.settings.min_photos })));
    }
    if (together.checked || !snapshot) return this.#show(shown, [], leaves);
    if (answer.status !== "retake") {
      shown.append(make("a", { className: "button", href: `#entry/${entry.id}` }, text("correct")));
    }
    this.#show(shown, [imageOf(snapshot, text("picture")), overlay(entry.size, answer)]);
  }
}
