// The panel of what is chosen: a kernel, a group of kernels, a range, an action or a part of a budget.

import { chooseRow } from "./actions.js";
import { holdsEveryCall } from "./calls.js";
import { drawChart, lineColour, valueRange } from "./chart.js";
import { $, button, element, panelHead, rebuild, smallRow, smallTable, swatch } from "./dom.js";
import { duration } from "./format.js";
import { newCanvas, paper } from "./paint.js";
import { chosenIDs, chosenRow } from "./rows.js";
import { nameColour } from "./spans.js";
import { drawSpread } from "./spread.js";
import { shownGPUs, update } from "./state.js";
import { goToCall } from "./stepping.js";
import { cellText } from "./table.js";
/** @import {Row, Strip} from "./types.js" */

export function drawChosen() {
  const chosen = chosenRow();
  const [head, body] = [$("#chosen .head"), $("#chosen .body")];
  rebuild(head, () => {
    const title = panelHead(head, () => update({ chosen: "", call: [] }));
    if (chosen?.table) swatch(title, nameColour(chosen.row.span));
    title.append(chosen ? chosen.row.cells[0] + (chosen.whose && ", on " + chosen.whose) : "Not in the table");
    if (chosenIDs().length) drawStepping(head);
  });
  rebuild(body, () => {
    if (!chosen) return;
    const { table, row } = chosen;
    if (row.spread) drawSpread(element(body, "div", "spread"), row.spread);
    const cells = table?.columns.flatMap(({ title }, i) =>
      i > 0 && row.cells[i] !== null ? `${title} ${cellText(table, row, i)}` : [],
    );
    row.card.forEach((line, i) => line && element(body, i === 0 ? "h3" : "p", "", line));
    if (cells) element(body, "p", "note", cells.join(" · "));
    if (row.members?.rows.length) drawMembers(body, row.members);
    if (row.name) element(element(body, "p"), "code", "name", row.name);
    if (row.fold) drawFold(element(body, "div", "fold"), row.fold);
  });
}

/** @param {HTMLElement} parent */
function drawStepping(parent) {
  const ofKernels = !chosenIDs()[0].startsWith("r");
  if (shownGPUs().every((gpu) => gpu.reduced)) {
    element(parent, "p", "note", "A reduced capture has no single calls to step through.");
    return;
  }
  const bar = element(parent, "div", "bar");
  button(bar, `Slowest ${ofKernels ? "call" : "range"} (X)`, () => goToCall("slowest"));
  button(bar, "Previous (,)", () => goToCall("previous"));
  button(bar, "Next (.)", () => goToCall("next"));
  if (ofKernels && !shownGPUs().every(holdsEveryCall)) {
    const words = "This file has the details of only the slowest calls, and skips those that it draws joined. " +
      "rocspm view has them all.";
    element(parent, "p", "note", words);
  }
  Object.assign(element(parent, "p", "note"), { id: "unfound", role: "status" });
}

/** @param {HTMLElement} parent @param {NonNullable<Row["members"]>} members */
function drawMembers(parent, { header, rows, omitted }) {
  const table = smallTable(parent, header);
  for (const [id, name, ...cells] of rows) button(smallRow(table, "", cells)[0], name, () => chooseRow(id), "link");
  if (omitted) element(parent, "p", "note", `${omitted} more have less time.`);
}

/** @param {HTMLElement} parent @param {NonNullable<Row["fold"]>} fold */
function drawFold(parent, { offsets, mean, spread }) {
  const step = offsets.length > 1 ? offsets[1] - offsets[0] : 2 * offsets[0];
  const edges = [...offsets.map((offset) => offset - step / 2), offsets[offsets.length - 1] + step / 2];
  const stretch = [edges[0], edges[edges.length - 1]];
  /** @type {Strip} */
  const strip = { edges, known: stretch, step, singles: false, sampled: offsets.map(() => 1), lines: {} };
  for (const [name, values] of Object.entries(mean)) {
    const shifted = (/** @type {number} */ by) => values.map((v, i) => (v ?? NaN) + by * (spread[name]?.[i] ?? 0));
    const min = shifted(-1).map((v) => Math.max(v, 0));
    strip.lines[name] = { mean: shifted(0), min, max: shifted(1), sampled: strip.sampled };
  }
  element(parent, "p", "note", "Folded profile: the mean over its calls, or over an even sample of them, and one standard deviation about it");
  for (const chart of shownGPUs()[0].charts) {
    const lines = chart.lines.filter(({ name }) => Object.hasOwn(mean, name));
    if (lines.length === 0) continue;
    const keys = element(parent, "div", "legend");
    for (const series of lines) {
      const key = element(keys, "span");
      swatch(key, lineColour(chart, series));
      key.append(series.title);
    }
    const p = paper(newCanvas(parent, "Folded profile: " + chart.title), 52, stretch);
    drawChart(p, chart, lines, strip, valueRange([strip], lines, p.from, p.to));
  }
  const ends = element(parent, "div", "ends");
  element(ends, "span", "", "start of a call");
  element(ends, "span", "", duration(stretch[1]));
}
