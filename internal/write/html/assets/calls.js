// Finds single calls: through the server if there is one, or else among those that the page holds.

import { havingOneOf } from "./rows.js";
import { ask, getLanes, getWholeLanes, heldOf, isStepLane, model, stretchOf } from "./source.js";
import { inflate, unpackColumn } from "./unpack.js";
/** @import {Call, GPU, Lane, PackedCalls, Series, Span} from "./types.js" */

/**
 * @typedef {object} Search
 * @property {string[]} ids the call must have one of these, unless there are none
 * @property {"next" | "previous" | "slowest"} way the first two go by the beginnings of calls
 * @property {number} at the time that they go from
 * @property {number} [least] the call takes at least so long
 * @property {number} [most]
 */

/** @type {Map<GPU, Promise<Call[]>>} */
const unpackedCalls = new Map();

/** @param {GPU} gpu */
export const holdsEveryCall = (gpu) => model.served || heldOf(gpu).whole;

/** @param {GPU} gpu @param {PackedCalls | null} p @returns {Promise<Call[]>} */
async function unpackCalls(gpu, p) {
  if (!p) return [];
  const data = new Uint8Array(await inflate(p.data).arrayBuffer());
  const columns = p.values.map((column) => unpackColumn(data, column, p.begin.length));
  let [end, launch] = [gpu.offset, gpu.offset];
  return p.begin.map((distance, i) => {
    const begin = end + distance;
    [end, launch] = [begin + p.length[i], launch + p.launch[i]];
    return {
      gpu, begin, end, name: p.names[p.name[i]], launch: p.timed[i] ? launch : NaN,
      gap: distance + p.gap[i], after: p.names[p.after[i]], cause: p.texts[p.cause[i]],
      caution: p.texts[p.caution[i]], range: p.texts[p.range[i]],
      counts: () => p.metrics.map((series, n) => /** @type {[Series, number]} */ ([series, columns[n][i]])),
    };
  });
}

/** Returns the calls that an offline page holds, in order. @param {GPU} gpu */
export function heldCalls(gpu) {
  const calls = unpackedCalls.get(gpu) ?? inflate(heldOf(gpu).calls).json().then((p) => unpackCalls(gpu, p));
  unpackedCalls.set(gpu, calls);
  return calls;
}

/**
 * Returns the one that a search asks for, of some that all have the right ids.
 * @template {{begin: number, end: number, cut?: boolean}} C
 * @param {C[]} candidates @param {Search} search
 */
export function pick(candidates, { way, at, least = 0, most = Infinity }) {
  /** @type {C | undefined} */
  let best;
  const rank = (/** @type {C} */ c) => ({ next: -c.begin, previous: c.begin, slowest: c.end - c.begin })[way];
  for (const c of candidates) {
    const beyond = way === "slowest" || (way === "next" ? c.begin > at : c.begin < at);
    const fits = (c.end - c.begin >= least || (c.cut && way === "slowest")) && c.end - c.begin <= most;
    if (beyond && fits && (!best || rank(c) > rank(best))) best = c;
  }
  return best;
}

/** @param {GPU} gpu @param {Search} search @returns {Promise<Call | undefined>} */
export async function findCall(gpu, search) {
  const { ids, way, at, least = 0, most = Number.MAX_SAFE_INTEGER } = search;
  if (model.served) {
    const answer = await ask("call", { ...stretchOf(gpu, at, at + 1), ids: ids.join(" "), way, least, most });
    return (await unpackCalls(gpu, await answer.json()))[0];
  }
  const wanted = havingOneOf(ids);
  return pick((await heldCalls(gpu)).filter(({ name }) => ids.length === 0 || wanted(name)), search);
}

/**
 * Finds a single range or kernel in the lanes. A server is asked for what some of the joined spans on the way hold.
 * @param {GPU} gpu @param {Search} search @param {boolean} kernel
 */
export async function findSpan(gpu, search, kernel) {
  const mostOpened = 20;
  const { way, at, least = 0 } = search;
  const wanted = havingOneOf(search.ids);
  const spansOf = (/** @type {Lane[]} */ lanes) =>
    lanes.flatMap((l) => (l.kernel !== kernel || isStepLane(l) ? [] : l.spans));
  const single = (/** @type {Span} */ span) => span.count === 1 && wanted(span.name);
  const spans = spansOf(getWholeLanes(gpu));
  let best = pick(spans.filter(single), search);
  const mayHoldBetter = (/** @type {Span} */ s) => {
    if (s.count === 1 || !(s.mixed || wanted(s.name)) || s.end - s.begin < least) return false;
    if (way === "slowest") return !best || s.end - s.begin > best.end - best.begin;
    if (way === "next") return s.end > at && s.begin < (best?.begin ?? Infinity);
    return s.begin < at && s.end > (best?.begin ?? -Infinity);
  };
  const joined = spans.filter(mayHoldBetter).sort((a, b) => (way === "next" ? 1 : -1) * (a.begin - b.begin));
  for (const span of model.served ? joined.slice(0, mostOpened) : []) {
    if (!mayHoldBetter(span)) continue;
    const finer = spansOf(await getLanes(gpu, span.begin, span.end + 1)).filter(single);
    best = pick(best ? [best, ...finer] : finer, search);
  }
  return best;
}
