// What numpy does for the Python code.

/** @typedef {number[] | Float32Array | Float64Array} Numbers */

/** @param {Numbers} values */
export function sum(values) {
  let total = 0;
  for (const value of values) total += value;
  return total;
}

/** @param {Numbers} values */
export const mean = (values) => sum(values) / values.length;

/** @param {Numbers} values */
export function deviation(values) {
  const centre = mean(values);
  return Math.sqrt(mean(Float64Array.from(values, (value) => (value - centre) ** 2)));
}

/** The index of the first of the largest values. @param {Numbers} values */
export function argmax(values) {
  let best = 0;
  for (let i = 1; i < values.length; i++) if (values[i] > values[best]) best = i;
  return best;
}

/** @param {Numbers} values */
export const max = (values) => values[argmax(values)];

/** @param {number[]} values */
export function logSumExp(values) {
  const peak = max(values);
  return peak + Math.log(sum(values.map((value) => Math.exp(value - peak))));
}

/** @param {number[]} values */
export function softmax(values) {
  const total = logSumExp(values);
  return values.map((value) => Math.exp(value - total));
}

/** Rounds halves to the even number, as Python does. @param {number} value */
export function roundHalfEven(value) {
  const rounded = Math.round(value);
  return rounded - value === 0.5 && rounded % 2 ? rounded - 1 : rounded;
}

/** @param {number} value @param {number} digits */
export const rounded = (value, digits) => Number(value.toFixed(digits));

/** @param {number} value @param {number} low @param {number} high */
export const clip = (value, low, high) => Math.min(high, Math.max(low, value));

/** @param {number} count */
export const range = (count) => Array.from({ length: count }, (_, index) => index);

/** @param {Float32Array} a @param {Float32Array} b @param {number} length of their starts */
export function dot(a, b, length = a.length) {
  // Two sums do not wait for each other, which the site check's billions of products feel.
  let even = 0;
  let odd = 0;
  let i = 0;
  for (; i + 3 < length; i += 4) {
    even += a[i] * b[i] + a[i + 2] * b[i + 2];
    odd += a[i + 1] * b[i + 1] + a[i + 3] * b[i + 3];
  }
  for (; i < length; i++) even += a[i] * b[i];
  return even + odd;
}

/** @param {Float32Array} row */
export function unit(row) {
  const length = Math.sqrt(dot(row, row)) + 1e-12;
  return row.map((value) => value / length);
}

/** Cuts rows from the start of `values`, one call after another. @param {Float32Array} values */
export function rowReader(values) {
  let end = 0;
  return (/** @type {number} */ count, /** @type {number} */ width) =>
    range(count).map(() => {
      end += width;
      return values.subarray(end - width, end);
    });
}
