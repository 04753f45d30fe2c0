// The state of the view. The page's address holds all of it, so that a view can be shared.

import { model } from "./source.js";

const DEFAULTS = {
  /** @type {number[]} the visible stretch; empty for all */
  view: [],
  /** @type {number[]} the stretch that is selected */
  select: [],
  /** @type {number[]} the call of the chosen kernel that was stepped to */
  call: [],
  /** @type {number[]} the gap between kernels that is explained */
  gap: [],
  /** @type {number[]} the step that is explained */
  step: [],
  /** the position in Model.gpus of the GPU that has that call, gap or step */
  on: 0,
  /** a position in Model.steps */
  kind: 0,
  /** a position in Model.gpus, or -1 for all */
  gpu: -1,
  xcc: -1,
  /** the id of a row: a kernel, a group, a range, an action or a part of a budget */
  chosen: "",
  heat: "",
  /** the names of lines, between commas */
  hide: "",
  counters: false,
  /** a grouping, "ranges", or empty for the model's */
  by: "",
  filter: "",
  /** the title of a column, after a minus if the greatest come first; empty for the model's */
  sort: "",
};

/** @typedef {typeof DEFAULTS} State */

export const state = { ...DEFAULTS };
/** @type {() => void} */
let stateChanged;
let addressTimer = 0;

/** A gesture is one step of the history, once it has paused for so many milliseconds. */
const GESTURE_PAUSE = 300;
const SHORTEST_VIEW = 200;

/** @param {() => void} changed */
export function followAddress(changed) {
  stateChanged = changed;
  addEventListener("popstate", readAddress);
  readAddress();
}

function readAddress() {
  clearTimeout(addressTimer);
  addressTimer = 0;
  const given = new URLSearchParams(location.hash.slice(1));
  for (const [key, usual] of Object.entries(DEFAULTS)) {
    Object.assign(state, { [key]: parseSetting(given.get(key), usual) ?? usual });
  }
  stateChanged();
}

/**
 * Parses a setting, and returns undefined unless the text has the type of its default value.
 * @param {string | null} text @param {unknown} usual
 */
function parseSetting(text, usual) {
  if (text === null) return undefined;
  if (typeof usual === "string") return text;
  if (typeof usual === "boolean") return text === "true";
  const numbers = text.split(",").map(Number);
  if (!numbers.every(Number.isSafeInteger)) return undefined;
  if (typeof usual === "number") return numbers[0];
  return numbers.length === 2 && numbers[0] <= numbers[1] ? numbers : undefined;
}

function writeAddress() {
  clearTimeout(addressTimer);
  addressTimer = 0;
  const settings = Object.entries(state)
    .filter(([key, value]) => String(value) !== String(DEFAULTS[/** @type {keyof State} */ (key)]))
    .map(([key, value]) => `${key}=${encodeURIComponent(String(value)).replaceAll("%2C", ",")}`);
  const hash = settings.join("&");
  if (hash === location.hash.slice(1)) return;
  try {
    // A frame shares its history with the notebook around it, whose Back it must leave alone.
    history[window === parent ? "pushState" : "replaceState"](null, "", "#" + hash);
  } catch {
    // A frame that has no address of its own cannot keep the view in one.
  }
}

/** @param {Partial<State>} change @param {boolean} gesture more of the same may follow at once */
export function update(change, gesture = false) {
  if (addressTimer && !gesture) writeAddress();
  Object.assign(state, change);
  clearTimeout(addressTimer);
  if (gesture) addressTimer = setTimeout(writeAddress, GESTURE_PAUSE);
  else writeAddress();
  stateChanged();
}

export const shownGPUs = () => (model.gpus[state.gpu] ? [model.gpus[state.gpu]] : model.gpus);

/** Returns the XCC that the charts are of, or -1. */
export function shownXCC() {
  const gpus = shownGPUs();
  return model.served && gpus.length === 1 && state.xcc < gpus[0].xccs ? Math.max(state.xcc, -1) : -1;
}

/** Returns the time of all GPUs, whichever are shown, so that they keep one axis. */
export function extent() {
  const sampled = model.gpus.filter((g) => g.end > g.begin);
  const begin = sampled.length ? Math.min(...sampled.map((g) => g.offset + g.begin)) : 0;
  return [begin, Math.max(begin + 1000, ...sampled.map((g) => g.offset + g.end))];
}

/** Returns the nearest stretch that can be shown. @param {number} from @param {number} to */
function fitView(from, to) {
  const [begin, end] = extent();
  const length = Math.round(Math.min(Math.max(to - from, SHORTEST_VIEW), end - begin));
  const first = Math.round(Math.min(Math.max((from + to - length) / 2, begin), end - length));
  return [first, first + length];
}

export const visibleTime = () => (state.view.length ? fitView(state.view[0], state.view[1]) : extent());

/** Returns the setting that shows a stretch. @param {number} from @param {number} to */
export function viewOf(from, to) {
  const view = fitView(from, to);
  return { view: String(view) === String(extent()) ? [] : view };
}
