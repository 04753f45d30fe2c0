// The tracks of figures: charts, and the map of XCCs.

import { drawChart, lineColour, unitIn, valueRange } from "./chart.js";
import { button, element, setOptions, swatch, theme } from "./dom.js";
import { duration, figure, moment } from "./format.js";
import { markCalls } from "./spans.js";
import { absentWords, fillStretch, hatchUnsampled, newCanvas, paper, sampledWords, scaleLabel } from "./paint.js";
import { model } from "./source.js";
import { visibleTime, shownXCC, state, update } from "./state.js";
import { stepAt, stepsIn } from "./unpack.js";
/** @import {Chart, Frame, GPU, Lane, Series, Strip} from "./types.js" */

/** What has been fetched of a GPU. @typedef {{gpu: GPU, frame?: Frame, lanes: Lane[]}} Fetched */

/**
 * @typedef {object} Track
 * @property {HTMLCanvasElement} canvas
 * @property {() => void} draw
 * @property {(ns: number, y: number) => string} describe says what lies at a time, and a height in pixels
 * @property {(ns: number, y: number, range: boolean) => void} [choose] what lies there. Where y is negative, that is a
 *   kernel unless range is set.
 */

/** The number of digits that can be trusted in a band and in the map. The offline page keeps fewer. */
export const roughDigits = () => (model.served ? 3 : 2);

/** @param {Element} parent @param {string} title */
export function trackRow(parent, title) {
  const row = element(parent, "div", "track");
  const label = element(row, "div", "label");
  return { label, canvas: newCanvas(element(row, "div", "plot"), title) };
}

/** @param {Strip} strip @param {number} step */
function stepWords({ edges, singles }, step) {
  const length = edges[step + 1] - edges[step];
  return `${duration(length)} from ${moment(edges[step], singles ? 10 : length / 10)}`;
}

/** @param {string} name */
const isHidden = (name) => state.hide.split(",").includes(name);

/** @param {string} name */
function toggleLine(name) {
  const others = state.hide.split(",").filter((hidden) => hidden && hidden !== name);
  update({ hide: (isHidden(name) ? others : [...others, name]).join(",") });
}

/**
 * @param {Element} parent @param {Fetched} fetched @param {Chart} chart
 * @param {Fetched[]} all that share its scale @returns {Track}
 */
export function chartTrack(parent, fetched, chart, all) {
  const { label, canvas } = trackRow(parent, chart.title || chart.lines[0].title);
  const { unit } = chart.lines[0];
  const peak = chart.peak && unit !== "%" && shownXCC() < 0 ? ` (peak ${figure(chart.peak, unit)})` : "";
  if (chart.title) element(label, "b", "", chart.title + peak);
  const keys = chart.lines.map((series) => {
    const key = button(label, "", () => toggleLine(series.name), "key");
    key.title = series.approximate ? `${series.name}: ${series.approximate}` : series.name;
    swatch(key, lineColour(chart, series));
    element(key, "span", "", series.title + (series.approximate && " ~"));
    return { series, key, output: element(key, "samp") };
  });
  const visible = () => chart.lines.filter(({ name }) => !isHidden(name));
  return {
    canvas,
    draw() {
      for (const { series, key } of keys) key.ariaPressed = String(!isHidden(series.name));
      const p = paper(canvas, Math.max(chart.title ? 84 : 56, 18 * keys.length + 22), visibleTime());
      const range = valueRange(all.map(({ frame }) => frame?.main), visible(), p.from, p.to);
      markCalls(p, fetched.lanes);
      drawChart(p, chart, visible(), fetched.frame?.main, range);
    },
    describe(ns) {
      const strip = fetched.frame?.main;
      const step = stepAt(strip, ns);
      const words = [];
      for (const { series, output } of keys) {
        const line = strip?.lines[series.name];
        const unit = unitIn(series, strip);
        output.textContent = Number.isNaN(ns) ? "" : figure(line?.mean[step], unit);
        if (!line || step < 0 || isHidden(series.name)) continue;
        const [min, max] = [line.min, line.max].map((values) => figure(values?.[step], unit, roughDigits()));
        const band = min === max ? "" : `, from ${min} to ${max}`;
        words.push(`${series.title}: ${output.textContent}${band}${sampledWords(line.sampled[step])}`);
      }
      return strip && step >= 0 ? [stepWords(strip, step), ...words].join("\n") : absentWords(strip, ns);
    },
  };
}

/** @param {GPU} gpu */
export const heatName = (gpu) => (gpu.heat.includes(state.heat) ? state.heat : (gpu.heat[0] ?? ""));

/** @param {GPU} gpu */
export const allSeries = (gpu) => [...gpu.charts, ...gpu.others].flatMap((chart) => chart.lines);

/** @param {Element} parent @param {Fetched} fetched @returns {Track} */
export function heatTrack(parent, fetched) {
  const rowHeight = 13;
  const { gpu } = fetched;
  const { label, canvas } = trackRow(parent, "Each XCC");
  const find = (/** @type {string} */ name) => /** @type {Series} */ (allSeries(gpu).find((s) => s.name === name));
  element(label, "b", "", "Each XCC");
  const select = Object.assign(element(label, "select"), { ariaLabel: "Series of each XCC" });
  setOptions(select, gpu.heat.map((name) => [name, find(name).title]));
  select.onchange = () => update({ heat: select.value });
  element(label, "div", "ramp");
  const ends = element(label, "div", "ends");
  const [low, high] = [element(ends, "span"), element(ends, "span")];
  return {
    canvas,
    draw() {
      const series = find(heatName(gpu));
      select.value = series.name;
      const p = paper(canvas, gpu.xccs * rowHeight, visibleTime());
      const strips = fetched.frame?.xccs ?? [];
      const [least, most] = valueRange(strips, [series], p.from, p.to);
      low.textContent = figure(least, unitIn(series, strips[0]), roughDigits());
      high.textContent = figure(most, unitIn(series, strips[0]), roughDigits());
      const shades = heatShades();
      for (let xcc = 0; xcc < gpu.xccs; xcc++) {
        const [strip, top] = [strips.at(xcc), xcc * rowHeight];
        const line = strip?.lines[series.name];
        scaleLabel(p, "XCC " + xcc, top + rowHeight / 2);
        const [first, last] = strip && line ? stepsIn(strip, p.from, p.to) : [0, 0];
        for (let i = first; i < last && strip && line; i++) {
          if (Number.isNaN(line.mean[i])) continue;
          p.pen.fillStyle = shades[Math.round(((line.mean[i] - least) / (most - least || 1)) * (shades.length - 1))];
          fillStretch(p, strip.edges[i], strip.edges[i + 1], top, rowHeight - 1);
        }
        hatchUnsampled(p, strip, (i) => line?.sampled[i] ?? 1, top, rowHeight - 1);
      }
    },
    describe(ns, y) {
      const series = find(heatName(gpu));
      const pointed = Math.min(Math.floor(y / rowHeight), gpu.xccs - 1);
      const xccs = y < 0 ? [...Array(gpu.xccs).keys()] : [pointed];
      const words = xccs.map((xcc) => {
        const strip = fetched.frame?.xccs[xcc];
        const [step, line] = [stepAt(strip, ns), strip?.lines[series.name]];
        if (!strip || !line || step < 0) return `XCC ${xcc}: ${absentWords(strip, ns).toLowerCase()}`;
        if (line.sampled[step] === 0) return `XCC ${xcc}: not sampled`;
        const value = figure(line.mean[step], unitIn(series, strip), roughDigits());
        return `XCC ${xcc}: ${value}${sampledWords(line.sampled[step])}, ${stepWords(strip, step)}`;
      });
      return [series.title, ...words].join("\n");
    },
  };
}

/** Returns the colours of the ramp, from cold to hot. */
function heatShades() {
  const [cold, hot] = ["cold", "hot"].map((name) => [1, 3, 5].map((at) => parseInt(theme(name).slice(at, at + 2), 16)));
  const shade = (/** @type {number} */ share) => cold.map((c, i) => Math.round(c + (hot[i] - c) * share));
  return Array.from({ length: 64 }, (_, i) => `rgb(${shade(i / 63)})`);
}
