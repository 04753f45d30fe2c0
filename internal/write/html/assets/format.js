// Writes figures and times as text, with their units.

/**
 * @param {number | null | undefined} value
 * @param {string} unit "%" for a fraction, "±%" for a change, "ns", "count", or one that takes a prefix
 */
export function figure(value, unit, digits = 3) {
  if (value == null || Number.isNaN(value)) return "–";
  if (unit === "%") return +(+(100 * value).toPrecision(digits)).toFixed(2) + "%";
  if (unit === "±%") return (value > 0 ? "+" : "") + (100 * value).toFixed(1) + "%";
  if (unit === "ns") return duration(value);
  if (unit === "count") return Math.round(value).toLocaleString("en-US");
  const rounded = +value.toPrecision(digits);
  const power = Math.min(Math.max(Math.floor(Math.log10(Math.abs(rounded)) / 3), 0), 6);
  const prefix = ["", "k", "M", "G", "T", "P", "E"][power];
  return `${+(rounded / 1000 ** power).toPrecision(digits)} ${prefix}${unit}`.trim();
}

/** @param {number} ns @returns {[size: number, name: string]} */
function timeUnit(ns) {
  const size = Math.abs(ns);
  if (size >= 1e9) return [1e9, "s"];
  if (size >= 1e6) return [1e6, "ms"];
  return size >= 1e3 ? [1e3, "µs"] : [1, "ns"];
}

/** @param {number} ns */
export function duration(ns) {
  const [size, unit] = timeUnit(+ns.toPrecision(3));
  return `${+(ns / size).toPrecision(3)} ${unit}`;
}

/**
 * Shows a time finely enough to tell it from one that is step away, in the unit of largest.
 * @param {number} ns @param {number} step
 */
export function moment(ns, step, largest = ns) {
  const [size, unit] = timeUnit(Math.max(Math.abs(largest), step));
  const decimals = Math.min(Math.max(Math.ceil(Math.log10(size / step) - 1e-9), 0), 9);
  return `${(ns / size).toFixed(decimals)} ${unit}`;
}

/** Says how long a stretch is, and where it lies. @param {number} begin @param {number} end */
export const stretchWords = (begin, end) => `${duration(end - begin)} from ${moment(begin, (end - begin + 1) / 1000)}`;

/** Returns the first of 1, 2, 5, 10, 20 and so on that is not under a size. @param {number} size */
export function roundUp(size) {
  const power = 10 ** Math.floor(Math.log10(size));
  return power * ([1, 2, 5].find((factor) => factor * power >= size) ?? 10);
}
