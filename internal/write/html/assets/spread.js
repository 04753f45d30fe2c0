// The distribution of the times of the chosen calls.

import { element, showTip, theme } from "./dom.js";
import { duration, figure } from "./format.js";
import { GUTTER, newCanvas, paper, scaleLabel } from "./paint.js";
import { goToCall } from "./stepping.js";
/** @import {Row} from "./types.js" */

/** @param {HTMLElement} parent @param {NonNullable<Row["spread"]>} spread */
export function drawSpread(parent, { edges, counts }) {
  element(parent, "h3", "", "Time of each call");
  const canvas = newCanvas(parent, "Time of each call");
  const p = paper(canvas, 64, [0, counts.length]);
  // The bars differ a little in the times that they span, which must not show as a difference in height.
  const densities = counts.map((count, i) => count / Math.log((edges[i + 1] + 1) / Math.max(edges[i], 0.5)));
  const most = Math.max(...densities);
  scaleLabel(p, figure(counts[densities.indexOf(most)], "count"), 0);
  scaleLabel(p, "0 calls", p.height);
  p.pen.fillStyle = theme("rule");
  p.pen.fillRect(GUTTER, p.height - 1, p.width, 1);
  p.pen.fillStyle = theme("kind1");
  counts.forEach((count, i) => {
    const height = count && Math.max((densities[i] / most) * p.height, 4); // A single slow call must show.
    p.pen.fillRect(p.x(i), p.height - height, p.x(i + 1) - p.x(i) - 1, height);
  });
  const ends = element(parent, "div", "ends");
  for (const text of [duration(edges[0]), "logarithmic", duration(edges[counts.length])]) {
    element(ends, "span", "", text);
  }

  const barAt = (/** @type {MouseEvent} */ e) =>
    Math.floor(((e.offsetX - GUTTER) / (p.width - GUTTER)) * counts.length);
  canvas.onpointermove = (event) => {
    const i = barAt(event);
    const words = counts[i] && `${figure(counts[i], "count")} from ${duration(edges[i])} to ${duration(edges[i + 1])}`;
    showTip(words ? words + "\nClick for the next one" : "", event.clientX, event.clientY);
  };
  canvas.onpointerleave = () => showTip();
  canvas.onclick = (event) => {
    const i = barAt(event);
    // The bars were counted from times that are right to 0.4%.
    if (counts[i]) goToCall("next", { least: Math.floor(edges[i] * 0.996), most: Math.ceil(edges[i + 1] * 1.004) });
  };
}
