// Whether a photo is worth a diagnosis, judged on the model's input.

import { findsBoxes } from "./bundle.js";
import { placement } from "./resize.js";

/**
 * A detector's input is judged without its padding, on a sample of its pixels.
 * @param {Uint8Array} rgb @param {Picture} picture @param {ModelSpec} model @returns {Quality}
 */
export function measureQuality(rgb, picture, model) {
  const { preprocessing: shape, postprocessing: constants } = model;
  const placed = placement(picture, shape);
  const side = Math.min(placed[2], placed[3]);
  const isSampled = findsBoxes(model) && side > 2;
  const [left, top, width, height] = isSampled ? placed : [0, 0, shape.width, shape.height];
  const step = isSampled ? Math.max(1, Math.floor(side / constants.quality_sample_side)) : 1;
  const [columns, rows] = [Math.ceil(width / step), Math.ceil(height / step)];

  const luma = new Uint8Array(columns * rows);
  let total = 0;
  let squares = 0;
  for (let y = 0; y < rows; y++) {
    for (let x = 0; x < columns; x++) {
      const at = 3 * ((top + y * step) * shape.width + left + x * step);
      const level = (19595 * rgb[at] + 38470 * rgb[at + 1] + 7471 * rgb[at + 2] + 32768) >> 16;
      luma[y * columns + x] = level;
      total += level;
      squares += level * level;
    }
  }
  let edges = 0;
  for (let y = 1; y < rows - 1; y++) {
    for (let i = y * columns + 1; i < (y + 1) * columns - 1; i++) {
      const edge = luma[i - columns] + luma[i + columns] + luma[i - 1] + luma[i + 1] - 4 * luma[i];
      edges += edge * edge;
    }
  }
  const mean = total / luma.length;
  const contrast = Math.sqrt(Math.max(0, squares / luma.length - mean * mean));
  // Rounding to 8 bits has edges of its own, which would pass for detail in a blur.
  const detail = edges / ((columns - 2) * (rows - 2)) - constants.quality_rounding_noise;
  const sharpness = Math.sqrt(Math.max(0, detail)) / Math.max(contrast, 1);
  return { brightness: mean + 2 * contrast, contrast, sharpness };
}

/** A reason to retake the photo, or null. @param {Quality} quality @param {Quality} minimum */
export function qualityFault(quality, minimum) {
  if (quality.brightness < minimum.brightness) return "dark";
  if (quality.contrast < minimum.contrast) return "blank";
  return quality.sharpness < minimum.sharpness ? "blurred" : null;
}
