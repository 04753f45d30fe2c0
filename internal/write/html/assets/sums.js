// The figures of a selection. A server makes the report on it. Offline, the sums that Go has stored are added up.

import { heldCalls } from "./calls.js";
import { shownGrouping, shownTable } from "./rows.js";
import { ask, getFrame, heldOf, levelFor, model } from "./source.js";
import { shownGPUs, shownXCC, state } from "./state.js";
import { inflate, stepsIn } from "./unpack.js";
/** @import {Figures, GPU, Name, Stretch, Tallies} from "./types.js" */

/** @typedef {{id: string, text: string, calls: number, ns: number, remark: string}} Total */
/**
 * @typedef {object} Sums
 * @property {(Figures & {from: number, to: number})[]} gpus each with the time that its figures are of
 * @property {Total[]} kernels the longest first
 * @property {string[]} notes
 */

const SELECTION_POINTS = 4096;

/** @param {GPU} gpu */
export const stretchSeries = (gpu) =>
  (state.counters ? [...gpu.charts, ...gpu.others] : gpu.charts).flatMap((chart) => chart.lines);

/** @param {number} from @param {number} to @param {AbortSignal} signal @returns {Promise<Sums>} */
export const getSums = (from, to, signal) => (model.served ? askForSums(from, to, signal) : addUp(from, to));

/** @param {number} from @param {number} to @param {AbortSignal} signal @returns {Promise<Sums>} */
async function askForSums(from, to, signal) {
  const gpus = shownGPUs();
  const query = { gpu: model.gpus.indexOf(gpus[0]), all: gpus.length > 1, from, to, by: shownGrouping() };
  /** @type {Stretch} */
  const { gpus: figures, kernels, notes } = await (await ask("stretch", query, signal)).json();
  // A report has no figures of one XCC, and none of the counters that a metric reads.
  if (shownXCC() >= 0 || (state.counters && gpus.length === 1)) {
    const more = await joinSteps(gpus[0], from, to, 1);
    figures[0] = shownXCC() >= 0 ? more : { ...figures[0], values: { ...more.values, ...figures[0].values } };
  }
  const totals = kernels.rows.map(({ id, cells }) => {
    const cell = (/** @type {string} */ title) => cells[kernels.columns.findIndex((c) => c.title === title)];
    const remark = [cell("grid"), cell("verdict"), cell("counts are")].filter(Boolean).join(", ");
    return { id, text: String(cells[0]), calls: Number(cell("calls")), ns: Number(cell("time")), remark };
  });
  const omitted = kernels.omitted ? [`${kernels.omitted} more rows have less time.`] : [];
  return { gpus: figures.map((f) => ({ ...f, from, to })), kernels: totals, notes: [...omitted, ...(notes ?? [])] };
}

/**
 * Averages the steps of a stretch under the weights that Go stored with them.
 * @param {GPU} gpu @param {number} from @param {number} to @param {number} points @returns {Promise<Figures>}
 */
async function joinSteps(gpu, from, to, points) {
  const lines = stretchSeries(gpu).map(({ name }) => name);
  const { main } = await getFrame(gpu, { from, to, points, xcc: shownXCC(), lines, heat: "" });
  const [first, last] = stepsIn(main, from, to);
  const steps = Array.from({ length: Math.max(last - first, 0) }, (_, i) => first + i);
  const sum = (/** @type {(step: number) => number} */ term) => steps.reduce((all, i) => all + (term(i) || 0), 0);
  const share = (/** @type {number[]} */ sampled) =>
    sum((i) => sampled[i] * (Math.min(main.edges[i + 1], to) - Math.max(main.edges[i], from))) / (to - from);
  const values = Object.entries(main.lines).map(([name, { mean, weight = [], sampled }]) => {
    const joined = sum((i) => mean[i] * weight[i]) / sum((i) => (Number.isNaN(mean[i]) ? 0 : weight[i]));
    return [name, [steps.length === 1 ? mean[first] : joined, share(sampled)]];
  });
  return { sampled: share(main.sampled), values: Object.fromEntries(values) };
}

/** @type {Map<GPU, Promise<Tallies | null>>} */
const unpackedTallies = new Map();

/**
 * Passes to add the calls of a stretch, and their time inside it. If the page has only tallies, the stretch must be
 * whole steps of those.
 * @param {GPU} gpu @param {number} from @param {number} to
 * @param {(name: Name, calls: number, ns: number) => void} add
 */
async function addKernels(gpu, from, to, add) {
  const { whole, origin, tallies: packed, tallyStep } = heldOf(gpu);
  for (const { name, begin, end } of whole ? await heldCalls(gpu) : []) {
    if (end >= from && begin <= to) add(name, 1, Math.min(end, to) - Math.max(begin, from));
  }
  if (!packed) return;
  if (!unpackedTallies.has(gpu)) unpackedTallies.set(gpu, inflate(packed).json());
  const t = await unpackedTallies.get(gpu);
  for (let i = 0, step = 0; t && i < t.step.length; i++) {
    step += t.step[i];
    const begin = gpu.offset + origin + step * tallyStep;
    if (begin >= from && begin < to) add(t.names[t.name[i]], t.begun[i] + (begin === from ? t.carried[i] : 0), t.ns[i]);
  }
}

/** Returns the nearest stretch of whole stored steps. @param {GPU} gpu @param {number} from @param {number} to */
function wholeSteps(gpu, from, to) {
  const { step: finest, tiles } = levelFor(gpu, to - from, SELECTION_POINTS / 4);
  const step = Math.max(finest, heldOf(gpu).tallyStep);
  const origin = gpu.offset + heldOf(gpu).origin;
  const [first, last] = [from, to].map((ns) => Math.round((ns - origin) / step));
  return tiles.length ? [origin + first * step, origin + Math.max(last, first + 1) * step] : [from, to];
}

/** @param {number} from @param {number} to @returns {Promise<Sums>} */
async function addUp(from, to) {
  const rows = new Map(shownTable()?.rows.map((row) => [row.id, row]));
  /** @type {Map<string, Total>} */
  const totals = new Map();
  /** @type {Map<Name, Total>} */
  const byName = new Map();
  const totalOf = (/** @type {Name} */ name) => {
    const row = rows.get(name.groups?.find((id) => rows.has(id)) ?? "");
    const [id, remark] = [row?.id ?? name.id, row?.id.startsWith("grid") ? (name.grid ?? "") : ""];
    const total = totals.get(id) ?? { id, text: String(row?.cells[0] ?? name.text), calls: 0, ns: 0, remark };
    totals.set(id, total);
    byName.set(name, total);
    return total;
  };
  const gpus = [];
  for (const gpu of shownGPUs()) {
    const [begin, end] = wholeSteps(gpu, from, to);
    gpus.push({ ...(await joinSteps(gpu, begin, end, SELECTION_POINTS)), from: begin, to: end });
    await addKernels(gpu, begin, end, (name, calls, ns) => {
      const total = byName.get(name) ?? totalOf(name);
      total.calls += calls;
      total.ns += ns;
    });
  }
  const lacking = (/** @type {GPU} */ gpu) => gpu.reduced || !(heldOf(gpu).whole || heldOf(gpu).tallies);
  const dashed = gpus.some((g) => Object.values(g.values).some(([value, sampled]) => sampled && Number.isNaN(value)));
  const notes = dashed ? ["A metric has no figure here if it is no ratio of sums, or had nothing to divide by."] : [];
  if (shownGPUs().some(lacking)) {
    return { gpus, kernels: [], notes: [...notes, "This file cannot count the kernels of a stretch."] };
  }
  return { gpus, kernels: [...totals.values()].sort((a, b) => b.ns - a.ns), notes };
}
