// A photo and a frame of a phone camera's size, which take far longer than a test photo does.

const [PHOTO, FRAME] = [
  [4000, 3000],
  [1280, 720],
];
const GRAIN = 256;

/** The same 12-megapixel JPEG on every phone, of about a camera's file size. @param {Blob} leaf */
export async function fullSizePhoto(leaf) {
  const canvas = await enlarged(leaf, PHOTO);
  return canvas.convertToBlob({ type: "image/jpeg", quality: 0.9 });
}

/** Returns a function that gives a new frame. @param {Blob} leaf */
export async function cameraFrames(leaf) {
  const canvas = await enlarged(leaf, FRAME);
  return () => createImageBitmap(canvas);
}

/** With a sensor's grain, which is what a JPEG's time goes on. @param {Blob} leaf @param {number[]} size */
async function enlarged(leaf, [width, height]) {
  const noise = new ImageData(GRAIN, GRAIN);
  for (let i = 0, seed = 1; i < noise.data.length; i += 4) {
    seed = (seed * 48271) % 2147483647;
    noise.data.fill(seed % 256, i, i + 3);
    noise.data[i + 3] = 16;
  }
  const canvas = new OffscreenCanvas(width, height);
  const context = canvas.getContext("2d");
  const grain = context?.createPattern(await createImageBitmap(noise), "repeat");
  if (!context || !grain) throw new Error("failed to allocate a canvas");
  context.drawImage(await createImageBitmap(leaf), 0, 0, width, height);
  context.fillStyle = grain;
  context.fillRect(0, 0, width, height);
  return canvas;
}
