/** A fault that the user is told of. Its text is `problem_CODE` in the language files. */
export class Problem extends Error {
  /** @param {string} code @param {string} detail in English, for an engineer */
  constructor(code, detail = "") {
    super(detail);
    this.code = code;
  }

  /** @param {unknown} error @param {string} code for an error that has none yet */
  static from(error, code) {
    if (error instanceof Problem) return error;
    const detail = error instanceof Error ? `${error.name}: ${error.message}` : String(error);
    if (detail.includes("QuotaExceededError")) return new Problem("storage_full");
    const isMemory = /out of memory|allocation failed|bad_alloc|failed to allocate/i.test(detail);
    return new Problem(isMemory ? "memory" : code, detail.slice(0, 200));
  }
}
