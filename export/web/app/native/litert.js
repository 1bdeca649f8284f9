// Runs a network with the shell's LiteRT.

import { Problem } from "../core/problem.js";
import { callShell, fromBase64, toBase64 } from "./bridge.js";

/**
 * `stored` stands for the model's file, which stays in the shell: see models.js.
 * @param {ModelSpec} network @param {unknown} stored
 */
export async function startLiteRt(network, stored) {
  const { path } = Object(stored);
  const { input, version } = await callShell("start", { path });
  const { width, height } = network.preprocessing;
  if (String(input) !== String([1, height, width, 3])) {
    throw new Problem("cannot_run", `the input has the shape ${input}`);
  }
  const infer = async (/** @type {Uint8Array} */ rgb) => {
    const pixels = await toBase64(new Blob([/** @type {Bytes} */ (rgb)]));
    const outputs = Object.entries(await callShell("run", { path, pixels }));
    return Object.fromEntries(
      outputs.map(([name, text]) => [name, { data: new Float32Array(fromBase64(text).buffer) }]),
    );
  };
  return { infer, version: String(version) };
}
