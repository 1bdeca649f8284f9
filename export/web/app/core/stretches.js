// Cuts a history into stretches of photos that belong together, for the site check.

/**
 * A stretch ends at a long pause, or once it has photos enough, so that later photos never change
 * its verdict. Photos that were picked together stay together. A stretch that is too short by
 * itself is `judged` with the photos just before it, or else with those just after.
 * @template {{added: number, picked?: number}} T
 * @param {T[]} entries oldest first @param {SiteSettings} settings
 */
export function stretchesOf(entries, { min_photos, pause_seconds }) {
  const stretches = [];
  for (const visit of split(entries, (a, b) => b.added - a.added > 1000 * pause_seconds)) {
    /** @type {T[][]} */
    const parts = [];
    for (const pick of split(visit, (a, b) => !a.picked || a.picked !== b.picked)) {
      const last = parts.at(-1);
      if (last && Math.max(last.length, pick.length) < min_photos) last.push(...pick);
      else parts.push(pick);
    }
    for (const [index, own] of parts.entries()) {
      const before = index ? parts[index - 1].slice(-min_photos) : [];
      const after = index ? [] : (parts[1]?.slice(0, min_photos) ?? []);
      stretches.push({
        own,
        judged: own.length < min_photos ? [...before, ...own, ...after] : own,
      });
    }
  }
  return stretches;
}

/** @template T @param {T[]} items @param {(a: T, b: T) => boolean} isBreak */
function split(items, isBreak) {
  /** @type {T[][]} */
  const runs = [];
  for (const [index, item] of items.entries()) {
    if (!index || isBreak(items[index - 1], item)) runs.push([]);
    runs[runs.length - 1].push(item);
  }
  return runs;
}
