// Draws the spans of a lane, in their colours.

import { element, swatch, theme } from "./dom.js";
import { figure } from "./format.js";
import { chosenIDs, havingOneOf } from "./rows.js";
import { isStepLane, model } from "./source.js";
import { state } from "./state.js";
import { spansIn } from "./unpack.js";
/** @import {Paper} from "./paint.js" */
/** @import {GPU, Lane, Span} from "./types.js" */

export const LANE_HEIGHT = 20;
const KERNEL_COLOURS = ["#8fb8ee", "#f3b47e", "#7fd0bd", "#d8b0e8", "#f0a3b4", "#cfd582", "#9bdff0", "#c9ab94"];
const OTHER_COLOUR = "#b6bec9";
const RANGE_COLOUR = "#ecdcb0";
const SPAN_INK = "#1c2430";
/** A single event is drawn as a box of its own from this many pixels on. */
const BOX_WIDTH = 4;

/** The kernels with most time have colours of their own. */
const colouredRows = () => model.scope?.kernels.rows.slice(0, KERNEL_COLOURS.length) ?? [];

/** @param {string} id of a name */
export function nameColour(id) {
  if (id.startsWith("r")) return RANGE_COLOUR;
  return KERNEL_COLOURS[colouredRows().findIndex((row) => row.span === id)] ?? OTHER_COLOUR;
}

/** Explains every colour of the timeline that has no key beside its track. @param {HTMLElement} parent */
export function drawLegend(parent) {
  parent.replaceChildren();
  const add = (/** @type {string} */ colour, /** @type {string} */ text) => {
    const item = element(parent, "span");
    swatch(item, colour);
    item.append(text);
  };
  add("var(--hatched)", "not sampled");
  model.kinds.forEach((kind, i) => add(`var(--kind${i})`, kind));
  for (const row of colouredRows()) add(nameColour(row.span), String(row.cells[0]));
  add(OTHER_COLOUR, "other kernels, or several");
  add(RANGE_COLOUR, "ranges and marks");
  add("var(--mark)", "calls of the chosen one");
}

/**
 * Returns, for each column of pixels, the share of its time that some spans fill, and the span that fills most.
 * @template {{begin: number, end: number, idle?: number}} S
 * @param {Paper} p @param {S[]} spans
 */
export function pixelsOf(p, spans) {
  const [filled, most] = [new Float32Array(p.width + 1), new Float32Array(p.width + 1)];
  /** @type {(S | undefined)[]} */
  const leading = Array(p.width + 1);
  for (const span of spans) {
    const [left, right] = [p.x(span.begin), p.x(span.end)];
    const density = span.idle ? Math.max(1 - span.idle / (span.end - span.begin), 0) : 1;
    for (let x = Math.floor(left); x === Math.floor(left) || x < right; x++) {
      const share = density * (Math.min(right, x + 1) - Math.max(left, x));
      filled[x] = Math.min(filled[x] + share, 1);
      if (share >= most[x]) [most[x], leading[x]] = [share, span];
    }
  }
  return { filled, leading };
}

/** Returns a test of whether a span is all of chosen calls. */
function markedSpans() {
  const marked = havingOneOf(chosenIDs());
  return (/** @type {Span} */ span) => !span.mixed && marked(span.name);
}

/** Tints the time of the chosen calls. @param {Paper} p @param {Lane[]} lanes */
export function markCalls(p, lanes) {
  if (!state.chosen) return;
  const marked = markedSpans();
  const spans = lanes.flatMap((lane) => (isStepLane(lane) ? [] : spansIn(lane, p.from, p.to).filter(marked)));
  const { filled, leading } = pixelsOf(p, spans);
  p.pen.fillStyle = theme("mark");
  leading.forEach((_, x) => {
    p.pen.globalAlpha = 0.3 + 0.7 * filled[x];
    p.pen.fillRect(x, 0, 1, p.height);
  });
  p.pen.globalAlpha = 1;
}

/** @param {Span} span */
export function spanTitle({ name, count, mixed }) {
  if (count === 1) return name.text;
  return `${figure(count, "count")} joined: ${mixed ? "several, such as " : ""}${name.text}`;
}

/**
 * Draws each wide event as a box. The others fill each column of pixels as far as they fill its time.
 * @param {Paper} p @param {Span[]} spans @param {number} top
 * @param {(span: Span) => string} colour @param {(span: Span) => string} ink
 */
export function drawSpans(p, spans, top, colour, ink) {
  const { pen } = p;
  const height = LANE_HEIGHT - 2;
  const width = (/** @type {Span} */ span) => p.x(span.end) - p.x(span.begin);
  const { filled, leading } = pixelsOf(p, spans);
  leading.forEach((span, x) => {
    const solid = filled[x] * height;
    pen.fillStyle = span ? colour(span) : "";
    pen.fillRect(x, top + 1 + height - solid, 1, solid);
    pen.globalAlpha = 0.4;
    pen.fillRect(x, top + 1, 1, height - solid);
    pen.globalAlpha = 1;
  });
  for (const span of spans.filter((span) => width(span) >= BOX_WIDTH)) {
    // An edge is darker than the box, so that it cannot be taken for a gap.
    pen.fillStyle = "#0004";
    if (span.count === 1 && span.begin >= p.from) pen.fillRect(Math.floor(p.x(span.begin)), top + 1, 1, height);
    if (width(span) < 28) continue;
    pen.save();
    pen.beginPath();
    pen.rect(p.x(span.begin), top, width(span) - 3, LANE_HEIGHT);
    pen.clip();
    pen.fillStyle = ink(span);
    pen.fillText(spanTitle(span), p.x(span.begin) + 4, top + LANE_HEIGHT / 2 + 1);
    pen.restore();
  }
}

/**
 * Draws a lane, in which the chosen calls stand out.
 * @param {Paper} p @param {Lane} lane @param {number} top @param {GPU} gpu
 */
export function drawLane(p, lane, top, gpu) {
  const { pen } = p;
  const colour = (/** @type {Span} */ span) => (span.mixed && lane.kernel ? OTHER_COLOUR : nameColour(span.name.id));
  const spans = spansIn(lane, p.from, p.to);
  const dims = !isStepLane(lane) && chosenIDs().some((id) => id.startsWith("r") !== lane.kernel);
  const ink = dims ? theme("faint") : SPAN_INK;
  drawSpans(p, spans, top, (span) => colour(span) + (dims ? "50" : ""), () => ink);
  if (!dims) return;
  const marked = spans.filter(markedSpans());
  drawSpans(p, marked, top, colour, () => SPAN_INK);
  pen.fillStyle = pen.strokeStyle = theme("ink");
  pixelsOf(p, marked).leading.forEach((_, x) => pen.fillRect(x, top + LANE_HEIGHT - 3, 1, 2));
  const call = gpu === model.gpus[state.on] && marked.find((s) => s.begin === state.call[0] && s.count === 1);
  pen.lineWidth = 2;
  if (call) pen.strokeRect(p.x(call.begin), top + 1, p.x(call.end) - p.x(call.begin), LANE_HEIGHT - 2);
}
