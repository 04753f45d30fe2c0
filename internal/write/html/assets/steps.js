// The card of the steps, whose budget and actions the template has laid out, and the panel of one step.

import { NO_SPOT, around, chooseRow } from "./actions.js";
import { $, button, element, field, panelHead, rebuild, revealTimeline, setOptions } from "./dom.js";
import { smallRow, smallTable } from "./dom.js";
import { duration, figure, stretchWords } from "./format.js";
import { model } from "./source.js";
import { onWords } from "./spot.js";
import { state, update, viewOf, visibleTime } from "./state.js";
import { drawStepTimes } from "./times.js";
/** @import {GPU} from "./types.js" */

/** The server's analysis replaces the card, so its events are taken above it. */
export function followSteps() {
  $("#answer").onclick = ({ target }) => {
    const id = /** @type {Element} */ (target).closest("[data-choose]")?.getAttribute("data-choose");
    if (id) chooseRow(id);
  };
  $("#answer").onchange = () => update({ kind: Number(field("#kind").value) });
}

export function drawSteps() {
  const kind = model.steps[state.kind] ? state.kind : 0;
  const cards = /** @type {HTMLElement[]} */ ([...document.querySelectorAll(".steps")]);
  cards.forEach((card, i) => (card.hidden = i !== kind));
  if (cards.length > 1) {
    setOptions($("#kind"), cards.map((card, i) => [i, card.querySelector("h2")?.textContent?.split(" (p99")[0] ?? ""]));
    field("#kind").value = String(kind);
  }
  for (const choice of cards[kind]?.querySelectorAll("[data-choose]") ?? []) {
    choice.ariaCurrent = String(choice.getAttribute("data-choose") === state.chosen);
  }
  const times = cards[kind]?.querySelector(".times");
  if (times instanceof HTMLElement) rebuild(times, () => drawStepTimes(times, model.steps[kind].series));
}

/** @param {number} on the position of a GPU @param {number} begin */
function slowStepAt(on, begin) {
  const all = model.steps.flatMap(({ series }) => series.filter(({ gpu }) => gpu === on));
  return all.flatMap((series) => series.slow.filter((s) => s.begin === begin).map((slow) => ({ series, slow }))).at(0);
}

/** Zooms to a step. A slow one is shown beside a usual one, if that is near. @param {GPU} gpu @param {number[]} step */
export function chooseStep(gpu, step) {
  const on = model.gpus.indexOf(gpu);
  const both = [...step, ...(slowStepAt(on, step[0])?.slow.usual ?? [])];
  const [from, to] = [Math.min(...both), Math.max(...both)];
  const near = both.length > 2 && to - from < 8 * (step[1] - step[0]);
  const margin = (to - from) / 20;
  update({ ...NO_SPOT, step, on, ...(near ? viewOf(from - margin, to + margin) : around(step)) });
  revealTimeline(on);
}

/** Returns the setting that pans to a step, unless it is in sight. The scale stays. @param {number[]} step */
function reaching([begin, end]) {
  const [from, to] = visibleTime();
  const margin = (to - from - (end - begin)) / 2;
  return from <= begin && end <= to ? {} : viewOf(begin - margin, end + margin);
}

export function drawStepPanel() {
  const [panel, gpu, [begin, end]] = [$("#step"), model.gpus[state.on], state.step];
  rebuild(panel, () => {
    if (!state.step.length) return;
    const found = slowStepAt(state.on, begin);
    const warming = found && found.slow.number < found.series.warmup;
    const what = found ? `${warming ? "Warm-up" : "Slow"} step ${figure(found.slow.number + 1, "count")}` : "A step";
    panelHead(panel, () => update({ step: [] }), `${what}: ${stretchWords(begin, end)}${gpu ? onWords(gpu) : ""}`);
    const bar = element(panel, "div", "bar");
    button(bar, "Select it", () => update({ select: [begin, end], ...reaching([begin, end]) }));
    if (!found) return;
    const { usual, cause, kernel, excess } = found.slow;
    if (usual.length) button(bar, "Select the usual one", () => update({ select: usual, ...reaching(usual) }));
    if (kernel) button(bar, "Choose the kernel", () => chooseRow(kernel));
    element(panel, "p", "", `${cause} The median step takes ${duration(found.series.median)}.`);
    if (usual.length) element(panel, "p", "", `The nearest usual step: ${stretchWords(usual[0], usual[1])}.`);
    const table = smallTable(panel, ["time goes to", "over the median step"]);
    for (const [part, more] of excess) smallRow(table, part, [more]);
  });
}
