// Goes from one of the chosen calls to another.

import { NO_SPOT, around } from "./actions.js";
import { findCall, findSpan, holdsEveryCall, pick } from "./calls.js";
import { revealTimeline, whileBusy } from "./dom.js";
import { chosenIDs, shownScope } from "./rows.js";
import { model } from "./source.js";
import { extent, shownGPUs, state, update, viewOf, visibleTime } from "./state.js";
/** @import {Search} from "./calls.js" */

let stepping = Promise.resolve();

/**
 * Goes to a chosen call, and from the last to the first.
 * @param {Search["way"]} way @param {{least?: number, most?: number}} lengths
 */
export function goToCall(way, lengths = {}) {
  const go = () => goOnce(way, lengths);
  stepping = whileBusy(stepping.then(go, go)); // Steps wait for each other, so that no press of a key is lost.
}

/**
 * Searches every GPU that is shown. Calls that begin at once on several are taken in the order of those.
 * @param {Search} search @param {number} from the position of the GPU whose call begins at search.at, or NaN
 */
async function searchGPUs(search, from) {
  const back = search.way === "previous";
  const ofRanges = search.ids[0].startsWith("r");
  const found = await Promise.all(
    shownGPUs().map(async (gpu) => {
      const on = model.gpus.indexOf(gpu);
      const tie = !ofRanges && (back ? on < from : on > from) ? (back ? 1 : -1) : 0;
      const own = { ...search, at: search.at + tie };
      const call = ofRanges ? undefined : await findCall(gpu, own);
      const span = ofRanges || !holdsEveryCall(gpu) ? await findSpan(gpu, own, !ofRanges) : undefined;
      return [call, span].flatMap((c) => (c ? { begin: c.begin, end: c.end, on } : []));
    }),
  );
  const candidates = back ? found.flat().reverse() : found.flat();
  return pick(candidates, { ids: [], way: search.way, at: back ? Infinity : -Infinity });
}

/** @param {Search["way"]} way @param {{least?: number, most?: number}} lengths */
async function goOnce(way, lengths) {
  const [ids, chosen] = [chosenIDs(), state.chosen];
  if (ids.length === 0) return;
  const [from, to] = visibleTime();
  const back = way === "previous";
  // The search goes on from the last call only while that is in sight.
  const inSight = state.call[1] >= from && state.call[0] <= to;
  const at = inSight ? state.call[0] : back ? to : from - 1;
  // Ranges may be joined in the lanes, and the longest that is left single need not be the slowest.
  const range = shownScope()?.ranges.rows.find(({ id }) => id === ids[0]);
  if (way === "slowest" && range) lengths = { least: range.spread?.edges.at(-1) };
  const search = { ids, way, at, ...lengths };
  const again = { ...search, at: back ? 2 ** 52 : -(2 ** 52) };
  const found = (await searchGPUs(search, inSight ? state.on : NaN)) ?? (await searchGPUs(again, NaN));
  if (chosen !== state.chosen) return;
  const [first, last] = extent();
  let problem = found ? "" : "No such call was found.";
  if (found && (found.end < first || found.begin > last)) problem = "This call lies outside the sampled time.";
  document.querySelector("#unfound")?.replaceChildren(problem);
  if (!found) return;
  const call = [found.begin, found.end];
  const length = found.end - found.begin;
  const margin = (to - from - length) / 2;
  const spot = { ...NO_SPOT, call, on: found.on };
  if (problem) update(spot);
  else if (length < (to - from) / 100 || margin < 0) update({ ...spot, ...around(call) });
  else if (found.begin < from || found.end > to) update({ ...spot, ...viewOf(call[0] - margin, call[1] + margin) });
  else update(spot);
  revealTimeline(found.on);
}
