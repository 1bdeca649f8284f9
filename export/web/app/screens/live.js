// The live view. It answers the newest frame whenever the model is free, and stores nothing.

import { findsBoxes } from "../core/bundle.js";
import { atSite, siteOf } from "../core/decision.js";
import { Problem } from "../core/problem.js";
import { seenPart } from "../core/resize.js";
import { Smoother } from "../core/smoothing.js";
import { answerCard, aside, card, needsTeaching, overlay } from "./answers.js";
import { dismiss, make, part, report } from "./dom.js";
import { text } from "./words.js";

const WANTED = { facingMode: "environment", width: { ideal: 1280 }, height: { ideal: 720 } };
const SITE_CHECK_EVERY_MS = 500;
const FROZEN_AFTER_MS = 5000;
/** @type {Record<string, string>} */
const CAMERA_PROBLEMS = {
  NotAllowedError: "camera_refused",
  SecurityError: "camera_refused",
  NotFoundError: "camera_missing",
};

export class LiveView {
  #session;
  #onStop;
  /** One for each start. @type {HTMLVideoElement | null} */
  #video = null;
  /** @type {Site} */
  #site = "unchecked";

  /** @param {import("../field/session.js").Session} session @param {() => void} onStop */
  constructor(session, onStop) {
    this.#session = session;
    this.#onStop = onStop;
  }

  get isOn() {
    return this.#video !== null;
  }

  async start() {
    dismiss("camera");
    this.#onStop();
    const video = make("video", { muted: true, playsInline: true, ariaLabel: text("picture") });
    this.#switchTo(video);
    part("stage").replaceChildren(video);
    part("stage").hidden = false;
    part("answer").replaceChildren(card(text("aim_live")));
    try {
      await openCamera(video, () => this.#video === video);
      if (this.#video === video) await this.#answerFrames(video);
    } catch (error) {
      if (this.#video !== video) return;
      this.stop();
      report("camera", error);
    }
  }

  stop() {
    if (!this.#video) return;
    closeCamera(this.#video);
    this.#switchTo(null);
    this.#onStop();
  }

  /** Stops, and gives the last frame as a photo. */
  async takeFrame() {
    const { videoWidth: width = 0, videoHeight: height = 0 } = this.#video ?? {};
    if (!this.#video || !width) return { file: null, site: this.#site };
    const canvas = new OffscreenCanvas(width, height);
    canvas.getContext("2d")?.drawImage(this.#video, 0, 0);
    this.stop();
    const jpeg = await canvas.convertToBlob({ type: "image/jpeg", quality: 0.95 });
    return { file: new File([jpeg], "live view"), site: this.#site };
  }

  /** @param {HTMLVideoElement | null} video */
  #switchTo(video) {
    this.#video = video;
    part("photo-controls").hidden = Boolean(video);
    part("live-controls").hidden = !video;
  }

  /** @param {HTMLVideoElement} video */
  async #answerFrames(video) {
    const { model, spec, sites } = this.#session;
    const ofHistory = await sites.recentVerdicts();
    /** @type {Verdicts} */
    let ofCamera = {};
    let [crop, smoother] = [this.#session.crop, new Smoother(spec)];
    let nextSiteCheck = 0;
    /** @type {unknown} */
    let siteFault = null;
    for await (const frame of framesOf(video)) {
      const seconds = performance.now() / 1000;
      if (crop !== this.#session.crop) [crop, smoother] = [this.#session.crop, new Smoother(spec)];
      const { prediction, size } = await model.worker.call("predictFrame", frame, { crop });
      if (this.#video !== video) return;
      if (siteFault) throw siteFault;
      if (performance.now() > nextSiteCheck) {
        nextSiteCheck = Infinity;
        sites.watch(prediction).then(
          (verdicts) => {
            ofCamera = verdicts ?? ofCamera;
            nextSiteCheck = performance.now() + SITE_CHECK_EVERY_MS;
          },
          (error) => {
            siteFault = error;
          },
        );
      }
      const [before, now] = [ofHistory, ofCamera].map((each) => siteOf(each, prediction.label));
      this.#site = now === "unchecked" ? before : now;
      const answer = smoother.update(atSite(prediction, this.#site), seconds);
      const seen = seenPart({ width: size[0], height: size[1] }, spec.preprocessing);
      video.nextSibling?.remove();
      video.after(
        overlay(size, answer, findsBoxes(spec) || model.bundle.finder ? undefined : seen),
      );
      // A screen reader speaks each change.
      const shown = answerCard(answer, spec, true);
      if (needsTeaching(answer)) {
        shown.append(aside(text(this.#session.canLearn ? "teach_from_live" : "ask_for_model")));
      }
      if (!shown.isEqualNode(part("answer").firstChild)) part("answer").replaceChildren(shown);
    }
  }
}

/**
 * @param {HTMLVideoElement} video @param {() => boolean} isStillWanted once the user has answered
 */
async function openCamera(video, isStillWanted) {
  if (!navigator.mediaDevices) throw new Problem("camera_insecure");
  try {
    video.srcObject = await navigator.mediaDevices.getUserMedia({ video: WANTED });
    if (isStillWanted()) await video.play();
    else closeCamera(video);
  } catch (error) {
    throw new Problem(CAMERA_PROBLEMS[error instanceof Error ? error.name : ""] ?? "camera");
  }
}

/** @param {HTMLVideoElement} video */
function closeCamera({ srcObject: stream }) {
  if (stream instanceof MediaStream) for (const track of stream.getTracks()) track.stop();
}

/**
 * Each is newer than the last, so that a frozen camera cannot vote for its picture again.
 * @param {HTMLVideoElement} video
 */
async function* framesOf(video) {
  const arrival = () => new Promise((resolve) => video.requestVideoFrameCallback(resolve));
  let next = arrival();
  while (true) {
    await new Promise((resolve, reject) => {
      const timer = setTimeout(() => reject(new Problem("camera")), FROZEN_AFTER_MS);
      next.then(resolve).then(() => clearTimeout(timer));
    });
    next = arrival();
    yield await currentFrame(video);
  }
}

/**
 * A VideoFrame is far cheaper than a bitmap, but only a bitmap is turned and scaled as it is shown.
 * @param {HTMLVideoElement} video
 */
export async function currentFrame(video) {
  if ("VideoFrame" in window && "rotation" in VideoFrame.prototype) {
    const frame = new VideoFrame(video);
    const { rotation, flip, visibleRect: stored, displayWidth, displayHeight } = Object(frame);
    const isAsShown = stored.width === displayWidth && stored.height === displayHeight;
    if (isAsShown && !rotation && !flip) return frame;
    frame.close();
  }
  return createImageBitmap(video);
}
