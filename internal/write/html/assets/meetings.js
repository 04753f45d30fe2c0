// The track in which the collectives of all GPUs are lined up.

import { around } from "./actions.js";
import { element, theme } from "./dom.js";
import { duration, figure, stretchWords } from "./format.js";
import { GUTTER, paper } from "./paint.js";
import { model } from "./source.js";
import { pixelsOf } from "./spans.js";
import { update, visibleTime } from "./state.js";
import { trackRow } from "./tracks.js";
/** @import {Track} from "./tracks.js" */
/** @import {Meetings} from "./types.js" */

const SEAT_HEIGHT = 16;

/** @param {Meetings} meetings @param {number[]} calls */
function unpackSeats({ names }, calls) {
  const seats = [];
  for (let i = 0, begin = 0; i < calls.length; i += 5) {
    const [distance, length, wait, name, last] = calls.slice(i, i + 5);
    begin += distance;
    seats.push({ begin, end: begin + length, wait, name: names[name], last: names[last] ?? "" });
  }
  return seats;
}

/** Returns the track, if any collective was found on several GPUs. @param {Element} parent @returns {Track[]} */
export function meetingTracks(parent) {
  const { meetings } = model;
  if (!meetings) return [];
  const group = element(parent, "div", "gpu");
  const { label, canvas } = trackRow(group, "Collectives");
  const rows = meetings.rows.map(({ gpu, last, matched, calls }) => {
    const whose = model.gpus[gpu].label;
    const line = Object.assign(element(label, "div", "seat"), { title: whose });
    line.style.lineHeight = SEAT_HEIGHT + "px";
    element(line, "span", "", whose + ":");
    line.append(`last at ${figure(last, "count")} of ${figure(matched, "count")}`);
    return { whose, seats: unpackSeats(meetings, calls) };
  });
  const omitted =
    meetings.omitted ? ` The ${figure(meetings.omitted, "count")} with the shortest waits are left out.` : "";
  const key = "Collectives, lined up: orange is waiting for the last GPU, green is the transfer, and a red line " +
    "is on top for the GPU that arrived last.";
  group.prepend(element(group, "p", "note", key + omitted));
  /** @param {number} ns @param {number} y */
  const seatsAt = (ns, y) => {
    const [from, to] = visibleTime();
    const slack = (2 * (to - from)) / (canvas.clientWidth - GUTTER);
    const pointed = y < 0 ? rows : rows.slice(y / SEAT_HEIGHT, y / SEAT_HEIGHT + 1);
    return pointed.flatMap(({ whose, seats }) => {
      const within = (/** @type {number} */ by) => seats.find((s) => s.begin - by <= ns && ns <= s.end + by);
      const seat = within(0) ?? within(slack);
      return seat ? { whose, ...seat } : [];
    });
  };
  /** @type {Track} */
  const track = {
    canvas,
    draw() {
      const p = paper(canvas, rows.length * SEAT_HEIGHT, visibleTime());
      const height = SEAT_HEIGHT - 4;
      rows.forEach(({ whose, seats }, row) => {
        const visible = seats.filter((s) => s.end >= p.from && s.begin <= p.to);
        const waiting = visible.filter((s) => s.wait && s.begin + s.wait > p.from);
        const waits = waiting.map(({ begin, wait }) => ({ begin, end: begin + wait }));
        const bottom = (row + 1) * SEAT_HEIGHT - 1;
        for (const [colour, spans] of /** @type {const} */ ([["#4fb39b", visible], ["#f09a3e", waits]])) {
          p.pen.fillStyle = colour;
          pixelsOf(p, spans).forEach((filled, x) => p.pen.fillRect(x, bottom, 1, -Math.max(filled * height, 1)));
        }
        p.pen.fillStyle = theme("alert");
        const latest = visible.filter(({ last }) => last === whose);
        pixelsOf(p, latest).forEach((_, x) => p.pen.fillRect(x, bottom - height - 2, 1, 2));
      });
    },
    describe: (ns, y) =>
      seatsAt(ns, y).map(({ whose, name, begin, end, wait, last }) => {
        const waited = last === whose ? "It arrived last" : `It waited ${duration(wait)}${last && " for " + last}`;
        return `${name} on ${whose}: ${stretchWords(begin, end)}\n${waited}`;
      }).join("\n"),
    choose(ns, y) {
      const [seat] = seatsAt(ns, y);
      if (!seat) return;
      const begins = seatsAt(seat.begin + seat.wait, -1).map(({ begin }) => begin);
      update(around([Math.min(seat.begin, ...begins), seat.end]));
    },
  };
  return [track];
}
