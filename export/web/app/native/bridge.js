// Calls to the Android app around this page, which is called the shell. Its half is Bridge.java.

import { Problem } from "../core/problem.js";

/** Android gives it to the page, but not to workers. @type {{post(call: string): void}} */
const shell = Object(globalThis).leafedgeShell;
export const isShell = Boolean(shell);

/** @typedef {{id: string, value?: unknown, code?: string, detail?: string}} Reply */
/** @type {Map<string, (reply: Reply) => void>} */
const waiting = new Map();
/** @type {((call: string) => void) | undefined} */
let post;

/** @param {string} name @param {object} values @returns {Promise<any>} */
export function callShell(name, values = {}) {
  return new Promise((resolve, reject) => {
    const id = crypto.randomUUID();
    waiting.set(id, ({ value, code, detail }) =>
      code ? reject(new Problem(code, detail)) : resolve(value),
    );
    post ??= connect();
    post(JSON.stringify({ id, name, values }));
  });
}

/** The page passes on its workers' calls, and the replies that are not its own. */
function connect() {
  const channel = new BroadcastChannel(import.meta.url);
  if (!isShell) {
    channel.onmessage = ({ data }) => settle(data);
    return (/** @type {string} */ call) => channel.postMessage(call);
  }
  channel.onmessage = ({ data }) => shell.post(data);
  Object(globalThis).leafedgeReply = (/** @type {Reply} */ reply) =>
    settle(reply) || channel.postMessage(reply);
  return (/** @type {string} */ call) => shell.post(call);
}

/** Whether the call was made here. @param {Reply} reply */
function settle(reply) {
  waiting.get(reply.id)?.(reply);
  return waiting.delete(reply.id);
}

/** The bridge carries only text. @param {Blob} content */
export async function toBase64(content) {
  const reader = new FileReader();
  await new Promise((onload, onerror) =>
    Object.assign(reader, { onload, onerror }).readAsDataURL(content),
  );
  return String(reader.result).replace(/^[^,]*,/, "");
}

/** @param {string} text */
export function fromBase64(text) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return bytes;
}

const PART_BYTES = 1 << 20; // so that a long history is never in memory as one text

/**
 * A WebView has no downloads, so Android asks the user for a place.
 * @param {Blob} content @param {string} name
 */
export async function saveInShell(content, name) {
  if (!(await callShell("chooseTarget", { name, type: content.type }))) return;
  for (let start = 0; start < content.size; start += PART_BYTES) {
    const end = start + PART_BYTES;
    const bytes = await toBase64(content.slice(start, end));
    await callShell("write", { bytes, isLast: end >= content.size });
  }
}
