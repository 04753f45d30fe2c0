// The tables of a scope, and the row that is chosen.

import { model } from "./source.js";
import { state } from "./state.js";
/** @import {Name, Row, Scope, Table} from "./types.js" */

export const shownScope = () => model.gpus[state.gpu]?.scope ?? model.scope;

/** Returns the tables that have any row, by their groupings. @param {Scope | null} scope */
export function tablesOf(scope) {
  const all = scope ? Object.entries({ name: scope.kernels, ...scope.groups, ranges: scope.ranges }) : [];
  return new Map(all.filter(([, table]) => table.rows.length > 0));
}

export function shownGrouping() {
  const tables = tablesOf(shownScope());
  return [state.by, model.by, ...tables.keys()].find((by) => tables.has(by)) ?? "name";
}

export const shownTable = () => tablesOf(shownScope()).get(shownGrouping());

/** An action and a part of a budget have no table. @returns {{row: Row, table?: Table, whose: string} | undefined} */
export function chosenRow() {
  const chosen = (/** @type {Row} */ row) => row.id === state.chosen;
  for (const scope of state.chosen ? [shownScope(), model.scope] : []) {
    for (const table of tablesOf(scope).values()) {
      const row = table.rows.find(chosen);
      if (scope && row) return { row, table, whose: scope.whose };
    }
  }
  const row = model.steps.flatMap(({ choices }) => choices).find(chosen);
  return row && { row, whose: "" };
}

/** Returns the ids of which each chosen call has one. */
export const chosenIDs = () => chosenRow()?.row.of ?? (state.chosen ? [state.chosen] : []);

/** Returns a test of whether a name has one of some ids. @param {string[]} ids */
export function havingOneOf(ids) {
  /** @type {Map<Name, boolean>} */
  const known = new Map();
  return (/** @type {Name} */ name) => {
    if (!known.has(name)) known.set(name, ids.some((id) => id === name.id || name.groups?.includes(id)));
    return Boolean(known.get(name));
  };
}

/** @param {Name} name */
export const isMarked = (name) => havingOneOf(chosenIDs())(name);
