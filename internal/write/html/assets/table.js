// The table of every kernel, or of every range.

import { chooseRow } from "./actions.js";
import { $, button, element, field, rebuild, setOptions, swatch } from "./dom.js";
import { figure } from "./format.js";
import { chosenRow, shownGrouping, shownScope, tablesOf } from "./rows.js";
import { model } from "./source.js";
import { nameColour } from "./spans.js";
import { state, update } from "./state.js";
/** @import {Row, Table} from "./types.js" */

/** So many rows are laid out at a time, and more as the table is scrolled. */
const ROWS_AT_ONCE = 200;

/** @param {Table} table @param {Row} row @param {number} column */
export function cellText(table, row, column) {
  const value = row.cells[column];
  return row.doubts?.[column] ?? (typeof value === "string" ? value : figure(value, table.columns[column].unit));
}

const sortedBy = () => state.sort || model.sort;

/** @param {Table} table */
export function listedRows(table) {
  const words = state.filter.toLowerCase().split(/\s+/);
  const rows = table.rows.filter((row) => {
    const text = [row.name, ...row.cells.filter((cell) => typeof cell === "string")].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  });
  const sign = sortedBy().startsWith("-") ? -1 : 1;
  const title = sortedBy().replace(/^-/, "");
  const column = title === "name" ? 0 : table.columns.findIndex((column) => column.title === title);
  return rows.sort((a, b) => {
    const [x, y] = [a.cells[column], b.cells[column]];
    if (x == null || y == null) return Number(x == null) - Number(y == null);
    return sign * (typeof x === "string" ? x.localeCompare(String(y)) : x - Number(y));
  });
}

export function drawTable() {
  const scope = shownScope();
  const tables = tablesOf(scope);
  $("#events").hidden = tables.size === 0;
  const by = shownGrouping();
  const table = tables.get(by);
  $("#events h2").textContent = scope ? `${by === "ranges" ? "Ranges" : "Kernels"} of ${scope.whose}` : "";
  if (!table) return;
  const rows = listedRows(table);
  setOptions($("#by"), [...tables.keys()].map((by) => [by, by === "ranges" ? "Ranges" : "Kernels by " + by]));
  field("#by").value = by;
  $("#by").hidden = tables.size < 2;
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
    button(cell, title, () => update({ sort: sortedBy() === usual ? reversed : usual }));
    if (sortedBy() === title) cell.ariaSort = "ascending";
    if (sortedBy() === "-" + title) cell.ariaSort = "descending";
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
    element(line, "td", unit === "text" ? "" : "n", cellText(table, row, i + 1));
  });
}

/** Marks the chosen row, or the kernels of a chosen action. */
export function markChosenRow() {
  const ids = new Set([state.chosen, ...(chosenRow()?.row.of ?? [])]);
  for (const line of /** @type {HTMLTableSectionElement} */ ($("#events tbody")).rows) {
    line.ariaCurrent = String(ids.has(line.dataset.id ?? ""));
  }
}

export function followFilter() {
  const filter = field("#filter");
  filter.oninput = () => update({ filter: filter.value }, true);
  filter.onkeydown = (event) => {
    if (event.key === "Escape") {
      event.preventDefault();
      update({ filter: "" });
      filter.blur();
    }
    if (event.key !== "Enter") return;
    event.preventDefault();
    const first = /** @type {HTMLElement | null} */ (document.querySelector("#events tbody button"));
    first?.focus();
    first?.click();
  };
  $("#by").onchange = () => update({ by: field("#by").value });
}
