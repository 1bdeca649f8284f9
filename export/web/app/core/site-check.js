// Whether a batch of photos comes from a place that the model has learned.
// Python's is trust/site.py, which explains the method, and trust/session.py.

import { parseDocument } from "./bundle.js";
import { deviation, dot, max, mean, range, roundHalfEven, rowReader, unit } from "./numbers.js";

const VIEWS_PER_CHECK = 5; // saves time
const LEAF_VIEW = 100; // among a sample's `views`: a photo's leaf, as the finder cuts it out

/**
 * A photo's whitened features, and its crop, which is empty for a rejected picture. Its `residual`
 * is what the nearest known photos leave over.
 * @typedef {{row: Float32Array, norm: number, crop: string, residual?: Float32Array}} View
 */

/**
 * Spread through a large batch, and none of one that is too small.
 * @template T @param {T[]} photos @param {SiteSettings} settings
 */
export function photosToCheck(photos, { min_photos, max_photos }) {
  const count = photos.length < min_photos ? 0 : Math.min(photos.length, max_photos);
  const step = (photos.length - 1) / Math.max(1, count - 1);
  return range(count).map((i) => photos[roundHalfEven(i * step)]);
}

export class SiteCheck {
  #limit;
  #labels;
  #isAdapted;
  #centre;
  #scale;
  #lower;
  #ignored;
  #known;
  #length;
  #spread;

  /**
   * Fitting takes seconds, so its numbers can be kept from `fitted` and given again.
   * @param {Bytes} file features.bin @param {SiteSettings} settings
   * @param {Float32Array<ArrayBuffer>} [fitted] @param {boolean} [ofLeaves] it is shown found leaves
   */
  constructor(file, settings, fitted, ofLeaves) {
    this.settings = settings;
    const end = file.indexOf(0);
    /**
     * @type {{site_limit: number | null, photos: string[], ignored?: string} &
     *   Record<"labels" | "views" | "low" | "step", number[]>}
     */
    const header = parseDocument(new TextDecoder().decode(file.subarray(0, end)), "features");
    const width = header.low.length;
    const kinds = ofLeaves ? [0, LEAF_VIEW] : [0];
    const whole = range(header.labels.length).filter((row) => kinds.includes(header.views[row]));
    this.#limit = header.site_limit;
    this.#labels = whole.map((row) => header.labels[row]);
    this.#isAdapted = whole.map((row) => header.photos[row] !== "");

    const ignored = Int8Array.from(atob(header.ignored ?? ""), (byte) => byte.charCodeAt(0));
    const size = (2 + width + whole.length) * width + ignored.length + 2;
    this.fitted = fitted?.length === size ? fitted : new Float32Array(size);
    const rows = rowReader(this.fitted);
    [this.#centre, this.#scale] = rows(2, width);
    this.#lower = rows(width, width); // the Cholesky factor of the covariance within classes
    this.#ignored = rows(ignored.length / width, width); // whitened, and at right angles
    this.#known = rows(whole.length, width);
    [this.#length, this.#spread] = rows(2, 1); // the spread is the variance within a class
    if (this.fitted === fitted) return;
    whole.forEach((row, i) => {
      const levels = file.subarray(end + 1 + row * width);
      for (let j = 0; j < width; j++)
        this.#known[i][j] = levels[j] * header.step[j] + header.low[j];
    });
    const directions = Float32Array.from(ignored, (level, i) => level * header.step[i % width]);
    this.#fit(rowReader(directions)(this.#ignored.length, width));
  }

  /** @param {Float32Array} features @param {string} crop @returns {View} */
  view(features, crop) {
    const row = this.#whiten(features).map((value) => value / this.#length[0]);
    return { row, norm: Math.sqrt(dot(row, row)), crop };
  }

  /** @param {View} a @param {View} b */
  isSameView(a, b) {
    const { same_view_cosine, same_view_distance } = this.settings;
    const product = dot(a.row, b.row);
    const distance = a.norm ** 2 + b.norm ** 2 - 2 * product;
    const isAligned = product > same_view_cosine * a.norm * b.norm;
    return isAligned && distance < same_view_distance * this.#spread[0];
  }

  /** @param {View[]} all */
  verdicts(all) {
    const [limit, { min_views }] = [this.#limit, this.settings];
    const views = all.filter((view, i) => !all.slice(0, i).some((v) => this.isSameView(v, view)));
    /** @type {Verdicts} */
    const verdicts = {};
    if (limit === null || views.length < min_views) return verdicts;
    const residuals = views.map((view) => {
      view.residual ??= this.#residual(unit(view.row));
      return view.residual;
    });
    const products = residuals.map((a) => residuals.map((b) => dot(a, b)));
    const someAgree = this.#agreement(products) > limit;
    for (const crop of new Set(views.map((view) => view.crop).filter(Boolean))) {
      const isOwn = (/** @type {unknown} */ _, /** @type {number} */ i) => views[i].crop === crop;
      const own = products.filter(isOwn);
      if (someAgree && this.#agreement(own) > limit) verdicts[crop] = "new";
      else if (own.length >= min_views) {
        const isNew = this.#agreement(own.map((row) => row.filter(isOwn))) > limit;
        verdicts[crop] = isNew ? "new" : "known";
      } else if (someAgree && max(this.#support(own)) > limit) verdicts[crop] = "new";
      else if (2 * own.length >= min_views) verdicts[crop] = "unchecked";
    }
    return verdicts;
  }

  /** @param {number[][]} rows */
  #agreement(rows) {
    return mean(this.#support(rows));
  }

  /** The levels at which the most alike rows each match enough columns. @param {number[][]} rows */
  #support(rows) {
    const { agreeing_base, agreeing_share } = this.settings;
    const count = Math.ceil(agreeing_base + agreeing_share * rows[0].length);
    const largest = (/** @type {number[]} */ values) =>
      Float64Array.from(values).sort().slice(-count);
    return largest(rows.map((row) => largest(row)[0]));
  }

  /**
   * Turns the known photos' features into whitened unit rows, in place.
   * @param {Float32Array[]} directions to ignore
   */
  #fit(directions) {
    const known = this.#known;
    const columns = range(this.#centre.length).map((j) => Float32Array.from(known, (r) => r[j]));
    const spreads = columns.map(deviation);
    const floor = 0.01 * mean(spreads) + 1e-6;
    this.#centre.set(columns.map(mean));
    this.#scale.set(spreads.map((spread) => 1 / (spread + floor)));

    const classes = [...new Set(this.#labels)];
    for (const label of classes) {
      const members = range(known.length).filter((i) => this.#labels[i] === label);
      const weight = 1 / Math.sqrt(members.length * classes.length);
      columns.forEach((column, j) => {
        const centre = mean(members.map((i) => column[i]));
        for (const i of members) column[i] = (column[i] - centre) * this.#scale[j] * weight;
      });
    }
    factorGram(columns, this.settings.shrinkage, this.#lower);
    directions.forEach((direction, i) => {
      this.#ignored[i].set(unit(this.#whiten(direction.map((each, j) => each + this.#centre[j]))));
    });

    const norms = new Float64Array(known.length);
    known.forEach((row, i) => {
      const whitened = this.#whiten(row);
      norms[i] = Math.sqrt(dot(whitened, whitened));
      row.set(unit(whitened));
    });
    norms.sort();
    this.#length[0] = (norms[(norms.length - 1) >> 1] + norms[norms.length >> 1]) / 2;
    for (const label of classes) {
      const rows = known.filter((_, i) => this.#labels[i] === label);
      const centre = rows[0].map((_, j) => mean(rows.map((row) => row[j])));
      this.#spread[0] += (rows.length * (1 - dot(centre, centre))) / known.length;
    }
  }

  /** @param {Float32Array} features */
  #whiten(features) {
    const standard = features.map((value, j) => (value - this.#centre[j]) * this.#scale[j]);
    const row = solveLower(this.#lower, standard);
    for (const direction of this.#ignored) {
      const part = dot(row, direction);
      for (let j = 0; j < row.length; j++) row[j] -= part * direction[j];
    }
    return row;
  }

  /** By ridge regression on the nearest known photos. @param {Float32Array} row */
  #residual(row) {
    const { neighbours, ridge, adapted_allowance } = this.settings;
    const similarity = this.#known.map((known) => dot(known, row));
    const nearest = range(similarity.length)
      .sort((a, b) => similarity[b] - similarity[a])
      .slice(0, neighbours);
    const basis = nearest.map((i) => this.#known[i]);
    const lower = basis.map(() => new Float32Array(basis.length));
    factorGram(basis, ridge, lower);
    const weights = solveLower(
      lower,
      Float32Array.from(nearest, (i) => similarity[i]),
    );
    for (let i = basis.length - 1; i >= 0; i--) {
      weights[i] /= lower[i][i];
      for (let k = 0; k < i; k++) weights[k] -= lower[i][k] * weights[i];
      for (let j = 0; j < row.length; j++) row[j] -= weights[i] * basis[i][j];
    }
    const allowance = this.#isAdapted[nearest[0]] ? Math.sqrt(adapted_allowance) : 1;
    return row.map((value) => value / allowance);
  }
}

/** The site check on a camera's frames, of which it keeps the most recent distinct ones. */
export class SiteWatch {
  #check;
  /** @type {View[]} */
  #views = [];
  #count = 0;
  #time = 0;
  /** @type {Verdicts} */
  #verdicts = {};

  /** @param {SiteCheck} check */
  constructor(check) {
    this.#check = check;
  }

  /** @param {View} view @param {number} seconds */
  update(view, seconds) {
    const { recent_views, min_photos, pause_seconds } = this.#check.settings;
    if (seconds - this.#time > pause_seconds)
      [this.#views, this.#count, this.#verdicts] = [[], 0, {}];
    this.#time = seconds;
    if (this.#views.some((each) => this.#check.isSameView(each, view))) return this.#verdicts;
    this.#views = [...this.#views, view].slice(-recent_views);
    this.#count++;
    if (this.#count >= min_photos && this.#count % VIEWS_PER_CHECK === 0) {
      for (const [crop, site] of Object.entries(this.#check.verdicts(this.#views))) {
        if (site !== "unchecked" || !this.#verdicts[crop]) this.#verdicts[crop] = site;
      }
    }
    return this.#verdicts;
  }
}

/**
 * Fills `lower` with the Cholesky factor of the rows' products, with `ridge` on the diagonal.
 * @param {Float32Array[]} rows @param {number} ridge @param {Float32Array[]} lower
 */
function factorGram(rows, ridge, lower) {
  for (let i = 0; i < rows.length; i++) {
    for (let j = 0; j <= i; j++) {
      const rest = dot(rows[i], rows[j]) - dot(lower[i], lower[j], j);
      lower[i][j] = i === j ? Math.sqrt(rest + ridge) : rest / lower[j][j];
    }
  }
}

/**
 * Overwrites `values` with the solution.
 * @param {Float32Array[]} lower @param {Float32Array} values
 */
function solveLower(lower, values) {
  for (let i = 0; i < values.length; i++) {
    values[i] = (values[i] - dot(lower[i], values, i)) / lower[i][i];
  }
  return values;
}
