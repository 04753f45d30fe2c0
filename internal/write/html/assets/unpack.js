// Unpacks the frames and lanes that frame.go and lanes.go have packed.

/** @import {Column, Frame, Lane, Line, PackedFrame, PackedLanes, PackedStrip, Strip} from "./types.js" */

/** @param {string} base64 */
export function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate-raw")));
}

/** @param {Uint8Array} data @param {Column} column @param {number} points */
export function unpackColumn(data, [offset, planes], points) {
  const words = new Uint32Array(points);
  for (let plane = 0; plane < planes; plane++) {
    for (let i = 0; i < points; i++) words[i] |= data[offset + plane * points + i] << (24 - 8 * plane);
  }
  return Array.from(new Float32Array(words.buffer));
}

/** @param {Uint8Array} data @param {PackedStrip} packed @param {number} offset @returns {Strip} */
function unpackStrip(data, { begin, step, points, edges, sampled, lines }, offset) {
  const unpackLine = (/** @type {Record<string, Column>} */ columns) =>
    /** @type {Line} */ (mapValues(columns, (column) => unpackColumn(data, column, points)));
  return {
    edges: Array.from({ length: points + 1 }, (_, i) => offset + begin + (edges ? edges[i] : i * step)),
    known: [-Infinity, Infinity],
    step,
    singles: Boolean(edges),
    sampled: unpackColumn(data, sampled, points),
    lines: mapValues(lines, unpackLine),
  };
}

/** @param {PackedFrame} packed @param {number} offset @returns {Promise<Frame>} */
export async function unpackFrame(packed, offset) {
  const data = new Uint8Array(await inflate(packed.data).arrayBuffer());
  return { main: unpackStrip(data, packed.main, offset), xccs: packed.xccs.map((s) => unpackStrip(data, s, offset)) };
}

/** Joins strips of which each begins where the one before ends. @param {Strip[]} strips @returns {Strip} */
export function joinStrips(strips) {
  const [first] = strips;
  const joinLine = (/** @type {Record<string, number[]>} */ line, /** @type {string} */ name) =>
    /** @type {Line} */ (
      mapValues(line, (_, part) => strips.flatMap((s) => s.lines[name][/** @type {keyof Line} */ (part)] ?? []))
    );
  return {
    ...first,
    edges: strips.flatMap((s, i) => s.edges.slice(i === 0 ? 0 : 1)),
    sampled: strips.flatMap((s) => s.sampled),
    lines: mapValues(first.lines, joinLine),
  };
}

/** @param {PackedLanes} packed @param {number} offset @returns {Lane[]} */
export function unpackLanes({ lanes, names }, offset) {
  return lanes.map((lane) => {
    const spans = [];
    for (let i = 0, end = offset; i < lane.spans.length; i += 5) {
      const [gap, length, name, count, idle] = lane.spans.slice(i, i + 5);
      const begin = end + gap;
      end = begin + length;
      spans.push({ begin, end, name: names[name], count: Math.abs(count), mixed: count < 0, idle });
    }
    return { ...lane, spans };
  });
}

/**
 * @template From, To
 * @param {Record<string, From>} record @param {(value: From, key: string) => To} change
 */
function mapValues(record, change) {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value, key)]));
}

/**
 * Returns the first position for which past is true. It must be true for all later ones too.
 * @param {number} length @param {(i: number) => boolean} past
 */
export function search(length, past) {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (past(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Returns the steps of a strip that touch a stretch. @param {Strip} strip @param {number} from @param {number} to */
export function stepsIn({ edges }, from, to) {
  const steps = edges.length - 1;
  return [search(steps, (i) => edges[i + 1] > from), search(steps, (i) => edges[i] >= to)];
}

/** Returns the step at a time, or -1. @param {Strip | undefined} strip @param {number} ns */
export function stepAt(strip, ns) {
  if (!strip || !(ns < strip.edges[strip.edges.length - 1])) return -1;
  return search(strip.edges.length, (i) => strip.edges[i] > ns) - 1;
}

/** @param {Lane} lane @param {number} from @param {number} to */
export function spansIn({ spans }, from, to) {
  const first = search(spans.length, (i) => spans[i].end >= from);
  return spans.slice(first, search(spans.length, (i) => spans[i].begin > to));
}
