// What the screens share: the model in use, and the step from a photo to an entry of the history.

import { cropOf, findsBoxes } from "../core/bundle.js";
import { sha256 } from "../storage/files.js";
import { addEntry, changeEntries, entryOf, labelledAt } from "../storage/history.js";
import { setting } from "../storage/settings.js";
import { addedClasses } from "./classes.js";
import { currentPosition, tagsOf } from "./places.js";
import { Sites } from "./sites.js";

const JUST_TAKEN_MS = 120_000;
export const NAMES = /** @type {const} */ (["farm", "plot", "scout"]);

export class Session {
  #awaitedFixes = 0;

  /** @param {import("../storage/models.js").Model} model */
  constructor(model) {
    this.model = model;
    this.spec = model.bundle.model;
    this.sites = new Sites(model);
    this.runId = model.bundle.origin.run_id;
    this.canLearn = this.sites.canCheck && !findsBoxes(this.spec); // by `leafedge adapt`
  }

  /** The model's labels, and those that were added for it to learn. */
  get classes() {
    return [...new Set([...this.spec.labels, ...(this.canLearn ? addedClasses() : [])])];
  }

  get crops() {
    return [...new Set(this.classes.map(cropOf))];
  }

  /** The crop that the user chose, if it is still on offer, or else the only one. */
  get crop() {
    const { crops } = this;
    if (crops.includes(setting("crop"))) return setting("crop");
    return crops.length === 1 ? crops[0] : null;
  }

  /**
   * Diagnoses a photo and adds it to the history. The answer stands even if that fails.
   * @param {File} file @param {boolean} isFromCamera only then is it from where the phone is now
   * @param {(problem: unknown) => void} onUnsaved
   * @param {Pick<Entry, "picked" | "liveSite">} origin
   */
  async diagnose(file, isFromCamera, onUnsaved, origin) {
    const { crop } = this;
    const found = await this.model.worker.call("predict", file, { crop, withCopies: true });
    const { prediction, size, copies, content } = found;
    const [snapshot, thumbnail] = copies;
    const tags = await tagsOf(content.buffer);
    const boxes = prediction.boxes?.map((box) => ({
      ...box,
      xyxy: box.xyxy.map((edge, i) => (edge * snapshot.size[i % 2]) / size[i % 2]),
    }));
    /** @type {Entry} */
    const entry = {
      id: await sha256(content),
      added: Date.now(),
      taken: tags.time ?? (isFromCamera ? Date.now() : file.lastModified),
      source: file.name,
      prediction: { ...prediction, boxes },
      size: snapshot.size,
      model: this.runId,
      network: this.sites.network,
      site: origin.liveSite ?? "unchecked",
      ...origin,
      position: setting("position") ? tags.position : null,
      correction: null,
      crop,
      ...Object.fromEntries(NAMES.filter(setting).map((name) => [name, setting(name)])),
    };
    await addEntry(entry, snapshot.jpeg, thumbnail.jpeg).catch(onUnsaved);
    // Some browsers offer older photos in place of the camera.
    const isFromHere = isFromCamera && Math.abs(entry.added - entry.taken) < JUST_TAKEN_MS;
    const needsPosition = isFromHere && Boolean(setting("position")) && !entry.position;
    return { entry, snapshot: snapshot.jpeg, thumbnail: thumbnail.jpeg, needsPosition };
  }

  /** A fix can take seconds, so the answer does not wait for it. @param {Entry} entry */
  async addPosition(entry) {
    this.#awaitedFixes++;
    try {
      await changeEntries([entry.id], { position: await currentPosition() });
    } finally {
      this.#awaitedFixes--;
    }
  }

  get isLocating() {
    return this.#awaitedFixes > 0;
  }

  /** Returns the entry's change. @param {string} id @param {string | null} label */
  async label(id, label) {
    const entry = await entryOf(id);
    // The inbox keeps the latest label, and a phone's clock can be set back.
    const time = Math.max(Date.now(), entry ? labelledAt(entry) + 1 : 0);
    const correction = label ? { label, time, model: this.runId } : null;
    await changeEntries([id], { correction, labelled: time });
    return { correction, labelled: time };
  }

  close() {
    this.model.worker.close();
    this.sites.close();
  }
}
