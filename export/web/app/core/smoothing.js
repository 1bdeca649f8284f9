// Steady live answers: a frame's `ok` is shown once most recent frames agree with it.
// Python's is field/camera/smoothing.py.

import { bestFirst, iou } from "./boxes.js";
import { atSite, withBoxes, withReason } from "./decision.js";
import { argmax, mean } from "./numbers.js";

export class Smoother {
  #model;
  /** @type {Labels | Boxes | null} */
  #history = null;
  /** @type {number | null} */
  #clock = null;

  /** @param {ModelSpec} model */
  constructor(model) {
    this.#model = model;
  }

  /** The answer to show for a frame. @param {Prediction} raw @param {number} clock in seconds */
  update(raw, clock) {
    const { labels, postprocessing } = this.#model;
    const { smoothing } = postprocessing;
    const isUnrelated = clock - (this.#clock ?? clock) > smoothing.unrelated_after_seconds;
    if (!this.#history || isUnrelated) {
      this.#history = raw.boxes ? new Boxes(smoothing) : new Labels(smoothing, labels);
    }
    this.#clock = clock;
    const smoothed = this.#history.update(raw, clock);
    // With so slow a model there will never be other frames to agree with.
    return isUnrelated ? raw : smoothed;
  }
}

/**
 * Recent frames' votes. A winner needs more of them to take the lead than to keep it.
 * @template Voter
 */
class Poll {
  #settings;
  /** @type {{clock: number, vote: string | null, voter: Voter | null}[]} */
  #window = [];
  /** @type {string | null} */
  winner = null;

  /** @param {Smoothing} settings */
  constructor(settings) {
    this.#settings = settings;
  }

  /**
   * @param {number} clock @param {string | null} vote null is against every winner
   * @param {Voter | null} voter null only lets time pass
   */
  add(clock, vote, voter) {
    const [window, rules] = [this.#window, this.#settings];
    window.push({ clock, vote, voter });
    while (window.length > rules.window_frames && clock - window[0].clock > rules.window_seconds) {
      window.shift();
    }
    const votes = window.filter((each) => each.voter !== null).map((each) => each.vote);
    const count = (/** @type {string | null} */ name) =>
      name === null ? 0 : votes.filter((each) => each === name).length;
    const leader = votes[argmax(votes.map(count))] ?? null;
    if (count(leader) >= rules.votes_to_win && count(leader) / votes.length >= rules.share_to_win) {
      this.winner = leader;
    } else if (!votes.length || count(this.winner) / votes.length < rules.share_to_stay) {
      this.winner = null;
    }
  }

  voters() {
    return this.#window.flatMap(({ voter }) => (voter === null ? [] : [voter]));
  }

  backers() {
    return this.#window.flatMap(({ vote, voter }) =>
      voter && vote === this.winner ? [voter] : [],
    );
  }

  /** Why there is no winner. */
  doubt() {
    return this.voters().length < this.#settings.votes_to_win ? "too_few_frames" : "not_steady";
  }
}

class Labels {
  /** @type {Poll<Prediction>} */
  #poll;
  #labels;

  /** @param {Smoothing} settings @param {string[]} labels */
  constructor(settings, labels) {
    this.#poll = new Poll(settings);
    this.#labels = labels;
  }

  /** @param {Prediction} raw @param {number} clock @returns {Prediction} */
  update(raw, clock) {
    const poll = this.#poll;
    poll.add(clock, raw.status === "ok" ? raw.label : null, raw.status === "retake" ? null : raw);
    if (raw.status === "retake") return raw;
    if (raw.status === "ok" && raw.label === poll.winner) {
      return { ...raw, confidence: mean(poll.backers().map((each) => each.confidence)) };
    }
    const recent = poll.voters();
    const labels = [...new Set(recent.map((each) => each.label))].sort();
    const means = labels.map((label) =>
      mean(recent.map((each) => each.probabilities?.[this.#labels.indexOf(label)] ?? 0)),
    );
    const best = argmax(means);
    const guess = { ...raw, label: labels[best], confidence: means[best] };
    return withReason(guess, raw.reason ?? poll.doubt());
  }
}

/** One leaf or lesion, followed from frame to frame. */
class Track {
  /** @param {Box} box @param {Smoothing} settings */
  constructor(box, settings) {
    this.box = box;
    /** @type {Poll<boolean>} */
    this.seen = new Poll(settings);
    /** @type {Poll<Box>} */
    this.names = new Poll(settings);
  }

  /** @param {Box | undefined} box @param {number} clock */
  update(box, clock) {
    this.seen.add(clock, box ? "seen" : null, Boolean(box));
    if (!box) {
      this.box = withReason(this.box, "not_steady"); // it stays, so that boxes do not blink
      return;
    }
    const vote = box.reason ? null : box.label;
    this.names.add(clock, vote, box);
    const doubt = vote && vote === this.names.winner ? null : this.names.doubt();
    const score = mean(this.names.voters().map((each) => each.score));
    this.box = withReason({ ...box, score }, box.reason ?? doubt);
  }
}

class Boxes {
  #settings;
  /** @type {Track[]} */
  #tracks = [];
  /** @type {Poll<boolean>} */
  #isEmpty;

  /** @param {Smoothing} settings */
  constructor(settings) {
    this.#settings = settings;
    this.#isEmpty = new Poll(settings);
  }

  /** @param {Prediction} raw @param {number} clock @returns {Prediction} */
  update(raw, clock) {
    const [isOk, found] = [raw.status === "ok", raw.boxes ?? []];
    const matched = this.#match(raw.status === "retake" ? [] : found);
    for (const track of this.#tracks) track.update(matched.get(track), clock);
    this.#tracks = this.#tracks.filter((track) => track.seen.voters().includes(true));
    this.#isEmpty.add(
      clock,
      isOk && !matched.size ? "empty" : null,
      raw.status !== "retake" || null,
    );
    if (raw.leaves && matched.size) return steadyLeaves(raw, [...matched.keys()]);
    if (!isOk) return raw;
    const boxes = bestFirst(this.#tracks.filter((t) => t.seen.winner).map((track) => track.box));
    if (boxes.length || (!found.length && this.#isEmpty.winner)) {
      return withBoxes({ ...raw, seen: undefined }, boxes);
    }
    // Boxes that move too fast to be followed must not read as "nothing here".
    const doubt = this.#isEmpty.doubt();
    return withReason({ ...raw, boxes: found.map((box) => withReason(box, doubt)) }, doubt);
  }

  /** Each box continues the free track that it fits best, or starts one. @param {Box[]} boxes */
  #match(boxes) {
    const known = [...this.#tracks];
    /** @type {Map<Track, Box>} */
    const matched = new Map();
    for (const box of boxes) {
      const merits = known.map((track) => {
        const fit = matched.has(track) ? -1 : iou(box, track.box);
        return fit >= this.#settings.same_box_iou ? fit + Number(track.box.label === box.label) : 0;
      });
      const track = merits.some(Boolean) ? known[argmax(merits)] : new Track(box, this.#settings);
      if (!known.includes(track)) this.#tracks.push(track);
      matched.set(track, box);
    }
    return matched;
  }
}

/**
 * This frame's leaves, each `ok` only if its recent views agree.
 * @param {Prediction} raw @param {Track[]} tracks @returns {Prediction}
 */
function steadyLeaves(raw, tracks) {
  const boxes = tracks.map((track) => ({ ...track.box, seen: undefined }));
  const shown = atSite({ ...raw, boxes }, "unchecked");
  // While a sick leaf waits for more frames, the others must not make the picture healthy.
  const doubt = raw.reason ?? (shown.label === raw.label ? null : "not_steady");
  return withReason(shown, doubt);
}
