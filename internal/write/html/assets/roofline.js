// The roofline: FLOP/s against FLOPs per byte of memory traffic, on logarithmic axes.

import { chooseRow } from "./actions.js";
import { $, button, element, rebuild, showTip, swatch } from "./dom.js";
import { duration, figure } from "./format.js";
import { shownScope } from "./rows.js";
import { model } from "./source.js";
import { nameColour } from "./spans.js";
import { state } from "./state.js";
/** @import {Roofline, Scope} from "./types.js" */

/** @param {Element} parent @param {string} tag @param {Record<string, string | number>} attributes */
function shape(parent, tag, attributes, text = "") {
  const made = /** @type {SVGElement} */ (document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.textContent = text;
  return parent.appendChild(made);
}

/**
 * Spans whole powers of ten around some values, but no more than seven.
 * @param {number[]} values @param {number} from @param {number} to
 */
function logScale(values, from, to) {
  const high = Math.ceil(Math.log10(Math.max(...values)) + 0.1);
  const low = Math.max(Math.floor(Math.log10(Math.min(...values)) - 0.1), high - 7);
  const scale = (/** @type {number} */ v) => from + (Math.max(Math.log10(v) - low, 0) / (high - low)) * (to - from);
  return Object.assign(scale, { ticks: Array.from({ length: high - low + 1 }, (_, i) => 10 ** (low + i)) });
}

export function drawRoofline() {
  const [card, scope] = [$("#roofline"), shownScope()];
  card.hidden = !scope?.roofline;
  rebuild(card, () => scope?.roofline && fillRoofline(card, scope, scope.roofline));
}

/** Draws the axes and the roofs, and returns the scales. @param {SVGElement} svg @param {Roofline} roof */
function drawRoofs(svg, roof) {
  const [left, right, top, bottom] = [88, 504, 12, 340];
  const points = [...roof.moments, ...roof.kernels];
  const peaks = roof.ceilings.map((c) => c.peak);
  const x = logScale([...points.map((p) => p.flops / p.bytes), ...peaks.map((p) => p / roof.bandwidth)], left, right);
  const y = logScale([...points.map((p) => p.flops), ...peaks], bottom, top);
  /** @param {number[]} ends @param {string} colour */
  const line = ([x1, y1, x2, y2], colour, width = 2) =>
    shape(svg, "line", { x1, y1, x2, y2, stroke: `var(--${colour})`, "stroke-width": width });
  /** @param {number} x @param {number} y @param {string} text */
  const write = (x, y, text, anchor = "end") => shape(svg, "text", { x, y, "text-anchor": anchor }, text);

  for (const tick of x.ticks) {
    line([x(tick), top, x(tick), bottom], "rule", 1);
    write(x(tick), bottom + 17, figure(tick, ""), "middle");
  }
  for (const tick of y.ticks) {
    line([left, y(tick), right, y(tick)], "rule", 1);
    write(left - 8, y(tick) + 4, figure(tick, "FLOP/s"));
  }
  write((left + right) / 2, bottom + 37, "FLOPs per byte of memory traffic", "middle");

  const [start, ridge] = [Math.max(x.ticks[0] * roof.bandwidth, y.ticks[0]), Math.max(...peaks)];
  line([x(start / roof.bandwidth), y(start), x(ridge / roof.bandwidth), y(ridge)], "kind1");
  const memory = "Memory, " + figure(roof.bandwidth, "B/s");
  write(Math.max(x(ridge / roof.bandwidth) - 30, left + 110), y(ridge) + 12, memory);
  for (const peak of new Set(peaks)) {
    const titles = roof.ceilings.filter((c) => c.peak === peak).map((c) => c.title);
    line([x(peak / roof.bandwidth), y(peak), right, y(peak)], "kind0");
    write(right - 4, y(peak) - 6, `${titles.join(", ")}, ${figure(peak, "FLOP/s")}`);
  }
  return { x, y };
}

/** @param {HTMLElement} card @param {Scope} scope @param {Roofline} roof */
function fillRoofline(card, scope, roof) {
  element(card, "h2", "", "Roofline of " + scope.whose);
  if (roof.moments.length + roof.kernels.length === 0) {
    element(card, "p", "note", roof.missing);
    return;
  }
  const svg = shape(card, "svg", { viewBox: "0 0 520 384", role: "img", "aria-label": "Roofline" });
  const { x, y } = drawRoofs(svg, roof);
  const keys = element(card, "div", "legend");
  for (const { flops, bytes, kind } of roof.moments) {
    shape(svg, "circle", { cx: x(flops / bytes), cy: y(flops), r: 3, fill: `var(--kind${kind})`, opacity: 0.35 });
  }
  const [leaders, discs] = [shape(svg, "g", {}), shape(svg, "g", {})];
  /** @type {number[][]} */
  const taken = [];
  roof.kernels.forEach(({ flops, bytes, id, ns }, i) => {
    const row = scope.kernels.rows.find((row) => row.id === id);
    if (!row) return;
    const [x1, y1, r] = [x(flops / bytes), y(flops), 7 + 4 * Math.sqrt(ns / (roof.kernels[0].ns || 1))];
    const [cx, cy] = freePlace(taken, x1, y1, r);
    shape(leaders, "line", { x1, y1, x2: cx, y2: cy, stroke: "var(--ink)" });
    const chosen = String(id === state.chosen);
    const fill = nameColour(row.span);
    const dot = shape(discs, "circle", { class: "kernel", cx, cy, r, fill, "aria-current": chosen });
    const words = `${row.cells[0]}\n${figure(flops, "FLOP/s")} and ${figure(bytes, "B/s")}, for ${duration(ns)}`;
    dot.onpointermove = (event) => showTip(words, event.clientX, event.clientY);
    dot.onpointerleave = () => showTip();
    dot.onclick = () => chooseRow(id);
    if (cx !== x1 || cy !== y1) shape(svg, "circle", { class: "number", cx: x1, cy: y1, r: 2 });
    shape(svg, "text", { class: "number", x: cx, y: cy + 4, "text-anchor": "middle" }, String(i + 1));
    button(keys, `${i + 1}. ${row.cells[0]}`, () => chooseRow(id)).ariaCurrent = chosen;
  });
  for (const kind of new Set(roof.moments.map((moment) => moment.kind))) {
    const key = element(keys, "span");
    swatch(key, `var(--kind${kind})`);
    key.append(`${model.kinds[kind]}, ${duration(roof.step)} each`);
  }
  const counted = roof.ceilings.map((c) => c.title).join(", ");
  const moved = "One that would cover another is moved aside, with a line to its place.";
  element(card, "p", "note", `Kernels are sized by their time. ${moved} The arithmetic that was counted: ${counted}.`);
  if (roof.missing) element(card, "p", "note", roof.missing);
}

/**
 * Returns the nearest place to a point where a disc covers none of those taken, and takes it.
 * @param {number[][]} taken @param {number} x @param {number} y @param {number} r
 */
function freePlace(taken, x, y, r) {
  for (let n = 0; ; n++) {
    const [distance, angle] = [n && 20 + n, 0.8 + n * 2.4];
    const [cx, cy] = [x + distance * Math.cos(angle), y + distance * Math.sin(angle)];
    const inside = n === 0 || (cy > r && cy < 360 && cx > 80 && cx < 520 - r);
    if (!inside || taken.some(([ox, oy, or]) => Math.hypot(ox - cx, oy - cy) < or + r + 1)) continue;
    taken.push([cx, cy, r]);
    return [cx, cy];
  }
}
