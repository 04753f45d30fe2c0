// Draws the lines of a chart over time, with their bands and its scale.

import { theme } from "./dom.js";
import { figure, roundUp } from "./format.js";
import { GUTTER, hatchUnsampled, scaleLabel } from "./paint.js";
import { stepsIn } from "./unpack.js";
/** @import {Paper} from "./paint.js" */
/** @import {Chart, Series, Strip} from "./types.js" */

const LINE_COLOURS = ["#2f74d8", "#0d9480", "#d6497f", "#9a72d9", "#a67f10", "#7c8794"];
const NAMED_COLOURS = new Map([
  ["memory_bandwidth", "#7aa7ea"], ["read_bandwidth", "#0a7564"],
  ["mfma_util", "#d9650f"], ["valu_util", "#9a72d9"], ["gpu_busy", "#7c8794"],
]);

/** @param {Chart} chart @param {Series} series */
export const lineColour = (chart, series) =>
  NAMED_COLOURS.get(series.name) ?? LINE_COLOURS[chart.lines.indexOf(series) % LINE_COLOURS.length];

/** In single samples, a counter is a count and not a rate. @param {Series} series @param {Strip} [strip] */
export const unitIn = (series, strip) => (series.counter && strip?.singles ? "count" : series.unit);

/**
 * Returns the least and the greatest value of some series in the visible time, widened to include zero.
 * @param {(Strip | undefined)[]} strips @param {Series[]} lines @param {number} from @param {number} to
 */
export function valueRange(strips, lines, from, to) {
  let [least, most] = [0, 0];
  for (const strip of strips) {
    const [first, last] = strip ? stepsIn(strip, from, to) : [0, 0];
    for (const line of lines.flatMap(({ name }) => strip?.lines[name] ?? [])) {
      const [min, max] = [line.min ?? line.mean, line.max ?? line.mean];
      for (let i = first; i < last; i++) {
        if (min[i] < least) least = min[i];
        if (max[i] > most) most = max[i];
      }
    }
  }
  return [least, most];
}

/**
 * @param {Paper} p @param {Chart} chart @param {Series[]} lines those of the chart to draw
 * @param {Strip | undefined} strip @param {number[]} range of the values
 */
export function drawChart(p, chart, lines, strip, [least, most]) {
  const { pen } = p;
  const unit = unitIn(chart.lines[0], strip);
  const tick = roundUp((most - least || 1) / 3);
  const [low, high] = [Math.floor(least / tick) * tick, Math.max(most * 1.04, tick)];
  const y = (/** @type {number} */ value) => p.height - 3 - ((value - low) / (high - low)) * (p.height - 8);
  const drawn = lines.filter(({ name }) => strip?.lines[name]);
  const shares = strip ? [strip.sampled, ...drawn.map(({ name }) => strip.lines[name].sampled)] : [];
  hatchUnsampled(p, strip, (i) => Math.min(...shares.map((share) => share[i])));
  for (let value = low; value <= high; value += tick) {
    pen.fillStyle = theme("rule");
    pen.fillRect(GUTTER, Math.round(y(value)), p.width, 1);
    scaleLabel(p, figure(value, unit), y(value));
  }
  if (!strip) return;
  const [first, last] = stepsIn(strip, p.from, p.to);
  const xs = strip.edges.slice(first, last + 1).map(p.x);
  pen.globalAlpha = 0.13;
  for (const series of drawn) {
    const { min, max } = strip.lines[series.name];
    pen.fillStyle = lineColour(chart, series);
    pen.beginPath();
    for (let i = first; i < last && min && max; i++) {
      pen.rect(xs[i - first], y(max[i]), xs[i - first + 1] - xs[i - first], y(min[i]) - y(max[i]));
    }
    pen.fill();
  }
  pen.globalAlpha = 1;
  pen.lineJoin = "bevel";
  for (const [n, series] of drawn.entries()) {
    const { mean } = strip.lines[series.name];
    // A line is wider than those drawn over it, so that it shows where they are equal.
    pen.lineWidth = [1.25, 2][drawn.length - 1 - n] ?? 4.5;
    pen.strokeStyle = lineColour(chart, series);
    pen.beginPath();
    for (let i = first; i < last; i++) {
      if (Number.isNaN(mean[i])) continue;
      if (i === first || Number.isNaN(mean[i - 1])) pen.moveTo(xs[i - first], y(mean[i]));
      else pen.lineTo(xs[i - first], y(mean[i]));
      pen.lineTo(xs[i - first + 1], y(mean[i]));
    }
    pen.stroke();
  }
}
