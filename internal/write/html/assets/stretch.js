// The panel of the selected stretch.

import { chooseRow, focusSelection } from "./actions.js";
import { $, button, element, panelHead, rebuild, smallRow, smallTable } from "./dom.js";
import { duration, figure, stretchWords } from "./format.js";
import { dragging } from "./pointer.js";
import { shownGPUs, shownXCC, state, update } from "./state.js";
import { getSums, stretchSeries } from "./sums.js";
/** @import {Sums} from "./sums.js" */
/** @import {Series} from "./types.js" */

const STRETCH_KERNELS = 200;
/** So many metrics come before the kernels, which must stay in sight. */
const LEADING_METRICS = 8;
let stretchRequest = new AbortController();

/** Takes away the figures of the last selection at once, since those of the next may take a while. */
export function clearStretch() {
  stretchRequest.abort();
  stretchRequest = new AbortController();
  const [panel, [from, to]] = [$("#stretch"), state.select];
  rebuild(panel, () => {
    if (!state.select.length) return;
    panelHead(panel, () => update({ select: [] }), stretchWords(from, to));
    button(element(panel, "div", "bar"), "Zoom to it (F)", focusSelection);
    element(element(panel, "div", "figures"), "p", "note", "Working out its figures…");
  });
}

export async function drawStretch() {
  const [[from, to], { signal }] = [state.select, stretchRequest];
  if (!(from < to) || dragging()) return;
  const sums = await getSums(from, to, signal).catch((error) => {
    if (signal.aborted) return undefined;
    $("#stretch .figures").replaceChildren("Its figures could not be loaded.");
    throw error;
  });
  if (!sums || signal.aborted) return;
  const panel = $("#stretch .figures");
  panel.replaceChildren();
  const series = [...new Map(shownGPUs().flatMap(stretchSeries).map((s) => [s.name, s])).values()];
  const reading = series.find(({ reading = 0 }) => reading > to - from)?.reading;
  if (reading) {
    sums.notes.push(`Power and the other sensors are means over ${duration(reading)}, which is longer than this.`);
  }
  const table = metricsTable(panel, "metric");
  if (sums.gpus.some((g) => g.from !== from || g.to !== to)) {
    smallRow(table, "Time, in whole points", sums.gpus.map((g) => duration(g.to - g.from)));
  }
  smallRow(table, "Sampled", sums.gpus.map((g) => figure(g.sampled, "%", 2)));
  addMetrics(table, sums, series.slice(0, LEADING_METRICS));
  if (sums.kernels.length) drawTotals(panel, sums);
  for (const note of sums.notes) element(panel, "p", "caution", note);
  const others = series.slice(LEADING_METRICS);
  if (others.length) addMetrics(metricsTable(panel, "other metrics"), sums, others);
  drawCommands(panel, sums);
}

/** @param {HTMLElement} panel @param {string} title */
function metricsTable(panel, title) {
  const xcc = shownXCC();
  return smallTable(panel, [title, ...shownGPUs().map(({ label }) => (xcc < 0 ? label : `${label}, XCC ${xcc}`))]);
}

/** @param {HTMLElement} table @param {Sums} sums @param {Series[]} series */
function addMetrics(table, sums, series) {
  for (const { name, title, unit, approximate } of series) {
    const values = sums.gpus.map((g) => figure(g.values[name]?.[0], unit));
    const cells = smallRow(table, title + (approximate && " ~"), values);
    sums.gpus.forEach(({ sampled, values }, i) => {
      // Under multiplexing, each metric has only its own turns.
      const own = values[name]?.[1] ?? sampled;
      if (Math.abs(own - sampled) > 0.02) element(cells[i + 1], "small", "", `${figure(own, "%", 2)} sampled`);
    });
  }
}

/** @param {HTMLElement} panel @param {Sums} sums */
function drawTotals(panel, { kernels }) {
  const gpus = shownGPUs();
  const table = smallTable(panel, [`kernels of ${gpus.length > 1 ? "all GPUs" : gpus[0].label}`, "calls", "time here"]);
  for (const { id, text, calls, ns, remark } of kernels.slice(0, STRETCH_KERNELS)) {
    const [name] = smallRow(table, "", [figure(calls, "count"), duration(ns)]);
    button(name, text, () => chooseRow(id), "link");
    if (remark) element(name, "small", "", remark);
  }
  const more = kernels.length - STRETCH_KERNELS;
  if (more > 0) element(panel, "p", "note", `${more} more rows have less time.`);
}

/**
 * Each capture counts from its own start, and so has a command of its own.
 * @param {HTMLElement} panel @param {Sums} sums
 */
function drawCommands(panel, sums) {
  const most = 4;
  /** @type {Map<string, string>} the first GPU of each command */
  const commands = new Map();
  shownGPUs().forEach((gpu, i) => {
    const [begin, end] = [sums.gpus[i].from, sums.gpus[i].to].map((ns) => Math.max(ns - gpu.offset, 0) / 1e6);
    const command = `${gpu.report} --from ${begin}ms --to ${end}ms`;
    // report refuses a stretch in which no sample ends.
    const sampled = sums.gpus[i].sampled * (sums.gpus[i].to - sums.gpus[i].from) > 4 * gpu.sample;
    if (gpu.report && sampled && !commands.has(command) && commands.size < most) commands.set(command, gpu.label);
  });
  for (const [command, label] of commands) {
    const note = element(panel, "p", "note", `For the whole report${commands.size > 1 ? " on " + label : ""}: `);
    element(note, "code", "", command);
  }
}
