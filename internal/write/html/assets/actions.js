// The actions that the pointer, the keys and the buttons share.

import { $ } from "./dom.js";
import { getCall, model } from "./source.js";
import { chosenRow, extent, visibleTime, shownGPUs, shownScope, state, update, viewOf } from "./state.js";
import { cursor } from "./timeline.js";
/** @import {Span} from "./types.js" */

/** Zooms about the cursor, or else the middle. @param {number} factor by which the visible stretch grows */
export function zoomBy(factor) {
  const [from, to] = visibleTime();
  const at = Number.isNaN(cursor) ? (from + to) / 2 : cursor;
  update(viewOf(at - (at - from) * factor, at + (to - at) * factor), true);
}

/** @param {number} share of the visible stretch */
export function panBy(share) {
  const [from, to] = visibleTime();
  update(viewOf(from + share * (to - from), to + share * (to - from)), true);
}

/** @param {number[]} call */
const around = ([begin, end]) => viewOf(begin - (end - begin), end + (end - begin));

/** Zooms to the selected stretch, or else to the call that was stepped to. */
export function focusSelection() {
  if (state.select.length) update(viewOf(state.select[0], state.select[1]));
  else if (state.call.length) update(around(state.call));
}

/** @param {string} id of a row */
export function chooseRow(id) {
  update({ chosen: id, call: [] });
}

/** @param {Span} span */
export function chooseSpan({ name, begin, end }) {
  const scope = shownScope() ?? model.scope;
  const row = [...(scope?.kernels.rows ?? []), ...(scope?.ranges.rows ?? [])].find(({ span }) => span === name.id);
  update({ chosen: row?.id ?? name.id, call: [begin, end], select: [] });
}

export function clearChoice() {
  update({ chosen: "", call: [], select: [] });
}

let stepping = Promise.resolve();

/** Steps to the next call of the chosen kernel, and from the last to the first. @param {boolean} back */
export function stepCall(back) {
  const step = () => stepOnce(back);
  stepping = stepping.then(step, step); // Steps wait for each other, so that no press of a key is lost.
}

/** @param {boolean} back */
async function stepOnce(back) {
  if (!state.chosen) return;
  const id = chosenRow()?.row.span ?? state.chosen;
  const [first, last] = extent();
  const find = async (/** @type {number} */ at) => {
    const calls = await Promise.all(shownGPUs().map((gpu) => getCall(gpu, id, at, back)));
    const onAxis = calls.flatMap((call) => (call && call.end >= first && call.begin <= last ? call : []));
    return onAxis.sort((a, b) => a.begin - b.begin).at(back ? -1 : 0);
  };
  const [from, to] = visibleTime();
  const found = (await find(state.call[0] ?? (back ? to : from - 1))) ?? (await find(back ? last + 1 : first - 1));
  if (!found) return;
  const call = [found.begin, found.end];
  const length = found.end - found.begin;
  const margin = (to - from - length) / 2;
  if (length < (to - from) / 100 || margin < 0) update({ call, ...around(call) });
  else if (found.begin < from || found.end > to) update({ call, ...viewOf(call[0] - margin, call[1] + margin) });
  else update({ call });
  const { top } = $("#tracks").getBoundingClientRect();
  if (top < 0 || top > innerHeight / 3) $("#timeline").scrollIntoView();
}
