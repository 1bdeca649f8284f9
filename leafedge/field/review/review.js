/**
 * @typedef {{status: string, label: string, confidence: string}} Answer
 * @typedef {{label: string | null, skipped: boolean}} Choice
 * @typedef {Choice & {id: string, name: string, predicted: Answer?, logged: Answer?}} Photo
 *
 * @typedef {object} State
 * @property {string} run Changes whenever `leafedge review` is started.
 * @property {Photo | null} photo None is left when this is null.
 * @property {string | null} crop From --crop.
 * @property {{label: string, count: number}[]} classes
 * @property {number} waiting
 * @property {{seen: number, total: number}} model How far it has got through the photos.
 * @property {string} command
 */

const TIMEOUT_MS = 30_000;
const token = new URLSearchParams(location.search).get("token");

/** @type {State | undefined} */
let state;
/** The crop that the person chose. Without one, each photo's predicted crop is offered. */
let chosenCrop = sessionStorage.getItem("crop");
/** @type {(Choice & {id: string})[]} What each decision replaced. It outlasts a reload. */
const undoStack = JSON.parse(sessionStorage.getItem("undo") ?? "[]");
/** Whether the photo on show was opened from the gallery, to which a decision then returns. */
let cameFromGallery = false;

// Elements and words

/**
 * @template {HTMLElement} [T=HTMLElement]
 * @param {string} id
 * @param {new () => T} [type]
 */
function byId(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof (type ?? HTMLElement))) throw new Error(`#${id} is missing`);
  return /** @type {T} */ (element);
}

/**
 * Strings among the children stay text, whatever a class or a file is called.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {...(Node | string)} children
 */
function make(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

/** @param {string} name */
const plain = (name) => name.replaceAll("_", " ");
/** @param {string} label */
const cropOf = (label) => label.split("/")[0];
/** @param {string} label */
const diseaseName = (label) => plain(label.slice(label.indexOf("/") + 1));
/** @param {string} label */
const fullName = (label) => `${diseaseName(label)} (${plain(cropOf(label))})`;

/** @param {string} text */
function tell(text, isFault = false) {
  byId("message").textContent = text;
  byId("message").classList.toggle("fault", isFault);
}

// The server

/**
 * @param {string} path
 * @param {Record<string, string>} [query]
 */
function address(path, query = {}) {
  return `${path}?${new URLSearchParams(token ? { ...query, token } : query)}`;
}

/**
 * @param {string} url
 * @param {RequestInit} [options]
 */
async function request(url, options) {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(url, { ...options, signal }).catch(() => {
    throw new Error("leafedge is not answering. Check the connection, and try again.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/**
 * @param {string} id
 * @param {Choice} choice
 * @returns {Promise<Photo>}
 */
function save(id, { label, skipped }) {
  return request(address(`photos/${id}/label`), {
    method: "PUT",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ label, skipped }),
  }).catch((error) => {
    throw new Error(`Not saved. ${error.message}`);
  });
}

/**
 * One action at a time, so that a tap can never land on a photo that is not yet on the screen.
 * @param {() => Promise<void>} action
 */
async function act(action) {
  if (document.body.getAttribute("aria-busy") === "true") return;
  document.body.setAttribute("aria-busy", "true");
  try {
    await action();
  } catch (error) {
    tell(error instanceof Error ? error.message : String(error), true);
  } finally {
    sessionStorage.setItem("undo", JSON.stringify(undoStack));
    byId("undo", HTMLButtonElement).disabled = !undoStack.length;
    document.body.setAttribute("aria-busy", "false");
  }
}

/**
 * @param {HTMLElement} element
 * @param {() => Promise<void>} action
 */
function onTap(element, action) {
  // The second half of a double tap was not meant for the next photo.
  element.onclick = (event) => event.detail < 2 && act(action);
}

// Labelling

/** @param {"labelling" | "finished" | "gallery"} view */
function switchTo(view) {
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== view;
  byId("browse").textContent = view === "gallery" ? "Back" : "Browse";
  byId("add", HTMLButtonElement).disabled = view !== "labelling";
  byId("skip", HTMLButtonElement).disabled = view !== "labelling";
}

/** @param {State} next */
function showProgress(next) {
  const labelled = next.classes.reduce((sum, { count }) => sum + count, 0);
  byId("progress").textContent = `${labelled} labelled, ${next.waiting} left`;
}

/** @param {string} path Of the photo to show. */
async function open(path) {
  const next = /** @type {State} */ (await request(address(path)));
  if (next.run !== sessionStorage.getItem("run")) forgetEarlierRun(next.run);
  state = next;
  showProgress(next);
  if (!next.photo) return showFinished(next);
  const picture = byId("picture", HTMLImageElement);
  picture.src = byId("enlarge", HTMLAnchorElement).href = address(
    `photos/${next.photo.id}/picture`,
  );
  const isShown = await picture.decode().then(
    () => true,
    () => false,
  );
  if (!isShown) tell("This photo did not load. Reload the page, or skip it.", true);
  showChoices(next, next.photo);
  switchTo("labelling");
  byId("choices").scrollTop = 0;
}

/** @param {string} run */
function forgetEarlierRun(run) {
  sessionStorage.clear();
  sessionStorage.setItem("run", run);
  undoStack.length = 0;
  chosenCrop = null;
}

function openNext() {
  cameFromGallery = false;
  return open("next");
}

/** @param {State} shown */
function showFinished({ classes, command }) {
  const used = classes.filter(({ count }) => count);
  const items = used.map(({ label, count }) => make("li", `${fullName(label)}: ${count}`));
  byId("totals").replaceChildren(...items);
  byId("command").textContent = command;
  byId("next-step").hidden = !used.length;
  switchTo("finished");
}

/**
 * @param {State} shown
 * @param {Photo} photo
 */
function offeredCrop({ classes, crop }, photo) {
  const crops = classes.map(({ label }) => cropOf(label));
  const wanted = [photo.label, chosenCrop ?? crop, photo.predicted?.label, crops[0]];
  return wanted.map((each) => cropOf(each ?? "")).find((each) => crops.includes(each)) ?? "";
}

/**
 * @param {State} shown
 * @param {Photo} photo
 */
function showChoices(shown, photo, crop = offeredCrop(shown, photo)) {
  const { predicted } = photo;
  byId("accept").hidden = !predicted || cropOf(predicted.label) !== crop;
  if (predicted) {
    byId("accept").textContent = `Accept ${fullName(predicted.label)}, ${predicted.confidence}`;
    onTap(byId("accept"), () => decide({ label: predicted.label, skipped: false }));
  }
  const classes = shown.classes.filter(({ label }) => cropOf(label) === crop);
  const hint = make("p", "Add a class to begin.");
  const buttons = classes.map((each) => classButton(each, photo));
  byId("classes").replaceChildren(...(buttons.length ? buttons : [hint]));

  const crops = [...new Set(shown.classes.map(({ label }) => cropOf(label)))];
  const options = crops.map((each) => new Option(plain(each), each, false, each === crop));
  byId("crop").replaceChildren(...options);
  byId("crop-choice").hidden = !crops.length;

  byId("history").textContent = historyOf(photo);
  byId("skip").textContent = photo.label ? "Remove label" : "Skip";
  const { seen, total } = shown.model;
  const progress = seen < total ? `. The model has seen ${seen} of ${total} photos.` : "";
  byId("details").textContent = photo.name + progress;
}

/**
 * @param {{label: string, count: number}} offered
 * @param {Photo} photo
 */
function classButton({ label, count }, photo) {
  const button = make("button", make("span", diseaseName(label)), make("small", `${count || ""}`));
  button.value = label;
  button.setAttribute("aria-pressed", String(label === photo.label));
  onTap(button, () => decide({ label, skipped: false }));
  return button;
}

/** @param {Photo} photo */
function historyOf({ label, logged }) {
  const parts = [
    logged?.status === "ok" && `Logged as ok: ${fullName(logged.label)}.`,
    label && `Labelled ${fullName(label)}.`,
  ];
  return parts.filter(Boolean).join(" ");
}

/** @param {string} crop */
function chooseCrop(crop) {
  chosenCrop = crop;
  sessionStorage.setItem("crop", crop);
}

/** @param {Choice} choice */
async function decide(choice, isNewClass = false) {
  const before = state?.photo;
  if (!before) return;
  const after = await save(before.id, choice);
  undoStack.push({ id: before.id, label: before.label, skipped: before.skipped });
  // If the next photo fails to come, another tap on this one replaces this decision.
  Object.assign(before, after);
  if (isNewClass && after.label) chooseCrop(cropOf(after.label));
  if (after.label) tell(`Saved: ${fullName(after.label)}`);
  else tell(after.skipped ? "Skipped" : "Label removed");
  if (!cameFromGallery) return openNext();
  showProgress(await request(address(`photos/${after.id}`)));
  document.querySelector(`#thumbnails [value="${after.id}"]`)?.replaceWith(thumbnail(after));
  switchTo("gallery");
}

async function undo() {
  const last = undoStack.at(-1);
  if (!last) return;
  const photo = await save(last.id, last);
  undoStack.pop();
  tell("Undone");
  document.querySelector(`#thumbnails [value="${photo.id}"]`)?.replaceWith(thumbnail(photo));
  await open(`photos/${photo.id}`);
}

// The gallery, in which any answer or label can be found and corrected

/** @param {Photo} photo */
function thumbnail(photo) {
  const picture = make("img");
  picture.loading = "lazy";
  picture.alt = "";
  picture.src = address(`photos/${photo.id}/thumbnail`);
  const button = make("button", picture, make("span", captionOf(photo)));
  button.value = photo.id;
  onTap(button, () => {
    cameFromGallery = true;
    tell("");
    return open(`photos/${photo.id}`);
  });
  return button;
}

/** @param {Photo} photo */
function captionOf({ name, label, skipped, logged, predicted }) {
  const answer = logged ?? predicted;
  if (label) return `✓ ${fullName(label)}`;
  if (skipped) return "skipped";
  return answer ? `${answer.status}: ${fullName(answer.label)}` : name;
}

async function showGallery(start = 0) {
  const query = { show: byId("filter", HTMLSelectElement).value, start: String(start) };
  /** @type {{photos: Photo[], total: number}} */
  const { photos, total } = await request(address("photos", query));
  tell("");
  if (!start) byId("thumbnails").replaceChildren();
  byId("thumbnails").append(...photos.map(thumbnail));
  byId("found").textContent = total ? `Photos: ${total}. Tap one to label it.` : "There are none.";
  byId("more").hidden = start + photos.length >= total;
  switchTo("gallery");
}

// Controls

const dialog = byId("new-class", HTMLDialogElement);
const newCrop = byId("new-crop", HTMLInputElement);
const newDisease = byId("new-disease", HTMLInputElement);

byId("add").onclick = () => {
  newCrop.value = plain(byId("crop", HTMLSelectElement).value);
  newDisease.value = "";
  dialog.showModal();
  (newCrop.value ? newDisease : newCrop).focus();
};
byId("cancel").onclick = () => dialog.close();
byId("new-class-form").onsubmit = (event) => {
  event.preventDefault();
  dialog.close();
  const label = `${newCrop.value.replaceAll("/", " ")}/${newDisease.value}`;
  act(() => decide({ label, skipped: false }, true));
};
byId("crop").onchange = () => {
  const crop = byId("crop", HTMLSelectElement).value;
  chooseCrop(crop);
  if (state?.photo) showChoices(state, state.photo, crop);
};
byId("filter").onchange = () => act(showGallery);
byId("undo").onclick = () => act(undo);
onTap(byId("skip"), () => decide({ label: null, skipped: !state?.photo?.label }));
onTap(byId("browse"), () => (byId("gallery").hidden ? showGallery() : openNext()));
onTap(byId("more"), () => showGallery(byId("thumbnails").childElementCount));
act(openNext);
