/** @type {Record<"newPlot", (...parts: unknown[]) => void>} */
const plotly = Reflect.get(window, "Plotly"); // from the script before this one

// Plots are drawn when they first show, since a hidden one has no width.
function drawVisiblePlots() {
  for (const source of document.querySelectorAll(".plot > script")) {
    const plot = source.parentElement;
    if (!plot || plot.closest("[hidden], details:not([open])")) continue;
    const { data, layout } = JSON.parse(source.textContent);
    source.remove();
    plot.style.height = `${layout.height}px`;
    plotly.newPlot(plot, data, layout, { displayModeBar: false, responsive: !layout.width });
  }
}

function showChosenPanels() {
  for (const chooser of document.querySelectorAll(".chooser")) {
    const choice = [...chooser.querySelectorAll("select")].map((menu) => menu.selectedIndex).join();
    for (const panel of chooser.querySelectorAll("[data-choice]")) {
      panel.toggleAttribute("hidden", panel.getAttribute("data-choice") !== choice);
    }
  }
  drawVisiblePlots();
}

document.addEventListener("change", showChosenPanels);
document.addEventListener("toggle", drawVisiblePlots, true);
addEventListener("pageshow", showChosenPanels); // by now a browser has restored its menus
