// Where figures come from: a server if there is one, or else what the page holds.

import { inflate, joinStrips, spansIn, stepsIn, unpackFrame, unpackLanes } from "./unpack.js";
/** @import {Frame, GPU, Lane, Level, Model, PackedFrame, Span} from "./types.js" */

/** @type {Model} */
export let model;
/** @type {Level[][]} by GPU, the finest first */
let levels;
/** @type {Map<string, Lane[]>} */
const wholeLanes = new Map();
/** @type {Map<PackedFrame, Promise<Frame>>} the latest last */
const tiles = new Map();

/** @param {Document} page */
export async function loadModel(page) {
  const data = JSON.parse(page.getElementById("data")?.textContent ?? "");
  model = await inflate(data.model).json();
  levels = data.levels;
  wholeLanes.clear();
}

/** @param {string} path @param {Record<string, string | number | boolean>} query */
export async function ask(path, query = {}) {
  const parameters = new URLSearchParams(Object.entries(query).map(([name, value]) => [name, String(value)]));
  const response = await fetch(`${path}?${parameters}`).catch(() => {
    throw new Error("rocspm view does not answer. Start it again, and open the address that it prints.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/** @param {GPU} gpu @param {number} from @param {number} to */
const stretchOf = (gpu, from, to) => ({
  gpu: model.gpus.indexOf(gpu),
  from: Math.round(from - gpu.offset),
  to: Math.round(to - gpu.offset),
});

/** @typedef {{from: number, to: number, points: number, xcc: number, lines: string[], heat: string}} Query */

/** @param {GPU} gpu @param {Query} query @returns {Promise<Frame | undefined>} */
export async function getFrame(gpu, { from, to, points, xcc, lines, heat }) {
  if (model.served) {
    const answer = await ask("frame", { ...stretchOf(gpu, from, to), points, xcc, heat, lines: lines.join(",") });
    return unpackFrame(await answer.json(), gpu.offset);
  }
  const own = levels[model.gpus.indexOf(gpu)];
  const level = own.find(({ step }) => (to - from) / step <= 2 * points) ?? own[own.length - 1];
  const visibleTiles = level.tiles.filter(({ main }) => {
    const begin = gpu.offset + main.begin;
    return begin < to && begin + main.points * main.step > from;
  });
  const frames = await Promise.all(visibleTiles.map((packed) => getTile(gpu, packed)));
  if (frames.length === 0) return undefined;
  return {
    main: joinStrips(frames.map((f) => f.main)),
    xccs: frames[0].xccs.map((_, i) => joinStrips(frames.map((f) => f.xccs[i]))),
  };
}

/** @param {GPU} gpu @param {PackedFrame} packed */
function getTile(gpu, packed) {
  const tile = tiles.get(packed) ?? unpackFrame(packed, gpu.offset);
  tiles.delete(packed);
  tiles.set(packed, tile);
  if (tiles.size > 8 + 2 * model.gpus.length) tiles.delete([...tiles.keys()][0]);
  return tile;
}

/** Returns the finest step that the page holds, if finer data exists. @param {GPU} gpu */
export function coarseStep(gpu) {
  return model.served ? undefined : levels[model.gpus.indexOf(gpu)][0].step;
}

/**
 * Returns the series of a stretch as a whole, and the time that they are of. A server works them out.
 * Offline, the stored steps are averaged under the weights that Go stored with them, which gives the same figures.
 * @param {GPU} gpu @param {number} from @param {number} to @param {number} xcc @param {string[]} lines
 */
export async function getStretch(gpu, from, to, xcc, lines) {
  const frame = await getFrame(gpu, { from, to, points: model.served ? 1 : 4096, xcc, lines, heat: "" });
  const [first, last] = frame ? stepsIn(frame.main, from, to) : [0, 0];
  if (!frame || first >= last) return undefined;
  const { edges, sampled } = frame.main;
  /** @param {number[]} values @param {number[]} [weights] */
  const join = (values, weights) => {
    let [sum, total] = [0, 0];
    for (let i = first; i < last && weights; i++) {
      if (Number.isNaN(values[i] * weights[i])) continue;
      sum += values[i] * weights[i];
      total += weights[i];
    }
    return last - first === 1 ? values[first] : sum / total;
  };
  const values = new Map(Object.entries(frame.main.lines).map(([name, l]) => [name, join(l.mean, l.weight)]));
  return { from: edges[first], to: edges[last], values, sampled: join(sampled, sampled.map(() => 1)) };
}

/**
 * Keeps a GPU's steps and kernels, and the ranges of the processes that launched them.
 * @param {GPU} gpu @param {Lane[]} lanes
 */
function ownLanes(gpu, lanes) {
  const launched = (/** @type {number} */ pid) => model.gpus.some((g) => g.pids.includes(pid));
  return lanes.filter((lane) =>
    lane.gpu >= 0 ? lane.gpu === gpu.index : lane.kernel || gpu.pids.includes(lane.pid) || !launched(lane.pid),
  );
}

/** Returns the lanes of the whole capture, in which small neighbours may have been joined. @param {GPU} gpu */
export function getWholeLanes(gpu) {
  if (gpu.lanes < 0) return [];
  const key = `${gpu.lanes} ${gpu.offset}`;
  const lanes = wholeLanes.get(key) ?? unpackLanes(model.lanes[gpu.lanes], gpu.offset);
  wholeLanes.set(key, lanes);
  return ownLanes(gpu, lanes);
}

/**
 * Returns the lanes of a stretch, in as much detail as is available.
 * @param {GPU} gpu @param {number} from @param {number} to
 */
export async function getLanes(gpu, from, to) {
  const whole = getWholeLanes(gpu);
  // Steps are found in the whole capture, so no stretch of it has finer ones.
  const steps = whole.filter((lane) => !lane.kernel && lane.gpu >= 0);
  const joined = (/** @type {Lane} */ lane) => spansIn(lane, from, to).some((span) => span.count > 1);
  const exact = gpu.lanes >= 0 && !whole.some((lane) => !steps.includes(lane) && joined(lane));
  if (exact || !model.served) return whole;
  const packed = await (await ask("lanes", stretchOf(gpu, from, to))).json();
  return packed ? [...steps, ...ownLanes(gpu, unpackLanes(packed, gpu.offset))] : whole;
}

/**
 * Returns the call of a name that begins first after a time or, if back, last before it.
 * @param {GPU} gpu @param {string} id @param {number} at @param {boolean} back
 * @returns {Promise<{begin: number, end: number} | undefined>}
 */
export async function getCall(gpu, id, at, back) {
  const lanes = getWholeLanes(gpu);
  if (model.served && id.startsWith("k") && lanes.some((l) => l.kernel && l.spans.some((span) => span.count > 1))) {
    const call = await (await ask("call", { ...stretchOf(gpu, at, at + 1), id, back })).json();
    if (call) return { begin: gpu.offset + call.begin, end: gpu.offset + call.end };
  }
  const wanted = (/** @type {Span} */ span) => span.name.id === id && (back ? span.begin < at : span.begin > at);
  const found = lanes.flatMap(({ spans }) => (back ? spans.findLast(wanted) : spans.find(wanted)) ?? []);
  return found.sort((a, b) => a.begin - b.begin).at(back ? -1 : 0);
}
