// Where figures come from: a server if there is one, or else what the page holds.

import { $ } from "./dom.js";
import { inflate, joinStrips, spansIn, unpackFrame, unpackLanes } from "./unpack.js";
/** @import {Frame, GPU, Held, Lane, Model, PackedFrame, Strip} from "./types.js" */

/** @type {Model} */
export let model;
/** @type {Held[]} */
let held;
/** The server has read all the samples, so that time without any was not sampled. */
let filled = false;
export const setFilled = () => (filled = true);
/** @type {Map<string, Lane[]>} */
const wholeLanes = new Map();
/** @type {Map<PackedFrame, Promise<Frame>>} the latest last */
const tiles = new Map();

/** @param {Document} page */
export async function loadModel(page) {
  const data = JSON.parse(page.getElementById("data")?.textContent ?? "");
  model = await inflate(data.model).json();
  held = data.held;
  wholeLanes.clear();
}

/** Returns what an offline page holds of a GPU. @param {GPU} gpu */
export const heldOf = (gpu) => held[model.gpus.indexOf(gpu)];

/**
 * The path is relative, so that it keeps the token and any proxy's prefix.
 * @param {string} path @param {Record<string, string | number | boolean>} query @param {AbortSignal} [signal]
 */
export async function ask(path, query = {}, signal) {
  const parameters = new URLSearchParams(Object.entries(query).map(([name, value]) => [name, String(value)]));
  const gone = "rocspm view does not answer, so what is blank could not be loaded. " +
    "Start it again, and open the address that it prints.";
  const response = await fetch(`${path}?${parameters}`, { signal }).catch(() => {
    throw new Error(gone);
  });
  // A proxy answers in the server's place once that has gone, with a page of its own.
  const plain = response.headers.get("Content-Type")?.startsWith("text/plain");
  if (!response.ok) throw new Error(plain ? await response.text() : gone);
  if (path === "frame") $("#problem").hidden = true;
  return response;
}

/** @param {GPU} gpu @param {number} from @param {number} to */
export const stretchOf = (gpu, from, to) => ({
  gpu: model.gpus.indexOf(gpu),
  from: Math.round(from - gpu.offset),
  to: Math.round(to - gpu.offset),
});

/** @typedef {{from: number, to: number, points: number, xcc: number, lines: string[], heat: string}} Query */

/** @param {GPU} gpu @param {Query} query @returns {Promise<Frame>} */
export async function getFrame(gpu, { from, to, points, xcc, lines, heat }) {
  if (model.served) {
    const known = filled ? [from, to] : [from, from];
    const answer = await ask("frame", { ...stretchOf(gpu, from, to), points, xcc, heat, lines: lines.join(",") });
    const frame = await unpackFrame(await answer.json(), gpu.offset);
    for (const strip of [frame.main, ...frame.xccs]) strip.known = known;
    return frame;
  }
  const level = levelFor(gpu, to - from, points);
  const visibleTiles = level.tiles.filter(({ main }) => {
    const begin = gpu.offset + main.begin;
    return begin < to && begin + main.points * main.step > from;
  });
  const frames = await Promise.all(visibleTiles.map((packed) => getTile(gpu, packed)));
  if (frames.length === 0) {
    /** @type {Strip} */
    const main = { edges: [from], known: [from, to], step: level.step, singles: false, sampled: [], lines: {} };
    return { main, xccs: Array(gpu.xccs).fill(main) };
  }
  return {
    main: joinStrips(frames.map((f) => f.main)),
    xccs: frames[0].xccs.map((_, i) => joinStrips(frames.map((f) => f.xccs[i]))),
  };
}

/** @param {GPU} gpu @param {number} length @param {number} points about the most that are wanted */
export function levelFor(gpu, length, points) {
  const { levels } = heldOf(gpu);
  return levels.find(({ step }) => length / step <= 2 * points) ?? levels[levels.length - 1];
}

/** @param {GPU} gpu @param {PackedFrame} packed */
function getTile(gpu, packed) {
  const tile = tiles.get(packed) ?? unpackFrame(packed, gpu.offset);
  tiles.delete(packed);
  tiles.set(packed, tile);
  if (tiles.size > 16 + 5 * model.gpus.length) tiles.delete([...tiles.keys()][0]);
  return tile;
}

/** Returns the finest step that the page holds, if finer data exists. @param {GPU} gpu */
export function coarseStep(gpu) {
  return model.served ? undefined : heldOf(gpu).levels[0].step;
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
  let lanes = wholeLanes.get(key);
  if (!lanes) {
    wholeLanes.set(key, (lanes = unpackLanes(model.lanes[gpu.lanes], gpu.offset)));
    for (const span of lanes.flatMap(({ spans }) => [...spans.slice(0, 1), ...spans.slice(-1)])) {
      span.cut = isCut(gpu, [span.begin, span.end]);
    }
  }
  return ownLanes(gpu, lanes);
}

/** Reports whether a stretch begins at --from or ends at --to. @param {GPU} gpu @param {number[]} stretch */
export const isCut = ({ window, offset }, stretch) => window.some((edge, i) => edge && stretch[i] === offset + edge);

/**
 * Returns the lanes of a stretch, in as much detail as is available.
 * @param {GPU} gpu @param {number} from @param {number} to
 */
export async function getLanes(gpu, from, to) {
  const whole = getWholeLanes(gpu);
  const joined = (/** @type {Lane} */ lane) => spansIn(lane, from, to).some((span) => span.count > 1);
  const exact = gpu.lanes >= 0 && !whole.some((lane) => !isStepLane(lane) && joined(lane));
  if (exact || !model.served) return whole;
  const finer = await (await ask("lanes", stretchOf(gpu, from, to))).json();
  // Steps are found in the whole capture, so no stretch of it has finer ones.
  const kept = whole.filter((lane) => isStepLane(lane) || !(lane.kernel ? finer.kernels : finer.ranges));
  return [...kept, ...ownLanes(gpu, unpackLanes(finer.lanes, gpu.offset))];
}

/** @param {Lane} lane */
export const isStepLane = (lane) => !lane.kernel && lane.gpu >= 0;
