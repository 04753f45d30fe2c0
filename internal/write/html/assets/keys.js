// The keyboard. Perfetto's keys do what they do there; page.html lists them all.

import { clearChoice, focusSelection, panBy, zoomBy } from "./actions.js";
import { $, showTip } from "./dom.js";
import { GUTTER } from "./paint.js";
import { visibleTime, state, update } from "./state.js";
import { goToCall } from "./stepping.js";
import { cursor, setCursor, shareOf, tracks } from "./timeline.js";

/** The position of the track that the arrow keys act on. */
let keyTrack = 0;

const visibleTracks = () => tracks.filter(({ canvas }) => canvas.offsetParent);

/** These keys are known by their place on the keyboard, whatever its layout. */
const PLACED_KEYS = new Map([
  ["KeyW", () => zoomBy(1 / 1.5)],
  ["KeyS", () => zoomBy(1.5)],
  ["KeyA", () => panBy(-0.15)],
  ["KeyD", () => panBy(0.15)],
]);

const NAMED_KEYS = new Map([
  ["f", () => focusSelection()],
  ["m", () => update({ select: state.call.length ? state.call : visibleTime() })],
  ["0", () => update({ view: [] })],
  [".", () => goToCall("next")],
  [",", () => goToCall("previous")],
  ["]", () => goToCall("next")],
  ["[", () => goToCall("previous")],
  ["x", () => goToCall("slowest")],
  ["/", () => $("#filter").focus()],
  ["?", () => showKeys()],
  ["escape", () => clearChoice()],
]);

/** These keys work while the timeline has the focus. @type {Map<string, (shift: boolean) => void>} */
const CURSOR_KEYS = new Map([
  ["ArrowLeft", (shift) => moveCursor(-1, 0, shift)],
  ["ArrowRight", (shift) => moveCursor(1, 0, shift)],
  ["ArrowUp", () => moveCursor(0, -1, false)],
  ["ArrowDown", () => moveCursor(0, 1, false)],
  ["Enter", (shift) => visibleTracks().at(keyTrack)?.choose?.(cursor, -1, shift)],
]);

export function showKeys() {
  /** @type {HTMLDialogElement} */ ($("#keys")).showModal();
}

/** @param {number} right @param {number} down @param {boolean} selects */
function moveCursor(right, down, selects) {
  const [from, to] = visibleTime();
  const old = Number.isNaN(cursor) ? Math.round((from + to) / 2) : cursor;
  const ns = Math.min(Math.max(Math.round(old + (right * (to - from)) / 100), from), to);
  if (selects) {
    const anchor = state.select.includes(old) ? state.select[1 - state.select.indexOf(old)] : old;
    update({ select: ns === anchor ? [] : [Math.min(ns, anchor), Math.max(ns, anchor)] }, true);
  }
  setCursor(ns);
  keyTrack = Math.max(Math.min(keyTrack + down, visibleTracks().length - 1), 0);
  const track = visibleTracks().at(keyTrack);
  if (!track) return;
  track.canvas.scrollIntoView({ block: "nearest" });
  const box = track.canvas.getBoundingClientRect();
  showTip(track.describe(ns, -1), box.left + GUTTER + shareOf(ns) * (box.width - GUTTER), box.top + box.height / 2);
}

/** @param {KeyboardEvent} event */
export function keyDown(event) {
  const { target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (target === $("#filter")) return;
  if (event.key === "Enter" && Number.isNaN(cursor)) return;
  const onTimeline = target === $("#plots") ? CURSOR_KEYS.get(event.key) : undefined;
  const action = onTimeline ?? NAMED_KEYS.get(event.key.toLowerCase()) ?? PLACED_KEYS.get(event.code);
  if (!action) return;
  event.preventDefault();
  action(event.shiftKey);
}
