// What Go hands to the script. Times are nanoseconds.

/**
 * @typedef {object} Model
 * @property {boolean} served there is a server to ask
 * @property {boolean} pending it is still analysing
 * @property {string} command that shows single samples; empty if no capture was kept
 * @property {string[]} kinds of phase
 * @property {GPU[]} gpus
 * @property {PackedLanes[]} lanes
 * @property {Scope | null} scope of all GPUs together
 */

/**
 * A GPU's times count from its capture's start, which lies at offset on the page's axis.
 * @typedef {object} GPU
 * @property {string} label
 * @property {string} file quoted for a shell
 * @property {number} index
 * @property {number} xccs
 * @property {number[]} pids
 * @property {number} lanes position in Model.lanes, or -1
 * @property {boolean} cut
 * @property {number} offset
 * @property {number} begin
 * @property {number} end
 * @property {number[]} phases the beginning, end and kind of each
 * @property {Chart[]} charts
 * @property {Chart[]} others of every other counter and metric
 * @property {string[]} heat the series that can be seen for each XCC
 * @property {Scope | null} scope its own, if there are several GPUs
 */

/** @typedef {{title: string, peak: number, lines: Series[]}} Chart */
/** @typedef {{name: string, title: string, unit: string, approximate: string, counter: boolean}} Series */

/** @typedef {{whose: string, kernels: Table, ranges: Table, roofline: Roofline | null}} Scope */
/** @typedef {{columns: {title: string, unit: string}[], rows: Row[], omitted: number}} Table */

/**
 * @typedef {object} Row
 * @property {string} id
 * @property {string} span the id of its calls' name
 * @property {string} name
 * @property {(string | number | null)[]} cells the first is a short name
 * @property {string[]} card its verdict and advice
 * @property {{offsets: number[], mean: Folded, spread: Folded} | null} fold
 */
/** @typedef {Record<string, (number | null)[]>} Folded */

/**
 * @typedef {object} Roofline
 * @property {number} bandwidth
 * @property {{title: string, peak: number}[]} ceilings
 * @property {{flops: number, bytes: number, kind: number}[]} moments
 * @property {{flops: number, bytes: number, id: string, ns: number}[]} kernels
 * @property {number} step the length of a moment
 */

/** @typedef {[offset: number, planes: number]} Column */
/** @typedef {{main: PackedStrip, xccs: PackedStrip[], data: string}} PackedFrame */
/**
 * @typedef {object} PackedStrip
 * @property {number} begin
 * @property {number} step
 * @property {number} points
 * @property {number[]} [edges] of single samples, from begin
 * @property {Column} sampled
 * @property {Record<string, Record<string, Column>>} lines
 */
/** @typedef {{step: number, tiles: PackedFrame[]}} Level */
/** @typedef {{title: string, kernel: boolean, gpu: number, pid: number, spans: number[]}} PackedLane */
/** @typedef {{lanes: PackedLane[], names: Name[]}} PackedLanes */
/** @typedef {{id: string, text: string}} Name */

// The same, unpacked, with times on the page's axis.

/** @typedef {{main: Strip, xccs: Strip[]}} Frame */
/**
 * @typedef {object} Strip
 * @property {number[]} edges one more than there are steps
 * @property {number} step
 * @property {boolean} singles each step is a sample, or a gap
 * @property {number[]} sampled the share of each step
 * @property {Record<string, Line>} lines
 */
/** @typedef {{mean: number[], sampled: number[], min?: number[], max?: number[], weight?: number[]}} Line */
/** @typedef {{begin: number, end: number, name: Name, count: number, mixed: boolean}} Span */
/** @typedef {{title: string, kernel: boolean, gpu: number, pid: number, spans: Span[]}} Lane */
