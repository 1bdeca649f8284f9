// The site check, applied to the history and to the live view.

import { cropOf } from "../core/bundle.js";
import { siteOf } from "../core/decision.js";
import { photosToCheck } from "../core/site-check.js";
import { stretchesOf } from "../core/stretches.js";
import { allEntries, changeEntries } from "../storage/history.js";
import { FEATURES_FILE } from "../storage/models.js";
import { Remote } from "../workers/calls.js";

/** @typedef {{id: string, prediction: Prediction}} Photo */

export class Sites {
  #model;
  /** @type {Remote<typeof import("../workers/site.js").functions> | null} */
  #worker = null;
  /** @type {Promise<void> | null} */
  #opened = null;

  /** @param {import("../storage/models.js").Model} model */
  constructor(model) {
    this.#model = model;
    const { origin, adaptation } = model.bundle;
    this.network = adaptation?.network_run_id ?? origin.run_id;
    this.canCheck = FEATURES_FILE in model.files;
    this.settings = model.bundle.model.trust.site;
  }

  /** As `leafedge predict` judges a folder. @param {Photo[]} photos @returns {Promise<Verdicts>} */
  async verdicts(photos) {
    const usable = photosToCheck(photos, this.settings).flatMap(({ id, prediction }) => {
      const view = this.#viewOf(prediction);
      return view ? [{ id, ...view }] : [];
    });
    return usable.length ? (await this.#ready()).call("verdicts", usable) : {};
  }

  /**
   * Judges each stretch of the history whose photos have changed, and returns the current model's
   * entries, oldest first.
   */
  async checkHistory() {
    const entries = (await allEntries()).filter((entry) => entry.network === this.network);
    const isOwn = (/** @type {Entry} */ entry) => entry.model === this.#model.bundle.origin.run_id;
    for (const { own, judged } of stretchesOf(entries, this.settings)) {
      const judgedWith = [judged.length, judged[0].added, judged[judged.length - 1].added].join();
      const changed = own.filter((entry) => isOwn(entry) && entry.judgedWith !== judgedWith);
      const verdicts = changed.length ? await this.verdicts(judged) : {};
      for (const entry of changed) {
        const site = siteOf(verdicts, entry.prediction.label);
        entry.site = site === "unchecked" ? (entry.liveSite ?? site) : site;
      }
      for (const site of new Set(changed.map((entry) => entry.site))) {
        const ids = changed.filter((entry) => entry.site === site).map((entry) => entry.id);
        // If this cannot be stored, the next check finds the same again.
        await changeEntries(ids, { site, judgedWith }).catch(() => {});
      }
    }
    return entries.filter(isOwn);
  }

  /** What the photos since the last long pause say, for the live view to start from. */
  async recentVerdicts() {
    const since = Date.now() - 1000 * this.settings.pause_seconds;
    const recent = (await this.checkHistory()).filter((entry) => entry.added > since);
    return Object.fromEntries(recent.map((entry) => [cropOf(entry.prediction.label), entry.site]));
  }

  /** The live view's verdicts so far. @param {Prediction} frame its latest, before smoothing */
  async watch(frame) {
    const view = this.#viewOf(frame);
    return view && (await this.#ready()).call("watch", view);
  }

  close() {
    this.#worker?.close();
  }

  /** @param {Prediction} prediction */
  #viewOf({ status, reason, label, features }) {
    if (!this.canCheck || !features || status === "retake") return null;
    const crop = cropOf(label || this.#model.bundle.model.labels[0]);
    return { features, crop: reason === "unfamiliar" ? "" : crop };
  }

  async #ready() {
    const { files, bundle } = this.#model;
    this.#worker ??= new Remote("site.js");
    const [file, checksum] = [files[FEATURES_FILE], bundle.sha256[FEATURES_FILE]];
    this.#opened ??= this.#worker.call(
      "open",
      file,
      checksum,
      this.settings,
      Boolean(bundle.finder),
    );
    await this.#opened;
    return this.#worker;
  }
}
