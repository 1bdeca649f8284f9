/** @typedef {Record<string, Record<"name" | "advice", string | null>>} Texts By label. */

const TAP_REACH = 22; // in pixels, since a finger is wider than a dot
const DRAG_AFTER = 6;

const all = (/** @type {string} */ selector) =>
  /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);
const menu = (/** @type {string} */ id) =>
  /** @type {HTMLSelectElement | null} */ (document.getElementById(id));

/** @type { {languages: [string, Texts][], fixed: string | null} } */
const stored = JSON.parse(all("#texts")[0].textContent);
const languages = new Map(stored.languages);

/** The browser's first that matches: exactly, in a broader form or in a narrower one. */
function preferredLanguage() {
  const tags = [...languages.keys()];
  for (const wanted of navigator.languages.map((tag) => tag.toLowerCase())) {
    const broader = tags.filter((tag) => `${wanted}-`.startsWith(`${tag}-`)).sort();
    const match = broader.pop() ?? tags.find((tag) => tag.startsWith(`${wanted}-`));
    if (match) return match;
  }
  return tags[0];
}

/** @param {string} tag */
function showLanguage(tag) {
  const texts = new Map(Object.entries(languages.get(tag) ?? {}));
  for (const element of all("[data-name], [data-advice]")) {
    const { name, advice, english } = element.dataset;
    const local = name ? texts.get(name)?.name : texts.get(advice ?? "")?.advice;
    element.textContent = local ?? english ?? "";
    element.lang = local ? tag : "en";
  }
}

function startLanguages() {
  const tag = stored.fixed ?? preferredLanguage();
  if (tag) showLanguage(tag);
  const choice = menu("language");
  if (!choice) return;
  for (const option of choice.options) {
    try {
      option.text =
        new Intl.DisplayNames(option.value, { type: "language" }).of(option.value) ?? "";
    } catch {} // a code that this browser does not accept stays as it is
  }
  choice.value = tag;
  choice.onchange = () => showLanguage(choice.value);
}

/** @param {string | null} name The class of a finding in a gallery. */
function openFinding(name) {
  const dialog = /** @type {HTMLDialogElement} */ (all("#snapshot")[0]);
  dialog.children[0].replaceChildren(all(`.${name}`)[0].cloneNode(true));
  dialog.showModal();
}

/** @param {SVGSVGElement} map */
function startMap(map) {
  const whole = map.getAttribute("viewBox") ?? "";
  const box = map.viewBox.baseVal;
  const [fullWidth, fullHeight] = [box.width, box.height];
  const metresPerPixel = () => 1 / (map.getScreenCTM()?.a || 1);
  map.style.aspectRatio = `${fullWidth} / ${fullHeight}`;

  function redraw() {
    const metres = metresPerPixel();
    map.style.setProperty("--metres", String(metres));
    map.style.setProperty("--dot-size", `${Math.min(14, Math.max(5, 1.6 / metres))}px`);
    map.classList.toggle("zoomed", box.width < fullWidth || box.height < fullHeight);
    for (const name of all("#map text")) {
      const fits = Number(name.dataset.room) / metres > 4 * name.textContent.length + 10;
      name.style.display = fits ? "" : "none";
    }
    const power = 10 ** Math.floor(Math.log10(100 * metres));
    const length = power * ([5, 2].find((step) => step * power <= 100 * metres) ?? 1);
    const [scale] = all("#scale");
    scale.textContent = length < 1000 ? `${length} m` : `${length / 1000} km`;
    scale.style.width = `${length / metres}px`;
  }

  /** @param {string} view */
  function show(view) {
    map.setAttribute("viewBox", view);
    redraw();
  }

  /** @param {number} factor */
  function zoom(factor) {
    const [width, height] = [box.width * factor, box.height * factor];
    if (width >= fullWidth && height >= fullHeight) return show(whole);
    if (width + height < 8) return;
    const [x, y] = [box.x + (box.width - width) / 2, box.y + (box.height - height) / 2];
    show(`${x} ${y} ${width} ${height}`);
  }

  /** Of those under the finger, the nearest. @param {MouseEvent} tap */
  function openNearest(tap) {
    let [nearest, distance] = [/** @type {Element | null} */ (null), TAP_REACH];
    for (const marker of map.querySelectorAll(".marker")) {
      const { x, y, width, height } = marker.getBoundingClientRect();
      const away = Math.hypot(x + width / 2 - tap.clientX, y + height / 2 - tap.clientY);
      if (away <= distance) [nearest, distance] = [marker, away];
    }
    if (nearest) openFinding(nearest.getAttribute("data-finding"));
  }

  let [pressed, hasDragged] = [{ x: 0, y: 0, left: 0, top: 0 }, false];
  map.onpointerdown = ({ x, y }) => {
    [pressed, hasDragged] = [{ x, y, left: box.x, top: box.y }, false];
  };
  map.onpointermove = ({ x, y, buttons }) => {
    if (!buttons || !map.classList.contains("zoomed")) return;
    hasDragged ||= Math.hypot(x - pressed.x, y - pressed.y) > DRAG_AFTER;
    if (!hasDragged) return;
    box.x = pressed.left - (x - pressed.x) * metresPerPixel();
    box.y = pressed.top - (y - pressed.y) * metresPerPixel();
  };
  map.onclick = (tap) => hasDragged || openNearest(tap);
  for (const button of all("[data-zoom]")) button.onclick = () => zoom(Number(button.dataset.zoom));
  for (const button of all("[data-view]")) {
    button.onclick = () => {
      show(button.dataset.view ?? whole);
      all("#where")[0].scrollIntoView({ block: "nearest" });
    };
  }
  const colour = menu("colour");
  colour?.addEventListener("change", () => {
    for (const plot of all(".plot")) {
      plot.dataset.shade = plot.dataset.shades?.split(" ")[colour.selectedIndex];
    }
  });
  new ResizeObserver(redraw).observe(map);
  matchMedia("print").addEventListener("change", redraw);
}

startLanguages();
for (const button of all(".gallery button")) {
  button.onclick = () => openFinding(button.getAttribute("data-finding"));
}
const map = document.querySelector("svg");
if (map) startMap(map);
