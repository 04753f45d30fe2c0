// The mouse and the finger on the timeline.

import { panBy, zoomBy } from "./actions.js";
import { $, showTip } from "./dom.js";
import { GUTTER } from "./paint.js";
import { visibleTime, update, viewOf } from "./state.js";
import { setCursor, tracks } from "./timeline.js";

/** @type {{x: number, ns: number, pans: boolean, moved: boolean} | undefined} */
let drag;

/** The panel waits for the end of a drag, since opening it would move the axis under the pointer. */
export const dragging = () => Boolean(drag?.moved && !drag.pans);

/** Returns the time at a pixel of the window. @param {number} x */
function timeAt(x) {
  const box = $("#axis canvas").getBoundingClientRect();
  const [from, to] = visibleTime();
  return Math.round(from + Math.min(Math.max((x - box.left - GUTTER) / (box.width - GUTTER), 0), 1) * (to - from));
}

/** @param {MouseEvent} event */
function pointed(event) {
  const track = tracks.find(({ canvas }) => canvas === event.target);
  return { track, y: event.clientY - (track?.canvas.getBoundingClientRect().top ?? 0) };
}

/** @param {MouseEvent} event */
function hover(event) {
  const ns = timeAt(event.clientX);
  const { track, y } = pointed(event);
  setCursor(event.target instanceof HTMLCanvasElement ? ns : NaN);
  showTip(track?.describe(ns, Math.max(y, 0)), event.clientX, event.clientY);
}

/** @param {PointerEvent} event */
function pointerDown(event) {
  if (event.button !== 0 || !(event.target instanceof HTMLCanvasElement)) return;
  event.target.setPointerCapture(event.pointerId);
  const pans = event.shiftKey || event.pointerType === "touch";
  drag = { x: event.clientX, ns: timeAt(event.clientX), pans, moved: false };
  hover(event);
}

/** @param {PointerEvent} event */
function pointerMove(event) {
  if (drag && Math.abs(event.clientX - drag.x) > 3) drag.moved = true;
  if (!drag?.moved) return hover(event);
  showTip();
  const ns = timeAt(event.clientX);
  const [from, to] = visibleTime();
  if (drag.pans) update(viewOf(from + drag.ns - ns, to + drag.ns - ns), true);
  else if (ns !== drag.ns) update({ select: [Math.min(ns, drag.ns), Math.max(ns, drag.ns)] }, true);
}

/** @param {PointerEvent} event */
function pointerUp(event) {
  const clicked = drag && !drag.moved;
  drag = undefined;
  const { track, y } = pointed(event);
  if (clicked) track?.choose?.(timeAt(event.clientX), Math.max(y, 0), false);
  else update({}, true);
}

/** @param {WheelEvent} event */
function wheel(event) {
  if (event.ctrlKey || event.metaKey) {
    setCursor(timeAt(event.clientX));
    zoomBy(Math.exp(Math.max(Math.min(event.deltaY, 60), -60) / 150));
  } else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
    panBy((event.deltaX || event.deltaY) / 1000);
  } else {
    return;
  }
  event.preventDefault();
}

export function followPointer() {
  const area = $("#plots");
  area.onpointerdown = pointerDown;
  area.onpointermove = pointerMove;
  area.onpointerup = pointerUp;
  area.onpointercancel = () => {
    drag = undefined;
    update({}, true);
  };
  area.onpointerleave = (event) => event.pointerType === "touch" || setCursor(NaN);
  area.addEventListener("wheel", wheel, { passive: false });
}
