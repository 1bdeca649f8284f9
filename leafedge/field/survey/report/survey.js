/** @typedef {Record<string, Record<"name" | "advice", string | null>>} Texts By label. */

const TAP_REACH = 22; // in pixels, since a finger is wider than a dot
const DRAG_AFTER = 6;
const GRID = 4; // pixels between the places that a name may take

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

/**
 * Puts each name, the worst plot's first, in the nearest place that covers no finding and no other
 * name. A line leads to its plot from outside. A name without a place waits for a closer view.
 * @param {SVGSVGElement} map
 */
function placeNames(map) {
  const [frame, toScreen] = [all("#frame")[0].getBoundingClientRect(), map.getScreenCTM()];
  if (!toScreen) return;
  const [columns, rows] = [Math.floor(frame.width / GRID), Math.floor(frame.height / GRID)];
  const taken = Array.from({ length: rows }, () => new Uint8Array(columns));
  const cellOf = (/** @type {string} */ place) => {
    const { x, y } = new DOMPoint(...place.split(" ").map(parseFloat)).matrixTransform(toScreen);
    return [Math.floor((x - frame.x) / GRID), Math.floor((y - frame.y) / GRID)];
  };
  /** The parts of the grid's rows around a cell. @param {number[]} cell @param {number[]} reach */
  const around = ([x, y], [across, down]) =>
    taken
      .slice(Math.max(0, y - down), Math.max(0, y + down + 1))
      .map((row) => row.subarray(Math.max(0, x - across), Math.max(0, x + across + 1)));
  for (const dots of all(".dots :first-child")) {
    for (const dot of (dots.getAttribute("d") ?? "").split("M").slice(1)) {
      for (const part of around(cellOf(dot), [1, 1])) part.fill(1);
    }
  }
  for (const part of around([0, rows], [28, 7])) part.fill(1); // the scale
  const cells = taken.flatMap((row, y) => [...row.keys()].map((x) => [x, y]));
  for (const [rank, name] of all("#map .name").entries()) {
    const [line, text] = name.children;
    const [x0, y0] = cellOf(name.dataset.at ?? "");
    name.style.display = "none";
    if (taken[y0]?.[x0] === undefined) continue;
    name.style.display = "";
    const reach = [Math.ceil(text.getBoundingClientRect().width / 2 / GRID), 2];
    // Long lines to many plots would hide the map.
    let [best, distance] = [/** @type {number[] | null} */ (null), rank < 8 ? Infinity : 8];
    for (const [x, y] of cells) {
      const away = Math.hypot(x - x0, y - y0);
      const isInside = x >= reach[0] && x < columns - reach[0] && y >= 2 && y < rows - 2;
      if (away < distance && isInside && around([x, y], reach).every((part) => !part.includes(1))) {
        [best, distance] = [[x, y], away];
      }
    }
    name.style.display = best ? "" : "none";
    if (!best) continue;
    for (const part of around(best, reach)) part.fill(1);
    const [x, y] = best.map((cell) => (cell + 0.5) * GRID);
    const at = new DOMPoint(frame.x + x, frame.y + y).matrixTransform(toScreen.inverse());
    text.setAttribute("x", String(at.x));
    text.setAttribute("y", String(at.y));
    const shape = /** @type {SVGPathElement} */ (map.getElementById(name.dataset.shape ?? ""));
    line.setAttribute("d", shape.isPointInFill(at) ? "" : `M${at.x} ${at.y}L${name.dataset.at}`);
  }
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
    map.style.setProperty("--dot-size", `${Math.min(11, Math.max(5, 1.2 / metres))}px`);
    map.classList.toggle("zoomed", box.width < fullWidth || box.height < fullHeight);
    const power = 10 ** Math.floor(Math.log10(100 * metres));
    const length = power * ([5, 2].find((step) => step * power <= 100 * metres) ?? 1);
    const [scale] = all("#scale");
    scale.textContent = length < 1000 ? `${length} m` : `${length / 1000} km`;
    scale.style.width = `${length / metres}px`;
    placeNames(map);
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
  map.onpointerup = () => hasDragged && redraw();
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
    for (const [at, name] of all("#coloured b").entries())
      name.hidden = at !== colour.selectedIndex;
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
