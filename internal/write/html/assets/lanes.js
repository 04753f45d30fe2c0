// The tracks of events: phases, kernels, ranges and marks.

import { element, swatch, theme } from "./dom.js";
import { duration, moment } from "./format.js";
import { GUTTER, fillStretch, hatchUnsampled, hatching, paper } from "./paint.js";
import { getWholeLanes, model } from "./source.js";
import { chosenRow, visibleTime, state } from "./state.js";
import { trackRow } from "./tracks.js";
import { spansIn, stepAt } from "./unpack.js";
/** @import {Paper} from "./paint.js" */
/** @import {Fetched, Track} from "./tracks.js" */
/** @import {Lane, Span} from "./types.js" */

const LANE_HEIGHT = 20;
const KERNEL_COLOURS = ["#8fb8ee", "#f3b47e", "#7fd0bd", "#d8b0e8", "#f0a3b4", "#cfd582", "#9bdff0", "#c9ab94"];
const OTHER_COLOUR = "#b6bec9";
const RANGE_COLOUR = "#ecdcb0";
const SPAN_INK = "#1c2430";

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

const markedID = () => chosenRow()?.row.span ?? state.chosen;

/** Tints the time of the chosen kernel's calls. @param {Paper} p @param {Lane[]} lanes */
export function markCalls(p, lanes) {
  if (!state.chosen) return;
  const id = markedID();
  p.pen.fillStyle = theme("mark");
  for (const lane of lanes) {
    for (const span of visibleSpans(p, lane, (s) => s.name.id === id && !s.mixed)) {
      fillStretch(p, span.begin, span.end, 0, p.height);
    }
  }
}

/**
 * Returns the wanted spans that are visible. Of those that end in one pixel, only the longest is drawn.
 * @param {Paper} p @param {Lane} lane @param {(span: Span) => boolean} wanted
 */
function visibleSpans(p, lane, wanted) {
  /** @type {Map<number, Span>} */
  const byPixel = new Map();
  for (const span of spansIn(lane, p.from, p.to).filter(wanted)) {
    const pixel = Math.round(p.x(span.end));
    const other = byPixel.get(pixel);
    if (!other || span.end - span.begin > other.end - other.begin) byPixel.set(pixel, span);
  }
  return byPixel.values();
}

/** @param {Paper} p @param {Span} span @param {number} top @param {string} colour @param {string} ink */
function drawSpan(p, span, top, colour, ink) {
  const { pen } = p;
  const [left, right] = [p.x(span.begin), p.x(span.end)];
  pen.fillStyle = colour;
  fillStretch(p, span.begin, span.end, top + 1, LANE_HEIGHT - 2);
  if (right - left > 4 && span.end < p.to) pen.clearRect(Math.round(right) - 1, top, 1, LANE_HEIGHT);
  if (right - left < 28) return;
  pen.save();
  pen.beginPath();
  pen.rect(left, top, right - left - 3, LANE_HEIGHT);
  pen.clip();
  pen.fillStyle = ink;
  pen.fillText(spanTitle(span), left + 4, top + LANE_HEIGHT / 2 + 1);
  pen.restore();
}

/** @param {Span} span */
function spanTitle({ name, count, mixed }) {
  if (mixed) return `${count} events, such as ${name.text}`;
  return count > 1 ? `${count} × ${name.text}` : name.text;
}

/** @param {Span} span */
function spanWords(span) {
  const length = span.end - span.begin;
  return `${spanTitle(span)}\n${duration(length)} from ${moment(span.begin, (length + 1) / 100)}`;
}

/** Returns the span at a time, or one within two pixels. @param {Lane} lane @param {number} ns @param {number} width */
function spanNear(lane, ns, width) {
  const [from, to] = visibleTime();
  const slack = (2 * (to - from)) / (width - GUTTER);
  return spansIn(lane, ns, ns)[0] ?? spansIn(lane, ns - slack, ns + slack).at(0);
}

/** @param {Element} parent @param {Fetched} fetched @param {string} title @returns {Track} */
export function phaseTrack(parent, fetched, title) {
  const { label, canvas } = trackRow(parent, title);
  element(label, "b", "", title);
  const { phases, offset } = fetched.gpu;
  /** @type {Lane} */
  const lane = { title, kernel: false, gpu: -1, pid: 0, spans: [] };
  for (let i = 0; i < phases.length; i += 3) {
    const name = { id: "kind" + phases[i + 2], text: model.kinds[phases[i + 2]] };
    lane.spans.push({ begin: offset + phases[i], end: offset + phases[i + 1], name, count: 1, mixed: false });
  }
  return {
    canvas,
    draw() {
      const p = paper(canvas, LANE_HEIGHT, visibleTime());
      const colours = new Map(model.kinds.map((_, i) => ["kind" + i, theme("kind" + i)]));
      const idleInk = theme("ink");
      for (const span of visibleSpans(p, lane, () => true)) {
        drawSpan(p, span, 0, colours.get(span.name.id) ?? "", span.name.text === "idle" ? idleInk : "#fff");
      }
      const strip = fetched.frame?.main;
      hatchUnsampled(p, strip, (i) => strip?.sampled[i] ?? 0);
    },
    describe(ns) {
      const strip = fetched.frame?.main;
      if (!strip?.sampled[stepAt(strip, ns)]) return "Not sampled";
      const span = spanNear(lane, ns, canvas.clientWidth);
      return span ? spanWords(span) : "";
    },
  };
}

/** @param {Element} parent @param {Fetched} fetched @returns {Track} */
export function laneTrack(parent, fetched) {
  const { label, canvas } = trackRow(parent, "Kernels and ranges");
  label.classList.add("lanes");
  const whole = getWholeLanes(fetched.gpu);
  // Events are saved late, so a capture that was cut lacks the last ones.
  const ends = whole.map((lane) => lane.spans.at(-1)?.end ?? 0);
  const tracedUntil = fetched.gpu.cut && ends.length ? Math.max(...ends) : Infinity;
  /** The rows keep their places while a server gives finer lanes for a part of the time. */
  const rows = () => {
    const isNew = (/** @type {Lane} */ lane) => !whole.some((old) => sameLane(old, lane));
    const kept = whole.map((old) => fetched.lanes.find((lane) => sameLane(old, lane)) ?? { ...old, spans: [] });
    return [...kept, ...fetched.lanes.filter(isNew)];
  };
  /** @param {number} ns @param {number} y */
  const spansAt = (ns, y) => {
    const pointed = y < 0 ? rows() : rows().slice(y / LANE_HEIGHT, y / LANE_HEIGHT + 1);
    return pointed.flatMap((lane) => spanNear(lane, ns, canvas.clientWidth) ?? []);
  };
  return {
    canvas,
    draw() {
      const lanes = rows();
      /** @type {HTMLElement} */ (label.parentElement).hidden = lanes.length === 0;
      if (lanes.length === 0) return;
      label.replaceChildren();
      const p = paper(canvas, lanes.length * LANE_HEIGHT, visibleTime());
      const id = markedID();
      for (const [row, lane] of lanes.entries()) {
        element(label, "div", "lane", lane.title);
        drawLane(p, lane, row * LANE_HEIGHT, id);
      }
      p.pen.fillStyle = hatching(p.pen);
      if (tracedUntil < p.to) fillStretch(p, tracedUntil, p.to, 0, p.height);
    },
    describe: (ns, y) => (ns > tracedUntil ? "Not traced" : spansAt(ns, y).map(spanWords).join("\n")),
    spanAt: (ns, y) => spansAt(ns, y).at(-1),
  };
}

/** @param {Lane} a @param {Lane} b */
const sameLane = (a, b) => a.title === b.title && a.pid === b.pid;

/** @param {Paper} p @param {Lane} lane @param {number} top @param {string} id of the name whose calls stand out */
function drawLane(p, lane, top, id) {
  const colour = (/** @type {Span} */ span) => (span.mixed && lane.kernel ? OTHER_COLOUR : nameColour(span.name.id));
  const marked = (/** @type {Span} */ span) => span.name.id === id && !span.mixed;
  const dims = id.startsWith(lane.kernel ? "k" : "r");
  const [ink, outline] = [dims ? theme("faint") : SPAN_INK, theme("ink")];
  for (const span of visibleSpans(p, lane, (s) => !marked(s))) {
    drawSpan(p, span, top, colour(span) + (dims ? "38" : ""), ink);
  }
  for (const span of visibleSpans(p, lane, marked)) {
    drawSpan(p, span, top, colour(span), SPAN_INK);
    p.pen.fillStyle = outline;
    fillStretch(p, span.begin, span.end, top + LANE_HEIGHT - 3, 2);
    if (span.begin !== state.call[0]) continue;
    p.pen.strokeStyle = outline;
    p.pen.lineWidth = 2;
    p.pen.strokeRect(p.x(span.begin), top + 1, p.x(span.end) - p.x(span.begin), LANE_HEIGHT - 2);
  }
}
