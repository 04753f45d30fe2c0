// The tracks under one axis, and the fetching of the visible stretch.

import { $, element, field, setOptions, showTip, theme } from "./dom.js";
import { duration, moment, roundUp } from "./format.js";
import { laneTrack, phaseTrack } from "./lanes.js";
import { meetingTracks } from "./meetings.js";
import { GUTTER, paper } from "./paint.js";
import { coarseStep, getFrame, getLanes, getWholeLanes, model } from "./source.js";
import { drawLegend } from "./spans.js";
import { visibleTime, shownGPUs, shownXCC, state } from "./state.js";
import { chartTrack, heatName, heatTrack } from "./tracks.js";
/** @import {Fetched, Track} from "./tracks.js" */
/** @import {GPU} from "./types.js" */

/** @type {Track[]} */
export let tracks = [];
/** @type {Fetched[]} */
let allFetched = [];
/** The time that is pointed at, or NaN. */
export let cursor = NaN;

/** Of several GPUs, each has room for only its first charts, its power and any throttling. @param {GPU} gpu */
export function shownCharts(gpu) {
  if (shownGPUs().length > 1) return gpu.charts.filter((chart, i) => i < 2 || /^(Power|Throttling)$/.test(chart.title));
  return state.counters ? [...gpu.charts, ...gpu.others] : gpu.charts;
}

export function buildTimeline() {
  const parent = $("#tracks");
  parent.replaceChildren();
  const gpus = shownGPUs();
  const several = gpus.length > 1;
  allFetched = gpus.map((gpu) => {
    const frame = allFetched.find((old) => old.gpu.label === gpu.label)?.frame; // It shows until the next comes.
    return { gpu, frame, lanes: getWholeLanes(gpu) };
  });
  const meetings = meetingTracks(parent);
  tracks = allFetched.flatMap((fetched) => {
    const group = element(parent, "div", "gpu");
    group.dataset.gpu = String(model.gpus.indexOf(fetched.gpu));
    const charts = shownCharts(fetched.gpu);
    const chartTracks = (/** @type {number} */ from, to = Infinity) =>
      charts.slice(from, to).map((chart) => chartTrack(group, fetched, chart, allFetched));
    const leading = charts.findIndex(({ title }) => title === "Activity") + 1 || 3;
    return [
      phaseTrack(group, fetched, model.gpus.length > 1 ? fetched.gpu.label : "Phases"),
      laneTrack(group, fetched),
      ...chartTracks(0, leading),
      ...(several || fetched.gpu.heat.length === 0 ? [] : [heatTrack(group, fetched)]),
      ...chartTracks(leading),
    ];
  });
  tracks.unshift(...meetings);
  const xccs = Array.from({ length: gpus[0]?.xccs ?? 0 }, (_, i) => "XCC " + i);
  setOptions($("#gpu"), ["All GPUs", ...model.gpus.map(({ label }) => label)].map((text, i) => [i - 1, text]));
  setOptions($("#xcc"), ["All XCCs", ...xccs].map((text, i) => [i - 1, text]));
  field("#gpu").value = String(model.gpus[state.gpu] ? state.gpu : -1);
  field("#xcc").value = String(shownXCC());
  field("#counters input").checked = state.counters;
  $("#gpu").hidden = model.gpus.length < 2;
  $("#xcc").hidden = $("#counters").hidden = several || !model.served;
  drawLegend($("#legend"));
}

export function drawTimeline() {
  drawAxis();
  for (const track of tracks) track.draw();
  const [from, to] = visibleTime();
  const strips = allFetched.flatMap(({ frame }) => (frame ? [frame.main, ...frame.xccs] : []));
  const step = Math.max(...strips.map((strip) => strip.step));
  let detail = strips.length ? `, at ${duration(step)} a point` : "";
  if (strips.some((strip) => strip.singles)) detail += strips[0].singles ? ": single samples" : ", each XCC by sample";
  $("#shown").textContent = duration(to - from) + detail;
  field("#reset").disabled = state.view.length === 0;
  drawFiner(to - from);
  const shaded = [state.select, state.gap, state.step].find(({ length }) => length);
  const [left, right] = shaded?.map(shareOf) ?? [0, 0];
  $("#timeline").style.setProperty("--left", String(left));
  $("#timeline").style.setProperty("--right", String(right));
  $("#timeline").classList.toggle("selecting", right > left);
  setCursor(cursor);
}

/**
 * Says that there is finer data than an offline page holds, with emphasis once the zoom has reached that limit.
 * @param {number} length
 */
function drawFiner(length) {
  const step = Math.max(...shownGPUs().map((gpu) => coarseStep(gpu) ?? 0));
  const note = $("#finer");
  note.hidden = model.served;
  note.classList.toggle("reached", length / step < 200);
  note.textContent = `This file holds points down to ${duration(step)}. For single samples, each XCC and every counter`;
  if (!model.command) {
    note.append(", record a .spm capture and give it to rocspm view.");
    return;
  }
  note.append(", run ");
  element(note, "code", "", model.command);
}

function drawAxis() {
  const p = paper(/** @type {HTMLCanvasElement} */ ($("#axis canvas")), 22, visibleTime());
  const largest = Math.max(Math.abs(p.from), Math.abs(p.to));
  const perPixel = (p.to - p.from) / (p.width - GUTTER);
  const labelWidth = p.pen.measureText(moment(largest, roundUp(60 * perPixel), largest)).width;
  const step = Math.max(roundUp((labelWidth + 14) * perPixel), 1);
  p.pen.fillStyle = theme("faint");
  p.pen.textAlign = "center";
  const labels = [];
  for (let n = Math.ceil(p.from / step); n * step <= p.to && labels.length < 100; n++) {
    const [text, x] = [moment(n * step, step, largest), p.x(n * step)];
    p.pen.fillRect(Math.round(x), 17, 1, 5);
    if (x + labelWidth / 2 > p.width) break;
    p.pen.fillText(text, x, 9);
    labels.push(text);
  }
  $("#axis canvas").ariaLabel = "Time: " + labels.join(", ");
}

/** Returns where a time lies in the visible stretch, from 0 to 1. @param {number} ns */
export function shareOf(ns) {
  const [from, to] = visibleTime();
  return Math.min(Math.max((ns - from) / (to - from), 0), 1);
}

/** Draws the cursor, and puts the values at its time beside each chart. @param {number} ns NaN for none */
export function setCursor(ns) {
  const [from, to] = visibleTime();
  cursor = ns >= from && ns <= to ? ns : NaN;
  $("#timeline").classList.toggle("pointing", !Number.isNaN(cursor));
  $("#timeline").style.setProperty("--cursor", String(shareOf(cursor) || 0));
  for (const track of tracks) track.describe(cursor, -1);
  if (Number.isNaN(cursor)) showTip();
}

/** Fetches the visible stretch, and draws it. */
export async function fetchTimeline() {
  await Promise.all(allFetched.map(fetchVisible));
  drawTimeline();
}

/** @param {Fetched} fetched */
async function fetchVisible(fetched) {
  const { gpu } = fetched;
  const [from, to] = visibleTime();
  const query = {
    from,
    to,
    points: Math.min(Math.max($("#axis canvas").clientWidth - GUTTER, 200), 2000),
    xcc: shownXCC(),
    lines: shownCharts(gpu).flatMap((chart) => chart.lines.map(({ name }) => name)),
    heat: allFetched.length > 1 ? "" : heatName(gpu),
  };
  try {
    [fetched.frame, fetched.lanes] = await Promise.all([getFrame(gpu, query), getLanes(gpu, from, to)]);
  } catch (error) {
    fetched.lanes = getWholeLanes(gpu); // Finer ones would be of another time.
    drawTimeline();
    throw error;
  }
}
