// Calling a worker's functions from the page.

import { Problem } from "../core/problem.js";

/** @template {Record<string, (...values: any[]) => any>} Functions */
export class Remote {
  #worker;
  /** @type {{resolve: (value: any) => void, reject: (problem: Problem) => void}[]} */
  #waiting = [];
  /** @type {Problem | null} */
  #failure = null;

  /** @param {string} file in this folder */
  constructor(file) {
    this.#worker = new Worker(new URL(file, import.meta.url), { type: "module" });
    this.#worker.onmessage = ({ data }) => {
      const call = this.#waiting.shift();
      if (data.code) call?.reject(new Problem(data.code, data.detail));
      else call?.resolve(data.value);
    };
    // Without a message, one of its scripts did not arrive.
    this.#worker.onerror = ({ message }) =>
      this.close(message ? Problem.from(message, "cannot_run") : new Problem("download", file));
  }

  /**
   * @template {keyof Functions} Name
   * @param {Name} name @param {Parameters<Functions[Name]>} values a camera's frame is given away
   * @returns {Promise<Awaited<ReturnType<Functions[Name]>>>}
   */
  call(name, ...values) {
    if (this.#failure) return Promise.reject(this.#failure);
    const frames = values.filter((value) => value?.close);
    this.#worker.postMessage({ name, values }, frames);
    return new Promise((resolve, reject) => this.#waiting.push({ resolve, reject }));
  }

  close(failure = new Problem("cannot_run", "the worker was closed")) {
    this.#worker.terminate();
    this.#failure = failure;
    for (const call of this.#waiting.splice(0)) call.reject(failure);
  }
}

/**
 * In a worker: answers one call at a time, in order.
 * @param {Record<string, Function>} functions
 */
export function answerCalls(functions) {
  let last = Promise.resolve();
  self.onmessage = ({ data }) => {
    last = last.then(async () => {
      try {
        self.postMessage({ value: await functions[data.name](...data.values) });
      } catch (error) {
        const { code, message: detail } = Problem.from(error, "cannot_run");
        self.postMessage({ code, detail });
      }
    });
  };
}
