// The panel of the selected stretch.

import { chooseSpan, focusSelection } from "./actions.js";
import { $, button, element, rebuild } from "./dom.js";
import { duration, figure, moment } from "./format.js";
import { getLanes, getStretch } from "./source.js";
import { shownGPUs, shownXCC, state, update } from "./state.js";
import { spansIn } from "./unpack.js";
/** @import {GPU, Span} from "./types.js" */

/** @param {GPU} gpu */
const stretchSeries = (gpu) => (state.counters ? [...gpu.charts, ...gpu.others] : gpu.charts).flatMap((c) => c.lines);

export async function drawStretch() {
  const [from, to] = state.select;
  if (from < to) await fillStretchPanel(from, to);
  $("#stretch").hidden = !(from < to);
}

/** @param {number} from @param {number} to */
async function fillStretchPanel(from, to) {
  const [gpus, xcc] = [shownGPUs(), shownXCC()];
  const [stretches, lanes] = await Promise.all([
    Promise.all(gpus.map((gpu) => getStretch(gpu, from, to, xcc, stretchSeries(gpu).map(({ name }) => name)))),
    Promise.all(gpus.map((gpu) => getLanes(gpu, from, to))),
  ]);
  const panel = $("#stretch");
  rebuild(panel, () => {
    const bar = element(panel, "div", "bar");
    element(bar, "h2", "", `${duration(to - from)} from ${moment(from, (to - from) / 1000)}`);
    button(bar, "Zoom to it (F)", focusSelection);
    element(bar, "span", "note");
    button(bar, "Close", () => update({ select: [] }));
    const halves = element(panel, "div", "halves");

    const series = new Map(gpus.flatMap(stretchSeries).map((s) => [s.name, s]));
    const header = ["metric", ...gpus.map(({ label }) => (xcc < 0 ? label : `${label}, XCC ${xcc}`))];
    const metrics = smallTable(halves, header);
    smallRow(metrics, "Time covered, in whole steps", stretches.map((s) => figure(s && s.to - s.from, "ns")));
    smallRow(metrics, "Sampled", stretches.map((s) => figure(s?.sampled ?? 0, "%")));
    for (const { name, title, unit } of series.values()) {
      smallRow(metrics, title, stretches.map((s) => figure(s?.values.get(name), unit)));
    }

    const spans = lanes.flat().flatMap((lane) => (lane.kernel ? spansIn(lane, from + 1, to - 1) : []));
    const [gpu] = gpus;
    const columns = [`kernels of ${gpus.length > 1 ? "all GPUs" : gpu.label}`, "calls", "time here"];
    if (spans.length) drawStretchKernels(smallTable(halves, columns), spans, from, to);
    if (!gpu.file || gpus.some(({ file }) => file !== gpu.file)) return;
    const [begin, end] = [from, to].map((ns) => Math.max(ns - gpu.offset, 0) / 1000);
    const note = element(panel, "p", "note", "For its verdicts and each kernel's metrics: ");
    element(note, "code", "", `rocspm report ${gpu.file} --from ${begin}us --to ${end}us`);
  });
}

/** @param {HTMLElement} table @param {Span[]} spans @param {number} from @param {number} to */
function drawStretchKernels(table, spans, from, to) {
  /** @type {Map<string, {first: Span, calls: number, ns: number, joined: boolean}>} */
  const totals = new Map();
  for (const span of spans) {
    const key = span.mixed ? "" : span.name.id;
    const total = totals.get(key) ?? { first: span, calls: 0, ns: 0, joined: false };
    total.calls += span.count;
    total.ns += Math.min(span.end, to) - Math.max(span.begin, from);
    total.joined ||= span.count > 1;
    totals.set(key, total);
  }
  for (const { first, calls, ns, joined } of [...totals.values()].sort((a, b) => b.ns - a.ns).slice(0, 100)) {
    const about = joined ? "about " : "";
    const name = smallRow(table, "", [about + figure(calls, "count"), about + duration(ns)]);
    if (first.mixed) name.append("(too close together to tell apart here)");
    else button(name, first.name.text, () => chooseSpan(first));
  }
}

/** @param {Element} parent @param {string[]} header */
function smallTable(parent, header) {
  const table = element(element(parent, "div", "scroll"), "table");
  const row = element(table, "tr");
  header.forEach((title, i) => element(row, "th", i ? "n" : "", title));
  return table;
}

/** Returns the first cell. @param {Element} table @param {string} name @param {string[]} values */
function smallRow(table, name, values) {
  const row = element(table, "tr");
  const first = element(row, "td", "", name);
  for (const value of values) element(row, "td", "n", value);
  return first;
}
