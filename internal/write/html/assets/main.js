// Starts the page, and keeps each part in step with the state and with the server's reading.

import { zoomBy } from "./actions.js";
import { drawChosen } from "./chosen.js";
import { $, field, revealTimeline, showTip, whileBusy } from "./dom.js";
import { keyDown, showKeys } from "./keys.js";
import { dragging, followPointer } from "./pointer.js";
import { drawRanks } from "./ranks.js";
import { drawRoofline } from "./roofline.js";
import { ask, loadModel, model, setFilled } from "./source.js";
import { drawCall, drawGap } from "./spot.js";
import { followAddress, shownGPUs, state, update } from "./state.js";
import { drawStepPanel, drawSteps, followSteps } from "./steps.js";
import { clearStretch, drawStretch } from "./stretch.js";
import { drawTable, followFilter, markChosenRow } from "./table.js";
import { buildTimeline, drawTimeline, fetchTimeline, setCursor } from "./timeline.js";

/** What the parts depend on: the state, and two things that the address does not hold. */
const allSettings = () => ({ ...state, width: $("main").clientWidth + " " + innerWidth, dragging: dragging() });

/** @typedef {[(keyof ReturnType<typeof allSettings>)[], () => unknown]} Part */

/** Each part is drawn again when one of its settings has changed. @type {Part[]} */
const PARTS = [
  [["chosen", "gap", "step", "select", "dragging"], showPanel],
  [["gpu", "xcc", "counters"], buildTimeline],
  [["gpu"], showDetails],
  [["gpu", "by", "filter", "sort"], drawTable],
  [["gpu", "by", "filter", "sort"], drawRanks],
  [["chosen"], markChosenRow],
  [["gpu", "chosen"], drawRoofline],
  [["gpu", "chosen", "width"], drawChosen],
  [["gpu", "kind", "chosen", "step", "width"], drawSteps],
  [["step", "on"], drawStepPanel],
  [["gpu", "xcc", "counters", "by", "select", "dragging"], clearStretch],
  [["gpu", "xcc", "counters", "view", "heat", "hide", "chosen", "call", "gap", "step", "select", "width"],
    drawTimeline],
];

/** These parts wait for figures. Each is drawn once at a time, and none waits for another. @type {Part[]} */
const FETCHING_PARTS = [
  [["gpu", "xcc", "counters", "view", "heat", "width"], fetchTimeline],
  [["gpu", "xcc", "counters", "by", "select", "dragging"], drawStretch],
  [["chosen", "call", "on"], drawCall],
  [["gap", "on"], drawGap],
];

/** @type {Map<unknown, string>} the settings that each part was last drawn with */
const drawnWith = new Map();
/** @type {Set<Part>} */
const waiting = new Set();

/** Reports whether a part is out of date, and marks it as drawn. @param {Part} part */
function claim([settings, draw]) {
  const all = allSettings();
  const now = JSON.stringify(settings.map((key) => all[key]));
  const stale = drawnWith.get(draw) !== now;
  drawnWith.set(draw, now);
  return stale;
}

/** @param {Part} part */
async function fetchPart(part) {
  if (waiting.has(part)) return;
  waiting.add(part);
  try {
    while (claim(part)) await part[1]();
  } catch (error) {
    drawnWith.delete(part[1]); // It is tried again at the next change.
    throw error;
  } finally {
    waiting.delete(part);
  }
}

function render() {
  for (const part of PARTS) if (claim(part)) part[1]();
  return whileBusy(Promise.all(FETCHING_PARTS.map(fetchPart)));
}

/** @param {unknown[]} parts none for all */
function renderAgain(...parts) {
  if (parts.length === 0) drawnWith.clear();
  for (const part of parts) drawnWith.delete(part);
  return render();
}

/** Opens or closes the panel. That changes the page's width, but must not move the timeline up or down. */
function showPanel() {
  if (dragging()) return;
  const anchors = [$("#timeline"), $("#events"), $("#ranks"), $("#beside")];
  const anchor = scrollY > 0 ? anchors.find((e) => e.getBoundingClientRect().bottom > innerHeight / 3) : undefined;
  const top = anchor?.getBoundingClientRect().top ?? 0;
  const shown = { chosen: state.chosen, gap: state.gap, step: state.step, stretch: state.select };
  for (const [id, setting] of Object.entries(shown)) $("#" + id).hidden = setting.length === 0;
  $("aside").hidden = Object.values(shown).every(({ length }) => length === 0);
  document.body.classList.toggle("paneled", !$("aside").hidden);
  if (anchor) scrollBy(0, anchor.getBoundingClientRect().top - top);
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
    if (status.filled) setFilled();
    if (!status.pending && model.pending) await whileBusy(takeAnalysis());
    if (!filled || !status.pending) await renderAgain(fetchTimeline);
    filled = status.filled;
    if (!status.pending) return;
  }
}

async function takeAnalysis() {
  const page = new DOMParser().parseFromString(await (await ask("./")).text(), "text/html");
  await loadModel(page);
  const { top } = $("#timeline").getBoundingClientRect();
  for (const id of ["answer", "verdict", "tables"]) {
    $("#" + id).replaceChildren(...(page.getElementById(id)?.childNodes ?? []));
  }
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
followSteps();
addEventListener("keydown", keyDown);
addEventListener("wheel", () => showTip());
addEventListener("resize", () => render());
matchMedia("(prefers-color-scheme: dark)").onchange = () => renderAgain();
followAddress(render);
if (state.view.length || state.select.length) revealTimeline();
if (model.served) followReading();
