// What the screens share: the model in use, and the step from a photo to an entry of the history.

import { cropsOf } from "../core/bundle.js";
import { sha256 } from "../storage/files.js";
import { addEntry, changeEntries } from "../storage/history.js";
import { setting } from "../storage/settings.js";
import { currentPosition, tagsOf } from "./places.js";
import { Sites } from "./sites.js";

const JUST_TAKEN_MS = 120_000;

export class Session {
  /** @param {import("../storage/models.js").Model} model */
  constructor(model) {
    this.model = model;
    this.spec = model.bundle.model;
    this.sites = new Sites(model);
  }

  /** The crop that the user chose, if this model knows it. */
  get crop() {
    return cropsOf(this.spec).includes(setting("crop")) ? setting("crop") : null;
  }

  /**
   * Diagnoses a photo and adds it to the history. The answer stands even if that fails.
   * @param {File} file @param {boolean} isFromCamera only then is it from where the phone is now
   * @param {(problem: unknown) => void} onUnsaved
   * @param {Pick<Entry, "picked" | "liveSite">} origin
   */
  async diagnose(file, isFromCamera, onUnsaved, origin) {
    const options = { crop: this.crop, withCopies: true };
    const { prediction, size, copies } = await this.model.worker.call("predict", file, options);
    const [snapshot, thumbnail] = copies;
    const bytes = await file.arrayBuffer();
    const tags = await tagsOf(bytes);
    const boxes = prediction.boxes?.map((box) => ({
      ...box,
      xyxy: box.xyxy.map((edge, i) => (edge * snapshot.size[i % 2]) / size[i % 2]),
    }));
    /** @type {Entry} */
    const entry = {
      id: await sha256(new Uint8Array(bytes)),
      added: Date.now(),
      taken: tags.time ?? (isFromCamera ? Date.now() : file.lastModified),
      source: file.name,
      prediction: { ...prediction, boxes },
      size: snapshot.size,
      model: this.model.bundle.origin.run_id,
      network: this.sites.network,
      site: origin.liveSite ?? "unchecked",
      ...origin,
      position: setting("position") ? tags.position : null,
      correction: null,
    };
    await addEntry(entry, snapshot.jpeg, thumbnail.jpeg).catch(onUnsaved);
    // Some browsers offer older photos in place of the camera.
    const isFromHere = isFromCamera && Math.abs(entry.added - entry.taken) < JUST_TAKEN_MS;
    const needsPosition = isFromHere && Boolean(setting("position")) && !entry.position;
    return { entry, snapshot: snapshot.jpeg, thumbnail: thumbnail.jpeg, needsPosition };
  }

  /** A fix can take seconds, so the answer does not wait for it. @param {Entry} entry */
  async addPosition(entry) {
    await changeEntries([entry.id], { position: await currentPosition() });
  }

  close() {
    this.model.worker.close();
    this.sites.close();
  }
}
