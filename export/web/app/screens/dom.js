// Small helpers for the page. Text is only ever set as text.

import { Problem } from "../core/problem.js";
import { isShell, saveInShell } from "../native/bridge.js";
import { text } from "./words.js";

/** @template {HTMLElement} T @param {string} id @param {new () => T} type */
export function find(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no ${type.name} called ${id}`);
  return found;
}

/** @param {string} id */
export const part = (id) => find(id, HTMLElement);

/**
 * @template {keyof HTMLElementTagNameMap} Tag @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties @param {(Node | string)[]} children
 */
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @param {ArrayBuffer} jpeg @param {string} alt */
export function imageOf(jpeg, alt) {
  const src = URL.createObjectURL(new Blob([jpeg], { type: "image/jpeg" }));
  return make("img", { src, alt, onload: () => URL.revokeObjectURL(src) });
}

/** Hands a file to the browser's downloads. @param {Blob} content @param {string} name */
export function saveFile(content, name) {
  if (isShell) return whileBusy(() => saveInShell(content, name), "saving");
  const href = URL.createObjectURL(content);
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 600_000); // a phone first asks where it should go
}

/**
 * Shows a message at the top, in place of the last one on that topic. Returns its paragraph.
 * @param {string} topic @param {string} message @param {string} detail for an engineer
 */
export function notify(topic, message, detail = "") {
  dismiss(topic);
  const onclick = () => dismiss(topic);
  const button = make("button", { ariaLabel: text("close"), onclick }, "×");
  const small = detail ? [make("small", { lang: "en", dir: "ltr" }, detail)] : [];
  const content = make("p", {}, message, ...small);
  part("notices").append(
    make("div", { id: `notice-${topic}`, className: "notice" }, content, button),
  );
  return content;
}

/** @param {string[]} topics */
export function dismiss(...topics) {
  for (const topic of topics) document.getElementById(`notice-${topic}`)?.remove();
}

/**
 * @param {string} topic @param {unknown} error @param {string} outcome what it means for the user
 */
export function report(topic, error, outcome = "") {
  const { code, message } = Problem.from(error, "cannot_run");
  notify(topic, `${outcome} ${text(`problem_${code}`)}`.trim(), message);
  scrollTo(0, 0);
}

let tasks = 0;

export const isBusy = () => tasks > 0;

/**
 * Marks the page as busy until the task ends, and reports its failure.
 * @param {() => Promise<unknown>} task
 */
export async function whileBusy(task, topic = "task") {
  dismiss(topic);
  document.body.ariaBusy = String(++tasks > 0);
  try {
    await task();
  } catch (error) {
    report(topic, error);
  } finally {
    document.body.ariaBusy = String(--tasks > 0);
  }
}

const DOUBLE_TAP_MS = 600;

/** A button's task, which a double tap starts once. @param {string} id @param {() => Promise<unknown>} task */
export function onTap(id, task) {
  const button = find(id, HTMLButtonElement);
  button.onclick = async () => {
    button.disabled = true;
    await Promise.all([whileBusy(task), new Promise((done) => setTimeout(done, DOUBLE_TAP_MS))]);
    button.disabled = false;
  };
}
