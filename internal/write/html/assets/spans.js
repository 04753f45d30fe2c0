// Draws the spans of a lane, in their colours.

import { element, swatch, theme } from "./dom.js";
import { duration, figure } from "./format.js";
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
 * Returns, for each column of pixels, the share of its time that some spans fill. The list has a hole for a column
 * that none of them touches.
 * @param {Paper} p @param {{begin: number, end: number, idle?: number}[]} spans
 */
export function pixelsOf(p, spans) {
  /** @type {number[]} */
  const filled = Array(p.width + 1);
  for (const span of spans) {
    const [left, right] = [p.x(span.begin), p.x(span.end)];
    const density = span.idle ? Math.max(1 - span.idle / (span.end - span.begin), 0) : 1;
    for (let x = Math.floor(left); x === Math.floor(left) || x < right; x++) {
      const share = density * (Math.min(right, x + 1) - Math.max(left, x));
      filled[x] = Math.min((filled[x] ?? 0) + share, 1);
    }
  }
  return filled;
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
  p.pen.fillStyle = theme("mark");
  pixelsOf(p, spans).forEach((filled, x) => {
    p.pen.globalAlpha = 0.3 + 0.7 * filled;
    p.pen.fillRect(x, 0, 1, p.height);
  });
  p.pen.globalAlpha = 1;
}

/** @param {Span} span */
export function spanTitle({ name, count, mixed }) {
  if (count === 1) return name.text;
  return `${figure(count, "count")} joined: ${mixed ? "several, such as " : ""}${name.text}`;
}

/** A step shows its length, so that a slow one can be compared with its neighbour. @param {Span} span */
const stepTitle = (span) =>
  spanTitle(span) + (span.count === 1 && !span.cut ? ", " + duration(span.end - span.begin) : "");

/**
 * Draws each wide event as a box. The others are stacked in each column of pixels, as high as they fill its time.
 * @param {Paper} p @param {Span[]} spans @param {number} top
 * @param {(span: Span) => string} colour @param {(span: Span) => string} ink
 */
export function drawSpans(p, spans, top, colour, ink, title = spanTitle) {
  const { pen } = p;
  const height = LANE_HEIGHT - 2;
  const width = (/** @type {Span} */ span) => p.x(span.end) - p.x(span.begin);
  /** @type {Map<string, Span[]>} */
  const byColour = new Map();
  for (const span of spans) {
    const own = colour(span);
    if (!byColour.get(own)?.push(span)) byColour.set(own, [span]);
  }
  // The faint column shows an event that is far too short to fill any of its height.
  pen.fillStyle = theme("rule");
  pixelsOf(p, spans).forEach((filled, x) => pen.fillRect(x, top + 1, 1, height * (1 - filled)));
  const stacked = new Float32Array(p.width + 1);
  for (const own of [...byColour.keys()].sort()) {
    pen.fillStyle = own;
    pixelsOf(p, byColour.get(own) ?? []).forEach((filled, x) => {
      const share = Math.min(filled, 1 - stacked[x]);
      stacked[x] += share;
      pen.fillRect(x, top + 1 + height * (1 - stacked[x]), 1, height * share);
    });
  }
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
    pen.fillText(title(span), p.x(span.begin) + 4, top + LANE_HEIGHT / 2 + 1);
    pen.restore();
  }
}

/**
 * Draws a lane, in which the chosen calls stand out.
 * @param {Paper} p @param {Lane} lane @param {number} top @param {GPU} gpu
 */
export function drawLane(p, lane, top, gpu) {
  const { pen } = p;
  const colours = new Map(colouredRows().map(({ span }) => [span, nameColour(span)]));
  const colour = (/** @type {Span} */ { mixed, name }) =>
    lane.kernel ? (!mixed && colours.get(name.id)) || OTHER_COLOUR : RANGE_COLOUR;
  const spans = spansIn(lane, p.from, p.to);
  const dims = !isStepLane(lane) && chosenIDs().some((id) => id.startsWith("r") !== lane.kernel);
  const ink = theme("faint");
  const isMarked = markedSpans();
  const dimmed = (/** @type {Span} */ span) => dims && !isMarked(span);
  drawSpans(p, spans, top, (span) => colour(span) + (dimmed(span) ? "50" : ""),
    (span) => (dimmed(span) ? ink : SPAN_INK), isStepLane(lane) ? stepTitle : spanTitle);
  if (!dims) return;
  const marked = spans.filter(isMarked);
  pen.fillStyle = pen.strokeStyle = theme("ink");
  pixelsOf(p, marked).forEach((_, x) => pen.fillRect(x, top + LANE_HEIGHT - 3, 1, 2));
  const [begin, end] = state.call;
  const holdsCall = (/** @type {Span} */ s) =>
    s.count > 1 ? s.begin <= begin && end <= s.end : s.begin === begin && isMarked(s);
  pen.lineWidth = 2;
  if (gpu === model.gpus[state.on] && spans.some(holdsCall)) {
    pen.strokeRect(p.x(begin), top + 1, p.x(end) - p.x(begin), LANE_HEIGHT - 2);
  }
}
