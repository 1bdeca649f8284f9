// Downloads that are checked, and kept under their checksum.

import { Problem } from "../core/problem.js";

export const ROOT = new URL("../../", import.meta.url).href;
const STALLED_AFTER_MS = 30_000;

/** A cache of files. Over plain HTTP a browser has none, and each start downloads them again. */
class FileCache {
  #name;

  /** @param {string} kind */
  constructor(kind) {
    this.#name = `leafedge ${kind} ${ROOT}`;
  }

  /** @param {string} path @param {string} checksum */
  async get(path, checksum) {
    try {
      const response = await caches.match(keyOf(path, checksum), { cacheName: this.#name });
      return response && new Uint8Array(await response.arrayBuffer());
    } catch {
      return undefined;
    }
  }

  /** @param {string} path @param {string} checksum @param {Bytes} bytes */
  async put(path, checksum, bytes) {
    const cache = await caches.open(this.#name);
    await cache.put(keyOf(path, checksum), new Response(bytes));
  }

  /** @param {string[]} checksums */
  async keepOnly(checksums) {
    const cache = await caches.open(this.#name);
    for (const { url } of await cache.keys()) {
      if (!checksums.some((checksum) => url.endsWith(`=${checksum}`))) await cache.delete(url);
    }
  }
}

export const APP_FILES = new FileCache("app"); // which the service worker shares
export const MODEL_FILES = new FileCache("model");

/** @param {string} path @param {string} checksum */
const keyOf = (path, checksum) => `${ROOT}${path}?sha256=${checksum}`;

/**
 * @param {string} path from the bundle's folder @param {string} [checksum]
 * @param {(count: number) => void} [onBytes] is given the size of each part as it arrives
 */
export async function download(path, checksum, onBytes) {
  const stop = new AbortController();
  let timer = setTimeout(() => stop.abort(), STALLED_AFTER_MS);
  try {
    const response = await fetch(ROOT + path, { cache: "no-cache", signal: stop.signal });
    if (!response.ok || !response.body) throw new Error(`HTTP ${response.status}`);
    const counter = new TransformStream({
      transform(part, controller) {
        clearTimeout(timer);
        timer = setTimeout(() => stop.abort(), STALLED_AFTER_MS);
        onBytes?.(part.length);
        controller.enqueue(part);
      },
    });
    const bytes = new Uint8Array(
      await new Response(response.body.pipeThrough(counter)).arrayBuffer(),
    );
    if (checksum && (await sha256(bytes)) !== checksum) throw new Error("its checksum is wrong");
    return bytes;
  } catch (error) {
    throw Problem.from(`${path}: ${error instanceof Error ? error.message : error}`, "download");
  } finally {
    clearTimeout(timer);
  }
}

/** @param {string} path */
export const downloadText = async (path) => new TextDecoder().decode(await download(path));

/** @param {string} path */
export async function downloadJson(path) {
  const text = await downloadText(path);
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Problem("download", `${path}: ${error}`);
  }
}

/** In hexadecimal. @param {Bytes} bytes */
export async function sha256(bytes) {
  // Over plain HTTP a browser withholds its own.
  const digest = crypto.subtle
    ? new Uint8Array(await crypto.subtle.digest("SHA-256", bytes))
    : (await import("../vendor/hashes/sha2.js")).sha256(bytes);
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
