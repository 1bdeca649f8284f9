// A picture to the model's input, to the byte as Python makes it. A canvas would resize
// differently in each browser.

import { clip, roundHalfEven } from "./numbers.js";

const WEIGHT_BITS = 22; // of Pillow's fixed-point weights

/** RGB of the input's size. @param {Picture} picture @param {Preprocessing} shape */
export function modelInput(picture, shape) {
  return shape.antialias ? centreCrop(picture, shape) : plainBilinear(picture, shape);
}

/**
 * Whether a letterbox transposes the picture, so that it fits better.
 * @param {{width: number, height: number}} picture @param {Preprocessing} shape
 */
export const isTurned = (picture, shape) =>
  Boolean(shape.turns) && (picture.width - picture.height) * (shape.width - shape.height) < 0;

/**
 * The left, top, width and height of the part of the input that is not fill.
 * @param {{width: number, height: number}} picture @param {Preprocessing} shape
 */
export function placement(picture, shape) {
  if (shape.mode !== "letterbox") return [0, 0, shape.width, shape.height];
  const sides = [picture.width, picture.height];
  if (isTurned(picture, shape)) sides.reverse();
  const scale = Math.min(shape.width / sides[0], shape.height / sides[1]);
  const [width, height] = sides.map((side) => Math.max(1, roundHalfEven(side * scale)));
  return [(shape.width - width) >> 1, (shape.height - height) >> 1, width, height];
}

/**
 * The left, top, right and bottom of what the model sees, as fractions of the picture.
 * @param {{width: number, height: number}} picture @param {Preprocessing} shape
 */
export function seenPart(picture, shape) {
  if (!shape.antialias) return [0, 0, 1, 1];
  // stretch_crop gives the picture the input's shape, with `short_side` as its longer side.
  const isStretched = shape.mode === "stretch_crop";
  const { width: wide, height: high } = isStretched ? shape : picture;
  const side = isStretched ? Math.max(wide, high) : Math.min(wide, high);
  const [width, height] = [wide, high].map((each) => Math.floor((shape.short_side * each) / side));
  const whole = shape.rounding === "floor_size_floor_offset" ? Math.floor : roundHalfEven;
  const [left, top] = [whole((width - shape.width) / 2), whole((height - shape.height) / 2)];
  return [left / width, top / height, (left + shape.width) / width, (top + shape.height) / height];
}

/** @param {Picture} picture @param {Preprocessing} shape */
function centreCrop(picture, shape) {
  const { width, height } = shape;
  const filter = { isCubic: shape.filter === "bicubic", sharpening: picture.sharpening ?? 0 };
  const [left, top, right, bottom] = seenPart(picture, shape);
  const [x, y, wide, high] = picture.frame;
  const across = weights(x + left * wide, x + right * wide, width, picture.columns, filter);
  const down = weights(y + top * high, y + bottom * high, height, picture.rows, filter);
  const rgba = picture.read(across.start, down.start, across.span, down.span);
  const old = new Int32Array(rgba.buffer, rgba.byteOffset, across.span * down.span);
  // Each pass rounds, so their order shows. Pillow starts with a height that shrinks most.
  const heightFirst = picture.rows - height > Math.max(0, 2 * (picture.columns - width));
  const resized = heightFirst
    ? resample(resample(old, across.span, down, true), across.span, across, false)
    : resample(resample(old, across.span, across, false), width, down, true);
  const rgb = new Uint8Array(3 * resized.length);
  for (let i = 0; i < resized.length; i++) {
    rgb[3 * i] = resized[i];
    rgb[3 * i + 1] = resized[i] >> 8;
    rgb[3 * i + 2] = resized[i] >> 16;
  }
  return rgb;
}

/**
 * For each new pixel along one axis, the old ones that it is made of, and their weights.
 * @param {number} from @param {number} to @param {number} size of the new axis
 * @param {number} available old pixels @param {{isCubic: boolean, sharpening: number}} filter
 */
function weights(from, to, size, available, { isCubic, sharpening }) {
  const begin = Math.fround(from); // Pillow takes the box in single precision
  const scale = Math.fround(Math.fround(to) - begin) / size;
  const stretch = Math.max(scale, 1);
  const [kernel, radius] = isCubic ? [cubic, 2] : [triangle, 1];
  const at = (/** @type {number} */ distance) => kernel(Math.abs(distance * (1 / stretch)));
  const support = radius * stretch;
  const stride = 2 * Math.ceil(support) + 1;
  const [firsts, counts] = [new Int32Array(size), new Int32Array(size)];
  const [values, curve] = [new Int32Array(size * stride), new Float64Array(stride)];
  for (let i = 0; i < size; i++) {
    const centre = begin + (i + 0.5) * scale;
    firsts[i] = Math.max(0, Math.trunc(centre - support + 0.5));
    counts[i] = Math.min(available, Math.trunc(centre + support + 0.5)) - firsts[i];
    let total = 0;
    for (let k = 0; k < counts[i]; k++) {
      const x = k + firsts[i] - centre + 0.5;
      curve[k] = at(x) - (sharpening && sharpening * (at(x - 1) - 2 * at(x) + at(x + 1)));
      total += curve[k];
    }
    for (let k = 0; k < counts[i]; k++) {
      const weight = curve[k] / total;
      values[i * stride + k] = weight * (1 << WEIGHT_BITS) + (weight < 0 ? -0.5 : 0.5);
    }
  }
  const span = firsts[size - 1] + counts[size - 1] - firsts[0];
  return { start: firsts[0], span, firsts, counts, values, stride };
}

/** @param {number} x */
const triangle = (x) => Math.max(0, 1 - x);

/** @param {number} x */
function cubic(x) {
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

/**
 * One pass, along rows or down columns. A pixel is an integer with red in its lowest byte.
 * @param {Int32Array} old @param {number} columns of `old`
 * @param {ReturnType<typeof weights>} axis @param {boolean} isDown
 */
function resample(old, columns, { start, firsts, counts, values, stride }, isDown) {
  const width = isDown ? columns : firsts.length;
  const height = isDown ? firsts.length : old.length / columns;
  const step = isDown ? columns : 1;
  const resized = new Int32Array(width * height);
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      const i = isDown ? y : x;
      let at = (firsts[i] - start) * step + (isDown ? x : y * columns);
      let red = 1 << (WEIGHT_BITS - 1);
      let green = red;
      let blue = red;
      // `| 0` and imul keep the sums in integer registers.
      for (let k = i * stride, end = k + counts[i]; k < end; k++, at = (at + step) | 0) {
        const pixel = old[at];
        const weight = values[k];
        red = (red + Math.imul(pixel & 255, weight)) | 0;
        green = (green + Math.imul((pixel >> 8) & 255, weight)) | 0;
        blue = (blue + Math.imul((pixel >> 16) & 255, weight)) | 0;
      }
      resized[y * width + x] = level(red) | (level(green) << 8) | (level(blue) << 16);
    }
  }
  return resized;
}

/** @param {number} sum */
const level = (sum) => Math.min(255, Math.max(0, sum >> WEIGHT_BITS));

/**
 * Without antialiasing, as detectors are trained.
 * @param {Picture} picture @param {Preprocessing} shape
 */
function plainBilinear(picture, shape) {
  const { columns, rows, frame } = picture;
  const [left, top, width, height] = placement(picture, shape);
  const turned = isTurned(picture, shape);
  const across = neighbours(frame[0], frame[2], turned ? height : width, columns);
  const down = neighbours(frame[1], frame[3], turned ? width : height, rows);
  const [stepAcross, stepDown] = turned ? [3 * shape.width, 3] : [3, 3 * shape.width];
  const old = picture.read(0, 0, columns, rows);
  const rgb = new Uint8Array(3 * shape.width * shape.height).fill(shape.fill);
  for (let y = 0; y < down.length; y++) {
    const { first: above, second: below, share: lower } = down[y];
    let at = 3 * (top * shape.width + left) + y * stepDown;
    for (const { first, second, share } of across) {
      for (let colour = 0; colour < 3; colour++) {
        const high = 4 * above * columns + colour;
        const low = 4 * below * columns + colour;
        const before = blend(old[high + 4 * first], old[low + 4 * first], lower);
        const after = blend(old[high + 4 * second], old[low + 4 * second], lower);
        rgb[at + colour] = blend(before, after, share);
      }
      at += stepAcross;
    }
  }
  return rgb;
}

/**
 * For each new pixel, the two old ones around its centre, and the second's share in 256ths.
 * @param {number} start @param {number} length @param {number} count @param {number} available
 */
function neighbours(start, length, count, available) {
  return Array.from({ length: count }, (_, i) => {
    const centre = clip(start + ((i + 0.5) * length) / count - 0.5, 0, available - 1);
    const first = centre | 0;
    const share = roundHalfEven((centre - first) * 256) | 0;
    return { first, second: Math.min(first + 1, available - 1), share };
  });
}

/** @param {number} first @param {number} second @param {number} share */
const blend = (first, second, share) => (first * (256 - share) + second * share + 128) >> 8;
