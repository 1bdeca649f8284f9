// Whether a batch of photos comes from a place that the model has learned.
// Python's is calibration/site.py, which explains the method and its constants.

import { parseDocument } from "./bundle.js";
import { deviation, dot, mean, range, roundHalfEven, rowReader, unit } from "./numbers.js";

export const MIN_PHOTOS = 20;
export const RECENT_PHOTOS = 60; // that a camera's check looks back over
const MAX_PHOTOS = 200;
const [SHRINKAGE, NEIGHBOURS, RIDGE] = [0.1, 30, 0.3];
const [SAME_VIEW_COSINE, SAME_VIEW_DISTANCE, MIN_VIEWS] = [0.75, 1.1, 10];
const ADAPTED_ALLOWANCE = 3.2;

/**
 * A photo's whitened features. Once `explained`, it has what the nearest known photos leave over.
 * @typedef {{row: Float32Array, norm: number, explained?: {residual: Float32Array, label: number}}}
 *   View
 */

/** The photos that the check looks at. @template T @param {T[]} photos */
export function spreadThrough(photos) {
  const count = Math.min(photos.length, MAX_PHOTOS);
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
  #known;
  #length;

  /**
   * Fitting takes seconds, so its numbers can be kept from `fitted` and given again.
   * @param {Bytes} file features.bin @param {Float32Array<ArrayBuffer>} [fitted]
   */
  constructor(file, fitted) {
    const end = file.indexOf(0);
    /**
     * @type {{site_limit: number | null, photos: string[]} & Record<"labels" | "views" | "low" |
     *   "step", number[]>}
     */
    const header = parseDocument(new TextDecoder().decode(file.subarray(0, end)), "features");
    const width = header.low.length;
    const whole = range(header.labels.length).filter((row) => header.views[row] === 0);
    this.#limit = header.site_limit;
    this.#labels = whole.map((row) => header.labels[row]);
    this.#isAdapted = whole.map((row) => header.photos[row] !== "");

    const size = (2 + width + whole.length) * width + 1;
    this.fitted = fitted?.length === size ? fitted : new Float32Array(size);
    const rows = rowReader(this.fitted);
    [this.#centre, this.#scale] = rows(2, width);
    this.#lower = rows(width, width); // the Cholesky factor of the covariance within classes
    this.#known = rows(whole.length, width);
    [this.#length] = rows(1, 1);
    if (this.fitted === fitted) return;
    whole.forEach((row, i) => {
      const levels = file.subarray(end + 1 + row * width);
      for (let j = 0; j < width; j++)
        this.#known[i][j] = levels[j] * header.step[j] + header.low[j];
    });
    this.#fit();
  }

  /** @param {Float32Array} features @returns {View} */
  view(features) {
    const row = this.#whiten(features).map((value) => value / this.#length[0]);
    return { row, norm: Math.sqrt(dot(row, row)) };
  }

  /** @param {View[]} views @returns {Site} */
  verdict(views) {
    const agreement = this.agreement(views);
    if (agreement === null || this.#limit === null) return "unchecked";
    return agreement > this.#limit ? "new" : "known";
  }

  /** How far the residuals of the most alike photos agree. @param {View[]} views */
  agreement(views) {
    const distinct = views.filter((view, i) => !views.slice(0, i).some((v) => isSameView(v, view)));
    if (distinct.length < MIN_VIEWS) return null;
    const photos = distinct.map((view) => {
      view.explained ??= this.#explain(unit(view.row));
      return view.explained;
    });
    const products = photos.map((a) => photos.map((b) => dot(a.residual, b.residual)));
    // A few photos of one class may just be one odd plant, so a few must span classes.
    const acrossClasses = products.map((row, i) =>
      row.map((product, j) => (photos[i].label === photos[j].label ? 0 : product)),
    );
    return Math.max(strongest(products, 9, 0.3), strongest(acrossClasses, 5, 0.15));
  }

  /** Turns the known photos' features into whitened unit rows, in place. */
  #fit() {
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
    factorGram(columns, SHRINKAGE, this.#lower);

    const norms = new Float64Array(known.length);
    known.forEach((row, i) => {
      const whitened = this.#whiten(row);
      norms[i] = Math.sqrt(dot(whitened, whitened));
      row.set(unit(whitened));
    });
    norms.sort();
    this.#length[0] = (norms[(norms.length - 1) >> 1] + norms[norms.length >> 1]) / 2;
  }

  /** @param {Float32Array} features */
  #whiten(features) {
    const standard = features.map((value, j) => (value - this.#centre[j]) * this.#scale[j]);
    return solveLower(this.#lower, standard);
  }

  /** By ridge regression on the nearest known photos. @param {Float32Array} row */
  #explain(row) {
    const similarity = this.#known.map((known) => dot(known, row));
    const nearest = range(similarity.length)
      .sort((a, b) => similarity[b] - similarity[a])
      .slice(0, NEIGHBOURS);
    const basis = nearest.map((i) => this.#known[i]);
    const lower = basis.map(() => new Float32Array(basis.length));
    factorGram(basis, RIDGE, lower);
    const weights = solveLower(
      lower,
      Float32Array.from(nearest, (i) => similarity[i]),
    );
    for (let i = basis.length - 1; i >= 0; i--) {
      weights[i] /= lower[i][i];
      for (let k = 0; k < i; k++) weights[k] -= lower[i][k] * weights[i];
      for (let j = 0; j < row.length; j++) row[j] -= weights[i] * basis[i][j];
    }
    const allowance = this.#isAdapted[nearest[0]] ? Math.sqrt(ADAPTED_ALLOWANCE) : 1;
    return { residual: row.map((value) => value / allowance), label: this.#labels[nearest[0]] };
  }
}

/** The site check on a camera's frames, of which it keeps the most recent distinct ones. */
export class SiteWatch {
  #check;
  /** @type {View[]} */
  #views = [];
  #count = 0;
  /** @type {Site} */
  #site = "unchecked";

  /** @param {SiteCheck} check */
  constructor(check) {
    this.#check = check;
  }

  /** @param {Float32Array} features */
  update(features) {
    const view = this.#check.view(features);
    if (!this.#views.some((each) => isSameView(each, view))) {
      this.#views = [...this.#views, view].slice(-RECENT_PHOTOS);
      this.#count++;
      if (this.#count >= MIN_PHOTOS && this.#count % 5 === 0) {
        this.#site = this.#check.verdict(this.#views);
      }
    }
    return this.#site;
  }
}

/** @param {View} a @param {View} b */
function isSameView(a, b) {
  const product = dot(a.row, b.row);
  const distance = a.norm ** 2 + b.norm ** 2 - 2 * product;
  return product > SAME_VIEW_COSINE * a.norm * b.norm && distance < SAME_VIEW_DISTANCE;
}

/**
 * The level at which the best-supported photos each agree with that many others.
 * @param {number[][]} products @param {number} minimum of photos @param {number} share of them
 */
function strongest(products, minimum, share) {
  const count = Math.max(minimum, roundHalfEven(share * products.length));
  const largest = (/** @type {number[]} */ values) =>
    Float64Array.from(values).sort().slice(-count);
  return mean(largest(products.map((row) => largest(row)[0])));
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
