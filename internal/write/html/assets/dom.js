// Helpers that find and make elements. Text from a capture reaches the page only as textContent.

/** @param {string} selector of an element that the page always has */
export const $ = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Element} parent @param {Tag} tag
 */
export function element(parent, tag, className = "", text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

/** @param {Element} parent @param {string} text @param {() => void} action */
export function button(parent, text, action, className = "") {
  const made = Object.assign(element(parent, "button", className, text), { onclick: action });
  made.dataset.key = text;
  return made;
}

/** @param {HTMLElement} select @param {[value: string | number, text: string][]} options */
export function setOptions(select, options) {
  select.replaceChildren(...options.map(([value, text]) => new Option(text, String(value))));
}

/** @param {string} selector of a select or an input */
export const field = (selector) => /** @type {HTMLInputElement} */ ($(selector));

/** @param {Element} parent @param {string} colour */
export function swatch(parent, colour) {
  element(parent, "i", "swatch").style.background = colour;
}

/** @param {string} name of a colour in page.css */
export const theme = (name) => getComputedStyle(document.documentElement).getPropertyValue("--" + name).trim();

/**
 * Brings the timeline into sight, and in it the tracks of one GPU. It scrolls only this window, and so not a notebook
 * that has the page in a frame.
 */
export function revealTimeline(gpu = -1) {
  const { top } = $("#timeline").getBoundingClientRect();
  const tracks = document.querySelector(`[data-gpu="${gpu}"]`)?.getBoundingClientRect().top ?? top + 60;
  if (tracks > 24 && tracks < innerHeight / 2) return;
  scrollBy(0, tracks - top < innerHeight / 2 ? top - 4 : tracks - 60);
}

let unfinished = 0;

/** Marks the page as busy until some work is done. @template T @param {Promise<T>} work */
export async function whileBusy(work) {
  $("main").ariaBusy = String(++unfinished > 0);
  try {
    return await work;
  } finally {
    $("main").ariaBusy = String(--unfinished > 0);
  }
}

/** Begins a section of the panel, and returns its heading. @param {Element} parent @param {() => void} close */
export function panelHead(parent, close, title = "") {
  const bar = element(parent, "div", "bar");
  const heading = element(bar, "h2", "", title);
  button(bar, "Close", close);
  return heading;
}

/** @param {Element} parent @param {string[]} header may be empty */
export function smallTable(parent, header) {
  const table = element(element(parent, "div", "scroll"), "table");
  const row = header.length ? element(table, "tr") : table;
  header.forEach((title, i) => element(row, "th", i ? "n" : "", title));
  return table;
}

/** Returns the cells. @param {Element} table @param {string} name @param {string[]} values */
export function smallRow(table, name, values, className = "n") {
  const row = element(table, "tr");
  return [element(row, "td", "", name), ...values.map((value) => element(row, "td", className, value))];
}

/** Shows text beside a point of the window, or hides the tip if there is none. */
export function showTip(text = "", x = 0, y = 0) {
  const box = $("#tip");
  box.textContent = text;
  box.hidden = !text;
  box.style.left = "0";
  box.style.left = Math.max(0, Math.min(x + 14, innerWidth - box.offsetWidth - 20)) + "px";
  box.style.top = (y + 16 + box.offsetHeight < innerHeight ? y + 16 : y - 8 - box.offsetHeight) + "px";
}

/**
 * Rebuilds what a parent holds, and gives the focus back to the element with the same data-key.
 * @param {HTMLElement} parent @param {() => void} build
 */
export function rebuild(parent, build) {
  const active = /** @type {HTMLElement | null} */ (document.activeElement);
  const key = parent.contains(active) ? active?.dataset.key : undefined;
  parent.replaceChildren();
  build();
  const again = key && parent.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (again instanceof HTMLElement || again instanceof SVGElement) again.focus({ preventScroll: true });
}
