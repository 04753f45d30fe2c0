// The tracks of events: phases, kernels, ranges and marks.

import { chooseGap, chooseSpan, clearChoice } from "./actions.js";
import { element, theme } from "./dom.js";
import { duration, figure, moment } from "./format.js";
import { GUTTER, absentWords, fillStretch, hatchUnsampled, hatching, paper } from "./paint.js";
import { getWholeLanes, isStepLane, model } from "./source.js";
import { LANE_HEIGHT, drawLane, drawSpans, spanTitle } from "./spans.js";
import { visibleTime } from "./state.js";
import { chooseStep } from "./steps.js";
import { trackRow } from "./tracks.js";
import { spansIn, stepAt } from "./unpack.js";
/** @import {Fetched, Track} from "./tracks.js" */
/** @import {Lane, Span} from "./types.js" */

/** @param {Span} span */
function spanWords(span) {
  const length = span.end - span.begin;
  const when = `${span.cut ? "at least " : ""}${duration(length)} from ${moment(span.begin, (length + 1) / 100)}`;
  if (span.count === 1) return `${spanTitle(span)}\n${when}`;
  return `${spanTitle(span)}\nTogether they fill ${figure(1 - span.idle / length, "%")} of ${when}`;
}

/**
 * Returns the span at a time, or one within two pixels.
 * @param {Lane} lane @param {number} ns @param {number} width
 */
export function spanNear(lane, ns, width) {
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
    const [begin, end] = [offset + phases[i], offset + phases[i + 1]];
    lane.spans.push({ begin, end, name, count: 1, mixed: false, idle: 0 });
  }
  return {
    canvas,
    draw() {
      const p = paper(canvas, LANE_HEIGHT, visibleTime());
      const colours = new Map(model.kinds.map((_, i) => ["kind" + i, theme("kind" + i)]));
      const idleInk = theme("ink");
      const ink = (/** @type {Span} */ span) => (span.name.text === "idle" ? idleInk : "#fff");
      drawSpans(p, spansIn(lane, p.from, p.to), 0, (span) => colours.get(span.name.id) ?? "", ink);
      const strip = fetched.frame?.main;
      hatchUnsampled(p, strip, (i) => strip?.sampled[i] ?? 0);
    },
    describe(ns) {
      const strip = fetched.frame?.main;
      if (!strip?.sampled[stepAt(strip, ns)]) return absentWords(strip, ns);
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
  /** Returns the lanes at a height, or all if that is negative, with their spans at a time. */
  const pointedAt = (/** @type {number} */ ns, /** @type {number} */ y) => {
    const lanes = y < 0 ? rows() : rows().slice(y / LANE_HEIGHT, y / LANE_HEIGHT + 1);
    return lanes.map((lane) => ({ lane, span: spanNear(lane, ns, canvas.clientWidth) }));
  };
  return {
    canvas,
    draw() {
      const lanes = rows();
      /** @type {HTMLElement} */ (label.parentElement).hidden = lanes.length === 0;
      if (lanes.length === 0) return;
      label.replaceChildren();
      const p = paper(canvas, lanes.length * LANE_HEIGHT, visibleTime());
      for (const [row, lane] of lanes.entries()) {
        element(label, "div", "lane", lane.title);
        drawLane(p, lane, row * LANE_HEIGHT, fetched.gpu);
      }
      p.pen.fillStyle = hatching(p.pen);
      if (tracedUntil < p.to) fillStretch(p, tracedUntil, p.to, 0, p.height);
    },
    describe(ns, y) {
      if (ns > tracedUntil) return "Not traced";
      const pointed = pointedAt(ns, y);
      const words = pointed.flatMap(({ span }) => (span ? spanWords(span) : []));
      const runs = pointedAt(ns, -1).some(({ lane, span }) => lane.kernel && span);
      if (!runs && pointed.some(({ lane }) => lane.kernel) && !model.filtered) {
        words.unshift("No kernel: choose the gap for its length and cause");
      }
      return words.join("\n");
    },
    choose(ns, y, range) {
      const all = pointedAt(ns, y);
      const kernels = range ? [] : all.filter(({ lane }) => lane.kernel);
      const pointed = kernels.length ? kernels : all.filter(({ lane }) => !lane.kernel);
      const { lane, span } = pointed.findLast(({ span }) => span) ?? {};
      if (lane && span?.count === 1 && isStepLane(lane)) chooseStep(fetched.gpu, [span.begin, span.end]);
      else if (span) chooseSpan(fetched.gpu, span);
      else if (kernels.length) chooseGap(fetched.gpu, ns);
      else clearChoice();
    },
  };
}

/** @param {Lane} a @param {Lane} b */
const sameLane = (a, b) => a.title === b.title && a.pid === b.pid;
