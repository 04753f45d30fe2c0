// The canvas helpers that all tracks draw with.

import { element, theme } from "./dom.js";
import { stepsIn } from "./unpack.js";
/** @import {Strip} from "./types.js" */

/** The gutter is the pixels left of every plot, which hold its scale. page.css has the same number. */
export const GUTTER = 62;

/**
 * A canvas that is ready to be drawn on, in CSS pixels. x takes a time to a pixel of the plot.
 * @typedef {object} Paper
 * @property {CanvasRenderingContext2D} pen
 * @property {number} width
 * @property {number} height
 * @property {number} from
 * @property {number} to
 * @property {(ns: number) => number} x
 */

/** @param {Element} parent @param {string} label */
export function newCanvas(parent, label) {
  return Object.assign(element(parent, "canvas"), { role: "img", ariaLabel: label });
}

/** @param {HTMLCanvasElement} canvas @param {number} height @param {number[]} stretch @returns {Paper} */
export function paper(canvas, height, [from, to]) {
  canvas.style.height = height + "px";
  const width = Math.max(canvas.clientWidth, GUTTER + 1);
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  const x = (/** @type {number} */ ns) =>
    GUTTER + Math.min(Math.max((ns - from) / (to - from), 0), 1) * (width - GUTTER);
  return { pen, width, height, from, to, x };
}

/** Writes in the gutter. @param {Paper} p @param {string} text @param {number} y */
export function scaleLabel({ pen, height }, text, y) {
  pen.fillStyle = theme("faint");
  pen.textAlign = "right";
  pen.fillText(text, GUTTER - 5, Math.min(Math.max(y, 6), height - 6), GUTTER - 6);
  pen.textAlign = "left";
}

/** Fills a stretch, on whole pixels and at least one. @param {Paper} p @param {number} begin @param {number} end */
export function fillStretch({ pen, x }, begin, end, top = 0, height = 0) {
  const left = Math.round(x(begin));
  pen.fillRect(left, top, Math.max(Math.round(x(end)) - left, 1), height);
}

/** @param {CanvasRenderingContext2D} pen */
export function hatching(pen) {
  const size = 6;
  const tile = new OffscreenCanvas(size, size);
  const tilePen = /** @type {OffscreenCanvasRenderingContext2D} */ (tile.getContext("2d"));
  tilePen.fillStyle = theme("card");
  tilePen.fillRect(0, 0, size, size);
  tilePen.fillStyle = theme("hatch");
  for (let i = 0; i < size; i++) tilePen.fillRect(i, size - 1 - i, 1.5, 1);
  return /** @type {CanvasPattern} */ (pen.createPattern(tile, "repeat"));
}

/**
 * Hatches the time that a strip lacks, and as much of each step's height as was not sampled. What has not been
 * loaded stays blank.
 * @param {Paper} p @param {Strip | undefined} strip @param {(step: number) => number} sampled
 */
export function hatchUnsampled(p, strip, sampled, top = 0, height = p.height) {
  p.pen.fillStyle = hatching(p.pen);
  if (!strip) return;
  const { edges, known } = strip;
  const [from, to] = [Math.max(known[0], p.from), Math.min(known[1], p.to)];
  const [begin, end] = edges.length > 1 ? [edges[0], edges[edges.length - 1]] : [to, to];
  if (from < Math.min(begin, to)) fillStretch(p, from, Math.min(begin, to), top, height);
  if (Math.max(end, from) < to) fillStretch(p, Math.max(end, from), to, top, height);
  const [first, last] = known[0] < known[1] ? stepsIn(strip, p.from, p.to) : [0, 0];
  for (let i = first; i < last; i++) {
    const missing = 1 - sampled(i);
    if (missing > 0.005) fillStretch(p, edges[i], edges[i + 1], top, Math.max(missing * height, 3));
  }
}

/** Says why a time has no step. @param {Strip | undefined} strip @param {number} ns */
export const absentWords = (strip, ns) =>
  strip && strip.known[0] <= ns && ns <= strip.known[1] ? "Not sampled" : "Not loaded";

/** Says how much of a step was sampled, unless all was. @param {number} share */
export function sampledWords(share) {
  if (share > 0.995) return "";
  return share > 0 ? ` (${Math.max(Math.round(100 * share), 1)}% sampled)` : " (not sampled)";
}
