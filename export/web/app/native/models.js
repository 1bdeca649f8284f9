// Opening a bundle that the shell has unpacked.

import { Problem } from "../core/problem.js";
import { download, downloadText } from "../storage/files.js";
import { open } from "../storage/models.js";
import { callShell } from "./bridge.js";

/**
 * Verifies it and runs its self-test.
 * @param {string} folder in the shell's storage
 * @param {import("../storage/models.js").OnProgress} onProgress
 */
export async function openStored(folder, onProgress = () => {}) {
  const text = await downloadText(address(`${folder}/bundle.json`));
  const model = await open(text, onProgress, {
    format: "tflite",
    release: async (bundle) => {
      if (!bundle.variants.some((variant) => variant.format === "tflite")) {
        throw new Problem("not_for_android");
      }
      return { bundle: bundle.origin.name, runtime_sha256: "", sizes: {}, has_tests: false };
    },
    async obtain(names, checksums) {
      /** @type {Record<string, Bytes>} */
      const files = {};
      for (const name of names) files[name] = await verified(`${folder}/${name}`, checksums[name]);
      onProgress(1, 1);
      return { files, unsaved: null };
    },
  });
  return { ...model, engine: await callShell("engine") };
}

/**
 * A network's file is given only as its path and its length.
 * @param {string} path @param {string} sha256 @returns {Promise<any>}
 */
async function verified(path, sha256) {
  if (!sha256) throw new Problem("download", `${path} has no checksum`);
  if (!path.endsWith(".tflite")) return download(address(path), sha256);
  return { path, length: await callShell("verify", { path, sha256 }) };
}

/** Where the shell serves one of its files. @param {string} path */
export const address = (path) => `files/${path.split("/").map(encodeURIComponent).join("/")}`;
