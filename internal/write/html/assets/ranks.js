// The table of each kernel's time on every GPU.

import { chooseRow } from "./actions.js";
import { $, button, element, rebuild, smallRow, smallTable } from "./dom.js";
import { shownGrouping, tablesOf } from "./rows.js";
import { model } from "./source.js";
import { cellText, listedRows } from "./table.js";
/** @import {Table} from "./types.js" */

const RANK_ROWS = 100;

/** @param {Table} table @param {string} title */
const columnOf = (table, title) => table.columns.findIndex((column) => column.title === title);

export function drawRanks() {
  const card = $("#ranks");
  const by = shownGrouping() === "ranges" ? "name" : shownGrouping();
  const whole = tablesOf(model.scope).get(by);
  const gpus = model.gpus.flatMap(({ label, scope }) => {
    const table = tablesOf(scope).get(by);
    return table ? { label, table, rows: new Map(table.rows.map((row) => [row.id, row])) } : [];
  });
  card.hidden = gpus.length < 2;
  rebuild(card, () => {
    if (card.hidden || !whole) return;
    element(card, "h2", "", "Time on each GPU");
    const shown = smallTable(card, [whole.columns[0].title, ...gpus.map(({ label }) => label)]);
    const rows = listedRows(whole);
    for (const { id, cells: [name, second] } of rows.slice(0, RANK_ROWS)) {
      const [first, ...cells] = smallRow(shown, "", gpus.map(() => "–"));
      button(first, by === "grid" && columnOf(whole, "grid") > 0 ? `${name} ${second ?? ""}` : String(name),
        () => chooseRow(id), "link");
      const times = gpus.map(({ table, rows }) => Number(rows.get(id)?.cells[columnOf(table, "time")] ?? 0));
      gpus.forEach(({ table, rows }, i) => {
        const row = rows.get(id);
        const text = (/** @type {string} */ title) => row && cellText(table, row, columnOf(table, title));
        if (row) cells[i].replaceChildren(`${text("time")} `);
        if (row) element(cells[i], "span", "note", `${text("calls")} × ${text("p50")}`);
        cells[i].style.setProperty("--filled", (100 * times[i]) / Math.max(...times, 1) + "%");
      });
    }
    const more = rows.length > RANK_ROWS ? ` Only the first ${RANK_ROWS} rows are here.` : "";
    const words = "Each cell has the whole time, the calls and the median call. The rows follow the table above.";
    element(card, "p", "note", words + more);
  });
}
