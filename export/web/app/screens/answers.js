// How an answer looks. Only one that is `ok` has a disease in large type, boxes or advice.

import { cropOf, diseaseOf, isHealthy } from "../core/bundle.js";
import { atSite, leafSide, looksSick } from "../core/decision.js";
import { imageOf, make } from "./dom.js";
import {
  adviceFor,
  adviceLanguage,
  dateAndTime,
  nameOf,
  number,
  percent,
  text,
  wordFor,
} from "./words.js";

/** The reasons that only a new model can remove. */
const UNTAUGHT = ["new_site", "not_adapted", "unlike_site", "new_crop"];

/** @param {Prediction} answer */
export const needsTeaching = ({ status, reason, boxes = [] }) =>
  status === "unsure" &&
  [reason, ...boxes.map((box) => box.reason)].some((each) => UNTAUGHT.includes(each ?? ""));

const isSure = (/** @type {Box} */ box) => !box.reason;

/**
 * The labels that it names, diseases first, in an order that holds still from frame to frame.
 * @param {Prediction} answer
 */
function labelsOf({ status, label, boxes }) {
  if (status !== "ok") return [];
  const labels = boxes
    ? [...new Set(boxes.filter(isSure).map((box) => box.label))].sort()
    : [label];
  return labels.sort((a, b) => Number(isHealthy(a)) - Number(isHealthy(b)));
}

/** The class that gives it its colour. @param {Prediction} answer */
function toneOf(answer) {
  const [first] = labelsOf(answer);
  return first ? (isHealthy(first) ? "healthy" : "sick") : answer.status;
}

/** In a few words. @param {Prediction} answer */
export function headline(answer) {
  if (answer.worded) return answer.worded.headline;
  if (answer.status !== "ok") return text(answer.status);
  return labelsOf(answer).map(nameOf).join(" · ") || text("nothing_found");
}

/** @param {string} content */
export const aside = (content) => make("p", { className: "aside" }, content);

/** A heading with a few sentences. @param {string} heading @param {string[]} sentences */
export const card = (heading, ...sentences) =>
  make(
    "div",
    { className: "answer" },
    make("h2", {}, heading),
    ...sentences.map((s) => make("p", {}, s)),
  );

/** @param {Prediction} answer @param {ModelSpec | null} model that gave it, if it is at hand */
export function answerCard(answer, model, isLive = false) {
  if (answer.worded) return card(answer.worded.headline, ...answer.worded.lines);
  const { status, reason, label, boxes } = answer;
  const labels = labelsOf(answer);
  const shown = make("div", { className: `answer ${toneOf(answer)}` });
  shown.dataset.status = status;
  if (!labels.length) {
    shown.append(
      make("h2", {}, isLive && status === "retake" ? text("cannot_see") : headline(answer)),
    );
  }
  if (reason) shown.append(make("p", {}, text(`reason_${reason}`)));
  // At a new site or for a strange picture, the guess is little better than chance.
  if (
    status === "unsure" &&
    !boxes &&
    !isLive &&
    !["unfamiliar", "new_site", "new_crop"].includes(reason ?? "")
  ) {
    shown.append(aside(text("best_guess", { name: nameOf(label) })));
  }
  for (const [index, each] of labels.entries()) {
    const own = boxes?.filter((box) => box.label === each && isSure(box));
    const className = `named ${isHealthy(each) ? "healthy" : "sick"}`;
    shown.append(make("h2", { className }, make("bdi", {}, nameOf(each))));
    if (own) shown.append(aside(text("boxes", { number: index + 1, count: own.length })));
    const confidence = own?.[0].confidence ?? own?.[0].score ?? answer.confidence;
    if (!isLive) shown.append(aside(text("confidence", { percent: percent(confidence) })));
    const advice = adviceFor(each);
    if (advice)
      shown.append(make("p", { className: "advice", dir: "auto", lang: adviceLanguage() }, advice));
  }
  const doubtful = labels.length && boxes?.filter((box) => !isSure(box)).length;
  const doubt = answer.leaves ? "unsure_leaves" : "unsure_boxes";
  if (doubtful) shown.append(aside(text(doubt, { count: doubtful })));
  if (model && status === "ok" && (!boxes || answer.leaves) && isHealthy(label)) {
    const diseases = model.tree[cropOf(label)].filter((each) => each !== diseaseOf(label));
    shown.append(aside(text("looked_for", { names: diseases.map(wordFor).join(", ") })));
  }
  return shown;
}

/** What the user marked a photo as, or else the model's answer. @param {Entry} entry @param {ModelSpec | null} model */
export function entryCard({ prediction, site, correction }, model) {
  const answer = atSite(prediction, site);
  if (!correction) return answerCard(answer, model);
  return card(
    text("corrected", { name: nameOf(correction.label) }),
    text("model_answered", { answer: headline(answer) }),
  );
}

/**
 * What is drawn over a picture: its boxes, numbered as in the answer.
 * @param {number[]} size @param {Prediction} answer
 * @param {number[]} [seen] the part that the model sees, as fractions
 */
export function overlay([width, height], answer, seen) {
  const drawing = svg("svg", { viewBox: `0 0 ${width} ${height}`, "aria-hidden": "true" });
  const outline = (/** @type {number[]} */ [x, y, right, bottom], kind = "box") =>
    svg("rect", { x, y, width: right - x, height: bottom - y, class: kind });
  if (seen)
    drawing.append(
      outline(
        seen.map((share, i) => share * (i % 2 ? height : width)),
        "seen",
      ),
    );
  const labels = labelsOf(answer);
  // Leaves are outlined also when none is sure, so that the user sees what was looked at.
  const isDrawn = labels.length || (answer.leaves && answer.status !== "retake");
  for (const box of isDrawn ? (answer.boxes ?? []) : []) {
    const { label, xyxy, reason } = box;
    if (reason === "faint_leaf") continue;
    const isNamed = !reason && labels.includes(label);
    const size = Math.min(Math.max(width / 17, height / 12), 0.7 * leafSide(xyxy));
    const mark = svg("text", { x: xyxy[0] + size / 4, y: xyxy[1] + size, "font-size": size });
    mark.textContent = isNamed ? number(labels.indexOf(label) + 1) : "?";
    const tone = isHealthy(label) ? "healthy" : "sick";
    // In a canopy, a mark on each doubtful leaf would hide the picture.
    const isSuspect = answer.reason === "few_sick_leaves" && looksSick(box);
    if (answer.leaves && !isNamed && !isSuspect) drawing.append(outline(xyxy, "box faint"));
    else drawing.append(outline(xyxy, isNamed ? `box ${tone}` : "box"), mark);
  }
  return drawing;
}

/** A line of a list, which opens the entry. @param {Entry} entry @param {ArrayBuffer} thumbnail */
export function entryRow(entry, thumbnail) {
  const answer = atSite(entry.prediction, entry.site);
  const corrected = entry.correction && text("corrected", { name: nameOf(entry.correction.label) });
  const title = make(
    "strong",
    { className: corrected ? "" : toneOf(answer) },
    corrected ?? headline(answer),
  );
  const words = make("span", {}, title, make("small", {}, dateAndTime(entry.taken)));
  return make("li", {}, make("a", { href: `#entry/${entry.id}` }, imageOf(thumbnail, ""), words));
}

/** @param {string} tag @param {Record<string, string | number>} attributes */
function svg(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return element;
}
