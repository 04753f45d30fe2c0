// The actions that the pointer, the keys and the buttons share.

import { findCall, holdsEveryCall } from "./calls.js";
import { revealTimeline, whileBusy } from "./dom.js";
import { isMarked, shownTable } from "./rows.js";
import { getWholeLanes, model } from "./source.js";
import { visibleTime, state, update, viewOf } from "./state.js";
import { cursor } from "./timeline.js";
/** @import {GPU, Span} from "./types.js" */

/** The settings under which no call, gap or step is explained. */
export const NO_SPOT = { call: [], gap: [], step: [], on: 0 };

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

/** Returns the setting that shows a stretch with as much again on either side. @param {number[]} stretch */
export const around = ([begin, end]) => viewOf(begin - (end - begin), end + (end - begin));

/** Zooms to the selected stretch, or else to the call, gap or step that is explained. */
export function focusSelection() {
  const spot = [state.call, state.gap, state.step].find(({ length }) => length);
  if (state.select.length) update(viewOf(state.select[0], state.select[1]));
  else if (spot) update(around(spot));
  revealTimeline();
}

/** @param {string} id of a row */
export function chooseRow(id) {
  update({ chosen: id, call: [] });
}

/**
 * Chooses a call or a range. A span that joins several is no call, so it is zoomed into instead.
 * @param {GPU} gpu @param {Span} span
 */
export function chooseSpan(gpu, { name, begin, end, count }) {
  if (count > 1) return update(around([begin, end]));
  const row = shownTable()?.rows.find(({ id }) => name.groups?.includes(id));
  const chosen = isMarked(name) ? state.chosen : (row?.id ?? name.id);
  update({ ...NO_SPOT, chosen, call: [begin, end], on: model.gpus.indexOf(gpu) });
}

/** Chooses the gap between kernels that holds a time, if there is one. @param {GPU} gpu @param {number} ns */
export async function chooseGap(gpu, ns) {
  const next = await whileBusy(findCall(gpu, { ids: [], way: "next", at: ns }));
  let gap = next ? [next.begin - next.gap, next.begin] : [];
  if (!holdsEveryCall(gpu) && !model.filtered) {
    const spans = getWholeLanes(gpu).flatMap((lane) => (lane.kernel ? lane.spans : []));
    const begin = spans.reduce((last, s) => (s.begin <= ns ? Math.max(last, s.end) : last), -Infinity);
    gap = [begin, spans.reduce((first, s) => (s.begin > ns ? Math.min(first, s.begin) : first), Infinity)];
  }
  if (!(gap[0] <= ns && gap.every(Number.isFinite))) return clearChoice();
  update({ ...NO_SPOT, chosen: "", gap, on: model.gpus.indexOf(gpu) });
}

export function clearChoice() {
  update({ ...NO_SPOT, chosen: "", select: [] });
}
