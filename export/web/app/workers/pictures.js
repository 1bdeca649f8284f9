// A photo's file or a camera's frame to upright pixels. The canvas only copies them.

import { Problem } from "../core/problem.js";

const MAX_BYTES = 100e6;
const MAX_PIXELS = 110e6; // a browser decodes a photo whole, at four bytes per pixel
const STRIP_PIXELS = 2e6; // iOS refuses large canvases
const MIN_SNAPSHOT = 900; // so that a quarter of a 12-megapixel photo is enough
const reader = contextOf(new OffscreenCanvas(1, 1));

/**
 * The browser applies the EXIF orientation and the colour profile. A JPEG's `bitmap` may be smaller
 * than its `size`, but keeps `minSide` and enough for a snapshot.
 * @param {Blob} file
 */
export async function decode(file, minSide = Infinity) {
  if (file.size > MAX_BYTES) throw new Problem("photo_too_large");
  try {
    const bytes = new Uint8Array(await file.arrayBuffer());
    const isJpeg = bytes[0] === 0xff && bytes[1] === 0xd8;
    const sides = isJpeg ? sidesOfWholeJpeg(bytes) : sidesOfPng(bytes);
    if (sides[0] * sides[1] > MAX_PIXELS) throw new Problem("photo_too_large");
    const reduced = isJpeg && (await reducedJpeg(bytes, sides, minSide).catch(() => null));
    const bitmap = reduced || (await createImageBitmap(file));
    // The stored sides may have been turned.
    const [short, long] = sides.sort((a, b) => a - b);
    const [width, height] = bitmap.width > bitmap.height ? [long, short] : [short, long];
    const size = reduced ? { width, height } : { width: bitmap.width, height: bitmap.height };
    return { bitmap, size, isJpeg, bytes };
  } catch (error) {
    throw error instanceof Problem ? error : new Problem("not_a_photo");
  }
}

/**
 * Where a browser can decode at a half, a quarter or an eighth, that is several times faster.
 * @param {Bytes} data @param {number[]} sides as they are stored @param {number} minSide
 */
async function reducedJpeg(data, sides, minSide) {
  const by = [8, 4, 2].find(
    (each) => Math.min(...sides) >= each * minSide && Math.max(...sides) >= each * MIN_SNAPSHOT,
  );
  // Frames without `rotation` may lose the photo's orientation.
  if (!by || !("ImageDecoder" in self && "rotation" in VideoFrame.prototype)) return null;
  const [desiredWidth, desiredHeight] = sides.map((side) => Math.ceil(side / by));
  const decoder = new ImageDecoder({ data, type: "image/jpeg", desiredWidth, desiredHeight });
  try {
    const { image } = await decoder.decode();
    return await createImageBitmap(image).finally(() => image.close());
  } finally {
    decoder.close();
  }
}

/** @type {ImageData | undefined} */
let framePixels;

/**
 * Copying a frame out is several times faster than drawing it, where a browser can give RGB.
 * The pixels last until the next call.
 * @param {VideoFrame} frame upright, with square pixels
 */
export async function pixelsOfFrame(frame) {
  const { displayWidth: width, displayHeight: height } = frame;
  if (framePixels?.width !== width || framePixels.height !== height) {
    framePixels = new ImageData(width, height);
  }
  try {
    const planes = await frame.copyTo(framePixels.data, { format: "RGBX" }).catch(() => []);
    // A browser that ignores the format gives the camera's own planes, or BGR.
    const isRgb = planes.length === 1 && !frame.format?.startsWith("BGR");
    return isRgb ? framePixels : await createImageBitmap(frame);
  } finally {
    frame.close();
  }
}

/** Browsers show a JPEG that is cut short with the rest grey or black. @param {Bytes} bytes */
function sidesOfWholeJpeg(bytes) {
  const view = new DataView(bytes.buffer);
  let sides = [0, 0];
  let at = 2;
  // The segments before the first scan are skipped whole, since one may hold a thumbnail.
  while (at + 9 < bytes.length && !(bytes[at] === 0xff && bytes[at + 1] === 0xda)) {
    const isSegment = bytes[at] === 0xff && bytes[at + 1] >= 0xc0 && bytes[at + 1] < 0xff;
    if (isSegment && bytes[at + 1] <= 0xc2)
      sides = [view.getUint16(at + 7), view.getUint16(at + 5)];
    at += isSegment ? 2 + view.getUint16(at + 2) : 1;
  }
  let end = bytes.length;
  do end = bytes.lastIndexOf(0xff, end - 1);
  while (end > at && bytes[end + 1] !== 0xd9);
  if (end <= at) throw new Problem("photo_damaged");
  return sides;
}

/** They are 0 for any other format. @param {Bytes} bytes */
function sidesOfPng(bytes) {
  const view = new DataView(bytes.buffer);
  return view.getUint32(0) === 0x89504e47 ? [view.getUint32(16), view.getUint32(20)] : [0, 0];
}

/**
 * Python decodes a large JPEG at a half, a quarter or an eighth of its size, keeping `minSide`.
 * That averages squares of pixels, and so does this.
 * @param {ImageBitmap | ImageData} bitmap @param {number} minSide
 * @param {{width: number, height: number}} original its size @returns {Picture}
 */
export function pictureOf(bitmap, minSide = Infinity, original = bitmap) {
  const { width, height } = bitmap;
  const by = [8, 4, 2].find((factor) => Math.min(width, height) >= factor * minSide) ?? 1;
  return {
    width: original.width,
    height: original.height,
    columns: Math.ceil(width / by),
    rows: Math.ceil(height / by),
    frame: [0, 0, width / by, height / by],
    read(left, top, columns, rows) {
      const perStrip = Math.ceil(STRIP_PIXELS / (columns * by * by));
      if (by === 1 && rows <= perStrip) return copy(bitmap, left, top, columns, rows).data;
      const rgba = new Uint8ClampedArray(4 * columns * rows);
      for (let row = 0; row < rows; row += perStrip) {
        const count = Math.min(perStrip, rows - row);
        const strip = copy(bitmap, left * by, (top + row) * by, columns * by, count * by);
        average(strip, by, rgba.subarray(4 * row * columns));
      }
      return rgba;
    },
  };
}

/**
 * A camera's frame. Filtering all of it would take half as long as a small model does, so squares
 * of pixels are first averaged, as in Python. Detectors are trained without any averaging.
 * @param {ImageBitmap | ImageData} bitmap @param {Preprocessing} shape @returns {Picture}
 */
export function frameOf(bitmap, shape) {
  const isLarge = shape.antialias && Math.min(bitmap.width, bitmap.height) > 512;
  const picture = pictureOf(bitmap, isLarge ? 1.5 * shape.short_side : undefined);
  // Half the variance of such a square, which is what undoes its blur.
  return { ...picture, sharpening: (1 - (picture.frame[2] / picture.width) ** 2) / 24 };
}

/**
 * As much of the rectangle as lies in the picture, with white behind what is transparent.
 * @param {ImageBitmap | ImageData} bitmap @param {number} x @param {number} y @param {number} columns
 * @param {number} rows
 */
function copy(bitmap, x, y, columns, rows) {
  const [width, height] = [Math.min(columns, bitmap.width - x), Math.min(rows, bitmap.height - y)];
  if (bitmap instanceof ImageData) {
    const part = new ImageData(width, height);
    for (let row = 0; row < height; row++) {
      const start = 4 * ((y + row) * bitmap.width + x);
      part.data.set(bitmap.data.subarray(start, start + 4 * width), 4 * row * width);
    }
    return part;
  }
  const { canvas } = reader;
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  reader.fillStyle = "white";
  reader.fillRect(0, 0, width, height);
  reader.drawImage(bitmap, -x, -y);
  return reader.getImageData(0, 0, width, height);
}

/** @param {ImageData} strip @param {number} by @param {Uint8ClampedArray} averages which round */
function average({ data, width, height }, by, averages) {
  const pixels = new Int32Array(data.buffer);
  if (by === 2 && width % 2 === 0 && height % 2 === 0) return halve(pixels, width, averages);
  for (let top = 0, at = 0; top < height; top += by) {
    const bottom = Math.min(top + by, height);
    for (let left = 0; left < width; left += by, at += 4) {
      const right = Math.min(left + by, width);
      let redAndBlue = 0; // each stays within its 16 bits
      let green = 0;
      for (let y = top; y < bottom; y++) {
        for (let i = y * width + left; i < y * width + right; i++) {
          redAndBlue += pixels[i] & 0xff00ff;
          green += (pixels[i] >> 8) & 255;
        }
      }
      const count = (bottom - top) * (right - left);
      averages[at] = (redAndBlue & 0xffff) / count;
      averages[at + 1] = green / count;
      averages[at + 2] = (redAndBlue >> 16) / count;
    }
  }
}

/**
 * The usual case of a 720p frame, in a third of the time.
 * @param {Int32Array} pixels @param {number} width @param {Uint8ClampedArray} averages
 */
function halve(pixels, width, averages) {
  const halved = new Int32Array(averages.buffer, averages.byteOffset);
  for (let row = 0, at = 0; row < pixels.length; row += 2 * width) {
    for (let i = row; i < row + width; i += 2) {
      const a = pixels[i];
      const b = pixels[i + 1];
      const c = pixels[i + width];
      const d = pixels[i + width + 1];
      const redAndBlue = (a & 0xff00ff) + (b & 0xff00ff) + (c & 0xff00ff) + (d & 0xff00ff);
      const green = (a & 0xff00) + (b & 0xff00) + (c & 0xff00) + (d & 0xff00);
      halved[at++] = (((redAndBlue + 0x20002) >> 2) & 0xff00ff) | (((green + 0x200) >> 2) & 0xff00);
    }
  }
}

/**
 * A JPEG for the history, without the photo's tags.
 * @param {ImageBitmap | OffscreenCanvas} bitmap @param {number} side
 * @param {ImageSmoothingQuality} smoothing for less than half the size
 */
export async function smallCopy(bitmap, side, smoothing = "high") {
  const scale = Math.min(1, side / Math.max(bitmap.width, bitmap.height));
  const size = [bitmap.width, bitmap.height].map((each) => Math.max(1, Math.round(each * scale)));
  const context = contextOf(new OffscreenCanvas(size[0], size[1]));
  context.fillStyle = "white";
  context.fillRect(0, 0, size[0], size[1]);
  context.imageSmoothingQuality = scale < 0.5 ? smoothing : "low";
  context.drawImage(bitmap, 0, 0, size[0], size[1]);
  const jpeg = await context.canvas.convertToBlob({ type: "image/jpeg", quality: 0.9 });
  return { size, canvas: context.canvas, jpeg: await jpeg.arrayBuffer() };
}

/** @param {OffscreenCanvas} canvas */
function contextOf(canvas) {
  const context = canvas.getContext("2d", { willReadFrequently: true });
  if (!context) throw new Problem("memory");
  return context;
}
