// The site check, applied to the history and to the live view.

import { MIN_PHOTOS, RECENT_PHOTOS, spreadThrough } from "../core/site-check.js";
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
  }

  /** As `leafedge predict` judges a folder. @param {Photo[]} photos @returns {Promise<Site>} */
  async verdict(photos) {
    if (!this.canCheck || photos.length < MIN_PHOTOS) return "unchecked";
    const usable = spreadThrough(photos).flatMap(({ id, prediction: { status, features } }) =>
      features && status !== "retake" ? [{ id, features }] : [],
    );
    return (await this.#ready()).call("verdict", usable);
  }

  /**
   * Judges the whole history, and also its latest photos, so that a long history at a known farm
   * does not hide a new one. A photo that was once at a new site stays there.
   * Returns the site of each of the current model's entries.
   * @param {number} added how many photos have just been added
   */
  async checkHistory(added = 0) {
    const entries = (await allEntries()).filter((entry) => entry.network === this.network);
    const latest = entries.slice(-Math.max(RECENT_PHOTOS, added));
    const ofAll = await this.verdict(entries);
    const isLatestNew = latest.length < entries.length && (await this.verdict(latest)) === "new";
    const own = entries.filter((entry) => entry.model === this.#model.bundle.origin.run_id);
    /** @param {Entry} entry @returns {Site} */
    const siteOf = (entry) =>
      entry.site === "new" || (isLatestNew && latest.includes(entry)) ? "new" : ofAll;
    for (const site of new Set(own.map(siteOf))) {
      const changed = own.filter((entry) => siteOf(entry) === site && entry.site !== site);
      const ids = changed.map((entry) => entry.id);
      // If this cannot be stored, the next check finds the same again.
      if (ids.length) await changeEntries(ids, { site }).catch(() => {});
    }
    return new Map(own.map((entry) => [entry.id, siteOf(entry)]));
  }

  /** The live view's site so far. @param {Prediction} frame its latest answer, before smoothing */
  async watch({ status, features }) {
    if (!this.canCheck || !features || status === "retake") return null;
    return (await this.#ready()).call("watch", features);
  }

  close() {
    this.#worker?.close();
  }

  async #ready() {
    const { files, bundle } = this.#model;
    this.#worker ??= new Remote("site.js");
    this.#opened ??= this.#worker.call("open", files[FEATURES_FILE], bundle.sha256[FEATURES_FILE]);
    await this.#opened;
    return this.#worker;
  }
}
