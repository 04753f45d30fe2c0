// The table of every kernel, or of every range.

import { chooseRow } from "./actions.js";
import { $, button, element, field, rebuild, swatch } from "./dom.js";
import { figure } from "./format.js";
import { nameColour } from "./lanes.js";
import { shownScope, state, update } from "./state.js";
/** @import {Row, Table} from "./types.js" */

/** So many rows are laid out at a time, and more as the table is scrolled. */
const ROWS_AT_ONCE = 200;

/** @param {string | number | null} value @param {string} unit */
export const cellText = (value, unit) => (typeof value === "string" ? value : figure(value, unit));

/** @param {Table} table */
function listedRows(table) {
  const words = state.filter.toLowerCase().split(/\s+/);
  const rows = table.rows.filter((row) => {
    const text = [row.name, ...row.cells.filter((cell) => typeof cell === "string")].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  });
  const sign = state.sort.startsWith("-") ? -1 : 1;
  const column = table.columns.findIndex(({ title }) => title === state.sort.replace(/^-/, ""));
  return rows.sort((a, b) => {
    const [x, y] = [a.cells[column], b.cells[column]];
    if (x == null || y == null) return Number(x == null) - Number(y == null);
    return sign * (typeof x === "string" ? x.localeCompare(String(y)) : x - Number(y));
  });
}

export function drawTable() {
  const scope = shownScope();
  const [kernels, ranges] = [scope?.kernels.rows.length ?? 0, scope?.ranges.rows.length ?? 0];
  $("#events").hidden = kernels + ranges === 0;
  if (!scope) return;
  const showsRanges = ranges > 0 && (state.ranges || kernels === 0);
  const table = showsRanges ? scope.ranges : scope.kernels;
  const rows = listedRows(table);
  $("#events h2").textContent = `${showsRanges ? "Ranges" : "Kernels"} of ${scope.whose}`;
  $("#kind").hidden = kernels === 0 || ranges === 0;
  $("#kind").textContent = showsRanges ? "Show kernels" : "Show ranges";
  if (field("#filter").value !== state.filter) field("#filter").value = state.filter;
  const omitted = table.omitted ? `. ${table.omitted} more did not fit in this file` : "";
  $("#listed").textContent = `${rows.length} of ${table.rows.length}${omitted}`;
  rebuild($("#events thead"), () => drawHeader(table));

  const [body, scroller] = [$("#events tbody"), $("#events .scroll")];
  body.replaceChildren();
  const addRows = () => {
    for (const row of rows.slice(body.children.length).slice(0, ROWS_AT_ONCE)) drawRow(body, table, row);
    markChosenRow();
  };
  addRows();
  scroller.onscroll = () => scroller.scrollTop + 3 * scroller.clientHeight > scroller.scrollHeight && addRows();
}

/** @param {Table} table */
function drawHeader(table) {
  const header = element($("#events thead"), "tr");
  for (const { title, unit } of table.columns) {
    const cell = element(header, "th", unit === "text" ? "" : "n");
    const [usual, reversed] = unit === "text" ? [title, "-" + title] : ["-" + title, title];
    button(cell, title, () => update({ sort: state.sort === usual ? reversed : usual }));
    if (state.sort === title) cell.ariaSort = "ascending";
    if (state.sort === "-" + title) cell.ariaSort = "descending";
  }
}

/** @param {HTMLElement} body @param {Table} table @param {Row} row */
function drawRow(body, table, row) {
  const line = element(body, "tr");
  line.dataset.id = row.id;
  line.onclick = () => chooseRow(row.id);
  const name = Object.assign(element(element(line, "td"), "button"), { title: row.name.slice(0, 1000) });
  swatch(name, nameColour(row.span));
  name.append(String(row.cells[0]));
  table.columns.slice(1).forEach(({ unit }, i) => {
    element(line, "td", unit === "text" ? "" : "n", cellText(row.cells[i + 1], unit));
  });
}

export function markChosenRow() {
  for (const line of /** @type {HTMLTableSectionElement} */ ($("#events tbody")).rows) {
    line.ariaCurrent = String(line.dataset.id === state.chosen);
  }
}

export function followFilter() {
  const filter = field("#filter");
  filter.oninput = () => update({ filter: filter.value }, true);
  filter.onkeydown = (event) => {
    if (event.key === "Escape") filter.blur();
    if (event.key !== "Enter") return;
    event.preventDefault();
    const first = /** @type {HTMLElement | null} */ (document.querySelector("#events tbody button"));
    first?.focus();
    first?.click();
  };
  $("#kind").onclick = () => update({ ranges: !state.ranges });
}
