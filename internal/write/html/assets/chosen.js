// The panel of the chosen kernel or range.

import { stepCall } from "./actions.js";
import { drawChart, lineColour, valueRange } from "./chart.js";
import { $, button, element, rebuild, swatch } from "./dom.js";
import { duration, moment } from "./format.js";
import { nameColour } from "./lanes.js";
import { newCanvas, paper } from "./paint.js";
import { chosenRow, shownGPUs, state, update } from "./state.js";
import { cellText } from "./table.js";
/** @import {Row, Strip} from "./types.js" */

export function drawChosen() {
  const panel = $("#chosen");
  const chosen = chosenRow();
  panel.hidden = !state.chosen;
  rebuild(panel, () => {
    const bar = element(panel, "div", "bar");
    const title = element(bar, "h2");
    swatch(title, nameColour(chosen?.row.span ?? state.chosen));
    title.append(chosen ? `${chosen.row.cells[0]}, on ${chosen.scope.whose}` : "Not in the table");
    button(bar, "Previous call (,)", () => stepCall(true));
    button(bar, "Next call (.)", () => stepCall(false));
    const [begin, end] = state.call;
    const call = state.call.length ? `This one: ${duration(end - begin)} from ${moment(begin, 1000)}` : "";
    element(bar, "span", "note", call);
    button(bar, "Close", () => update({ chosen: "", call: [] }));
    if (!chosen) return;
    const { table, row } = chosen;
    const halves = element(panel, "div", "halves");
    const words = element(halves, "div");
    const cells = table.columns.map(({ title, unit }, i) => `${title} ${cellText(row.cells[i], unit)}`);
    element(words, "p", "note", cells.filter((_, i) => i > 0 && row.cells[i] !== null).join(" · "));
    row.card.forEach((line, i) => element(words, i === 0 ? "h3" : "p", "", line));
    element(element(words, "p"), "code", "name", row.name);
    if (row.fold) drawFold(element(halves, "div", "fold"), row.fold);
  });
}

/** @param {HTMLElement} parent @param {NonNullable<Row["fold"]>} fold */
function drawFold(parent, { offsets, mean, spread }) {
  const step = offsets.length > 1 ? offsets[1] - offsets[0] : 2 * offsets[0];
  const edges = [...offsets.map((offset) => offset - step / 2), offsets[offsets.length - 1] + step / 2];
  const stretch = [edges[0], edges[edges.length - 1]];
  /** @type {Strip} */
  const strip = { edges, step, singles: false, sampled: offsets.map(() => 1), lines: {} };
  for (const [name, values] of Object.entries(mean)) {
    const shifted = (/** @type {number} */ by) => values.map((v, i) => (v ?? NaN) + by * (spread[name]?.[i] ?? 0));
    const min = shifted(-1).map((v) => Math.max(v, 0));
    strip.lines[name] = { mean: shifted(0), min, max: shifted(1), sampled: strip.sampled };
  }
  element(parent, "p", "note", "Folded profile: the mean of all calls, and one standard deviation about it");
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
