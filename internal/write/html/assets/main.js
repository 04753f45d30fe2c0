// Starts the page, and keeps each part in step with the state and with the server's reading.

import { zoomBy } from "./actions.js";
import { drawChosen } from "./chosen.js";
import { $, field, showTip } from "./dom.js";
import { keyDown, showKeys } from "./keys.js";
import { followPointer } from "./pointer.js";
import { drawRoofline } from "./roofline.js";
import { ask, loadModel, model } from "./source.js";
import { followAddress, shownGPUs, state, update } from "./state.js";
import { drawStretch } from "./stretch.js";
import { drawTable, followFilter, markChosenRow } from "./table.js";
import { buildTimeline, drawTimeline, fetchTimeline, setCursor } from "./timeline.js";
/** @import {State} from "./state.js" */

/** Each part is drawn again when one of its settings has changed. @type {[(keyof State)[], () => unknown][]} */
const PARTS = [
  [["gpu", "xcc", "counters"], buildTimeline],
  [["gpu"], showDetails],
  [["gpu", "ranges", "filter", "sort"], drawTable],
  [["chosen"], markChosenRow],
  [["gpu", "chosen"], drawRoofline],
  [["gpu", "chosen", "call"], drawChosen],
  [["gpu", "xcc", "counters", "view", "heat", "hide", "chosen", "call", "select"], drawTimeline],
];

/** These parts wait for figures, and so are drawn one after another. @type {typeof PARTS} */
const FETCHING_PARTS = [
  [["gpu", "xcc", "counters", "view", "heat"], fetchTimeline],
  [["gpu", "xcc", "counters", "select"], drawStretch],
];

/** @type {Map<unknown, string>} the settings that each part was last drawn with */
const drawnWith = new Map();
let busy = false;

/** Reports whether a part is out of date, and marks it as drawn. @param {(typeof PARTS)[number]} part */
function claim([settings, draw]) {
  const now = JSON.stringify(settings.map((key) => state[key]));
  const stale = drawnWith.get(draw) !== now;
  drawnWith.set(draw, now);
  return stale;
}

async function render() {
  for (const [, draw] of PARTS.filter(claim)) draw();
  if (busy) return;
  busy = true;
  $("main").ariaBusy = "true";
  try {
    for (let part; (part = FETCHING_PARTS.find(claim)); ) await part[1]();
    $("#problem").hidden = true;
  } finally {
    busy = false;
    $("main").ariaBusy = "false";
  }
}

/** @param {unknown[]} parts none for all */
function renderAgain(...parts) {
  if (parts.length === 0) drawnWith.clear();
  for (const part of parts) drawnWith.delete(part);
  return render();
}

/** Shows the tables of the GPUs that are shown, unless they are many. */
function showDetails() {
  const gpus = shownGPUs();
  document.querySelectorAll(".details").forEach((details, i) => {
    /** @type {HTMLElement} */ (details).hidden = gpus.length > 2 || !gpus.includes(model.gpus[i]);
  });
}

/** Redraws the timeline while the server reads, and loads the analysis once that is done. */
async function followReading() {
  for (let filled = false; ; await new Promise((resolve) => setTimeout(resolve, 400))) {
    const status = await (await ask("status")).json();
    $("#reading").textContent = status.text;
    if (!status.pending && model.pending) await takeAnalysis();
    if (!filled) await renderAgain(fetchTimeline, drawStretch);
    filled = status.filled;
    if (filled && !status.pending) return;
  }
}

async function takeAnalysis() {
  const page = new DOMParser().parseFromString(await (await ask("./")).text(), "text/html");
  await loadModel(page);
  const { top } = $("#timeline").getBoundingClientRect();
  for (const id of ["answer", "tables"]) $("#" + id).replaceChildren(...(page.getElementById(id)?.childNodes ?? []));
  // If the user is working on the timeline, it must stay at the same place in the window.
  if (location.hash || scrollY > 0) scrollBy(0, $("#timeline").getBoundingClientRect().top - top);
  await renderAgain();
}

addEventListener("unhandledrejection", (event) => {
  $("#problem").textContent = event.reason.message;
  $("#problem").hidden = false;
});

await loadModel(document);
$("#gpu").onchange = () => update({ gpu: Number(field("#gpu").value) });
$("#xcc").onchange = () => update({ xcc: Number(field("#xcc").value) });
$("#counters").onchange = () => update({ counters: field("#counters input").checked });
$("#in").onclick = () => zoomBy(1 / 2);
$("#out").onclick = () => zoomBy(2);
$("#reset").onclick = () => update({ view: [] });
$("#help").onclick = showKeys;
$("#plots").onblur = () => setCursor(NaN);
followPointer();
followFilter();
addEventListener("keydown", keyDown);
addEventListener("wheel", () => showTip());
addEventListener("resize", () => renderAgain(drawChosen, drawTimeline, fetchTimeline));
matchMedia("(prefers-color-scheme: dark)").onchange = () => renderAgain();
followAddress(render);
if (state.view.length) $("#timeline").scrollIntoView();
if (model.served) followReading();
