// The panels of a single call, and of a gap between two.

import { NO_SPOT, around, chooseGap, focusSelection } from "./actions.js";
import { findCall, holdsEveryCall } from "./calls.js";
import { $, button, element, panelHead, rebuild, smallRow, smallTable, whileBusy } from "./dom.js";
import { duration, figure, stretchWords } from "./format.js";
import { chosenIDs } from "./rows.js";
import { isCut, model } from "./source.js";
import { state, update, visibleTime } from "./state.js";
import { roughDigits } from "./tracks.js";
/** @import {Call, GPU, Name} from "./types.js" */

const NOT_HELD = "This file has no room for its details. rocspm view has them.";

/** @param {GPU} gpu */
export const onWords = (gpu) => (model.gpus.length > 1 ? ", on " + gpu.label : "");

/** @param {GPU} gpu @param {string[]} ids @param {number[]} stretch which the edge of the timeline may have cut */
async function callAt(gpu, ids, [begin, end]) {
  const exact = await findCall(gpu, { ids, way: "next", at: begin - 1, least: end - begin });
  if (exact?.begin === begin) return exact;
  const cut = await findCall(gpu, { ids, way: "previous", at: begin, least: end - begin });
  return cut && cut.end >= end ? cut : undefined;
}

export async function drawCall() {
  const [panel, gpu, stretch, ids] = [$("#call"), model.gpus[state.on], state.call, chosenIDs()];
  if (!stretch.length || !gpu || !ids.length) return panel.replaceChildren();
  const ofRange = ids[0].startsWith("r");
  const call = await (ofRange ? undefined : callAt(gpu, ids, stretch).catch((error) => {
    panel.replaceChildren();
    throw error;
  }));
  const [begin, end] = call ? [call.begin, call.end] : stretch;
  const atLeast = !call && isCut(gpu, stretch) ? "at least " : "";
  rebuild(panel, () => {
    if (!call && !ofRange && holdsEveryCall(gpu)) return;
    element(panel, "h3", "", `This one: ${atLeast}${stretchWords(begin, end)}${ofRange ? "" : onWords(gpu)}`);
    if (call) fillCall(panel, call);
    else if (!ofRange) element(panel, "p", "note", NOT_HELD);
  });
}

/** @param {HTMLElement} panel @param {Call} call */
function fillCall(panel, call) {
  const { name, after } = call;
  const facts = smallTable(panel, []);
  const add = (/** @type {string} */ title, text = "") => smallRow(facts, title, [text], "words")[1];
  if (state.chosen !== name.id) add("Kernel", name.text);
  if (name.grid) add("Grid/workgroup", name.grid);
  if (name.operator) add("Operator", name.operator);
  if (call.range) add("In range", call.range);
  add("Launched", Number.isNaN(call.launch) ? "at an unknown time" : launchWords(call.begin - call.launch));
  if (after) linkBefore(add(call.gap < 0 ? "Began during" : "Ran after"), call, after);
  if (after && call.gap > 0) {
    const text = `${duration(call.gap)} (${call.cause.split(":")[0].toLowerCase()})`;
    button(add("Gap before it"), text, () => chooseGap(call.gpu, call.begin - 1), "link");
  }
  const counts = call.counts().filter(([, value]) => !Number.isNaN(value));
  for (const [{ title, approximate, unit }, value] of counts) {
    add(title + (approximate && " ~"), figure(value, unit, roughDigits()));
  }
  if (call.caution) element(panel, "p", "caution", call.caution);
}

/** @param {number} ns from the launch to the beginning */
const launchWords = (ns) =>
  ns < 0 ? `${duration(-ns)} after it began, by the trace` : `${duration(ns)} before it began`;

/** Adds a link to the kernel that ran before a call. @param {Element} parent @param {Call} call @param {Name} after */
function linkBefore(parent, { gpu, begin, gap }, after) {
  const follow = async () => {
    const found = await findCall(gpu, { ids: [after.id], way: "previous", at: begin });
    if (found?.end === begin - gap) showCall(found);
    else update({ ...NO_SPOT, chosen: after.id });
  };
  button(parent, after.text, () => whileBusy(follow()), "link");
}

/** @param {Call} call */
function showCall({ gpu, name, begin, end }) {
  const [from, to] = visibleTime();
  const view = end < from || begin > to ? around([begin, end]) : {};
  update({ ...NO_SPOT, chosen: name.id, call: [begin, end], on: model.gpus.indexOf(gpu), ...view });
}

export async function drawGap() {
  const [panel, gpu, [begin, end]] = [$("#gap"), model.gpus[state.on], state.gap];
  panel.replaceChildren();
  if (!gpu || !(begin < end)) return;
  panelHead(panel, () => update({ gap: [] }), `A gap of ${stretchWords(begin, end)}${onWords(gpu)}`);
  button(element(panel, "div", "bar"), "Zoom to it (F)", focusSelection);
  const next = await findCall(gpu, { ids: [], way: "next", at: end - 1 });
  if (next?.begin !== end || !next.after) {
    element(panel, "p", "note", NOT_HELD);
    return;
  }
  element(panel, "p", "", next.cause);
  const facts = smallTable(panel, []);
  linkBefore(smallRow(facts, "After", [""], "words")[1], next, next.after);
  button(smallRow(facts, "Before", [""], "words")[1], next.name.text, () => showCall(next), "link");
  if (Number.isNaN(next.launch)) return;
  const into = next.launch > begin ? `${duration(next.launch - begin)} into the gap, and ` : "";
  smallRow(facts, "That was launched", [into + launchWords(end - next.launch)], "words");
}
