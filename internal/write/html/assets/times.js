// The plot of every step's time.

import { button, element, showTip, theme } from "./dom.js";
import { duration, figure, roundUp, stretchWords } from "./format.js";
import { GUTTER, newCanvas, paper, scaleLabel } from "./paint.js";
import { model } from "./source.js";
import { onWords } from "./spot.js";
import { shownGPUs, state } from "./state.js";
import { chooseStep } from "./steps.js";
/** @import {GPU, StepSeries} from "./types.js" */

/** @typedef {{gpu: GPU, number: number, begin: number, end: number, slow: boolean, warmup: boolean}} Step */

/** Returns the steps of a series, with every slow one even if the series is only a sample. @param {StepSeries} s */
function unpackSteps(s) {
  /** @type {Map<number, Step>} */
  const steps = new Map();
  /** @param {{number: number, begin: number, end: number}} step @param {boolean} slow */
  const add = ({ number, begin, end }, slow) =>
    steps.set(number, { gpu: model.gpus[s.gpu], number, begin, end, slow, warmup: number < s.warmup });
  for (let i = 0, end = 0, number = 0; i < s.steps.length; i += 3) {
    const begin = end + s.steps[i];
    [end, number] = [begin + s.steps[i + 1], number + s.steps[i + 2]];
    add({ number, begin, end }, false);
  }
  for (const slow of s.slow) add(slow, true);
  return [...steps.values()];
}

/** @param {Step} step */
const stepLength = (step) => step.end - step.begin;

/** @param {HTMLElement} parent @param {StepSeries[]} all */
export function drawStepTimes(parent, all) {
  const own = all.filter(({ gpu }) => shownGPUs().includes(model.gpus[gpu]));
  const series = own.length ? own : all;
  const steps = series.flatMap(unpackSteps);
  if (steps.length === 0) return;
  const sampled = series.some((s) => s.steps.length / 3 < s.count);
  element(parent, "h3", "", sampled ? "Time of an even sample of the steps, and of the slowest" : "Time of each step");
  const canvas = newCanvas(parent, "Time of each step");
  const count = Math.max(...series.map((s) => s.count));
  const p = paper(canvas, 112, [-0.5 - count / 100, count - 0.5 + count / 100]);
  // A warm-up can take far longer, and would flatten the rest. It is drawn at the top.
  const high = 1.08 * steps.reduce((most, s) => Math.max(most, s.warmup ? 0 : stepLength(s)), 1);
  const y = (/** @type {number} */ ns) => p.height - 2 - Math.min(ns / high, 1) * (p.height - 7);
  for (let ns = 0, tick = roundUp(high / 4); ns <= high; ns += tick) {
    p.pen.fillStyle = theme("rule");
    p.pen.fillRect(GUTTER, Math.round(y(ns)), p.width, 1);
    scaleLabel(p, duration(ns), y(ns));
  }
  const [usual, slow, warming, ink] = ["kind1", "alert", "hatch", "ink"].map(theme);
  for (const step of steps.toSorted((a, b) => Number(a.slow) - Number(b.slow))) {
    const [x, top, size] = [p.x(step.number), y(stepLength(step)), step.slow ? 6 : count < 200 ? 4 : 2];
    p.pen.fillStyle = step.warmup ? warming : step.slow ? slow : usual;
    p.pen.fillRect(x - size / 2, top - size / 2, size, size);
    p.pen.strokeStyle = ink;
    if (step.begin === state.step[0] && step.gpu === model.gpus[state.on]) p.pen.strokeRect(x - 6, top - 6, 12, 12);
  }
  const ends = element(parent, "div", "ends");
  for (const text of ["step 1", figure(count, "count")]) element(ends, "span", "", text);
  element(parent, "p", "note", "Click a step to zoom to it. Red is slow, and grey is warm-up.");

  const nearest = (/** @type {MouseEvent} */ { offsetX, offsetY }) => {
    const far = (/** @type {Step} */ s) =>
      Math.hypot(p.x(s.number) - offsetX, y(stepLength(s)) - offsetY) - (s.slow ? 6 : 0);
    return steps.reduce((a, b) => (far(b) < far(a) ? b : a));
  };
  const choose = (/** @type {Step} */ step) => {
    showTip();
    chooseStep(step.gpu, [step.begin, step.end]);
  };
  canvas.onpointermove = (event) => {
    const { number, begin, end, gpu } = nearest(event);
    const words = `Step ${figure(number + 1, "count")}${onWords(gpu)}\n${stretchWords(begin, end)}`;
    showTip(words, event.clientX, event.clientY);
  };
  canvas.onpointerleave = () => showTip();
  canvas.onclick = (event) => choose(nearest(event));
  const slowest = steps.filter((s) => s.slow && !s.warmup).sort((a, b) => stepLength(b) - stepLength(a));
  const links = element(parent, "div", "legend");
  if (slowest.length) element(links, "span", "", "Slowest:");
  for (const step of slowest.slice(0, 4)) {
    const text = `step ${figure(step.number + 1, "count")}, ${duration(stepLength(step))}${onWords(step.gpu)}`;
    button(links, text, () => choose(step), "link");
  }
}
