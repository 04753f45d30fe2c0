// What Go hands to the script. Times are nanoseconds.

/**
 * @typedef {object} Model
 * @property {boolean} served there is a server to ask
 * @property {boolean} pending it is still analysing
 * @property {string} command that shows single samples; empty if no capture was kept
 * @property {string} by the grouping that the table opens with
 * @property {string} sort likewise
 * @property {boolean} filtered some kernels are hidden
 * @property {StepKind[]} steps
 * @property {Meetings | null} meetings
 * @property {string[]} kinds of phase
 * @property {GPU[]} gpus
 * @property {PackedLanes[]} lanes
 * @property {Scope | null} scope of all GPUs together
 */

/**
 * A GPU's times count from its capture's start, which lies at offset on the page's axis.
 * @typedef {object} GPU
 * @property {string} label
 * @property {string} report the command for a stretch of it, without --from and --to; empty if there is none
 * @property {number} index
 * @property {number} xccs
 * @property {number[]} pids
 * @property {number} lanes position in Model.lanes, or -1
 * @property {boolean} reduced its capture has no single calls
 * @property {boolean} cut
 * @property {number} sample the mean length of one
 * @property {number} offset
 * @property {number} begin
 * @property {number} end
 * @property {number[]} window --from and --to, or 0 for either that was not given
 * @property {number[]} phases the beginning, end and kind of each
 * @property {Chart[]} charts
 * @property {Chart[]} others of every other counter and metric
 * @property {string[]} heat the series that can be seen for each XCC
 * @property {Scope | null} scope its own, if there are several GPUs
 */

/** @typedef {{title: string, peak: number, lines: Series[]}} Chart */
/**
 * @typedef {{name: string, title: string, unit: string, approximate: string, counter: boolean,
 *   reading?: number}} Series
 */

/**
 * @typedef {object} Scope
 * @property {string} whose
 * @property {Table} kernels by name
 * @property {Record<string, Table>} groups the kernels under each other grouping
 * @property {Table} ranges
 * @property {Roofline | null} roofline
 */
/** @typedef {{columns: {title: string, unit: string}[], rows: Row[], omitted: number}} Table */

/**
 * @typedef {object} Row
 * @property {string} id
 * @property {string} span the id whose colour it has
 * @property {string[]} of each of its calls has one of these ids
 * @property {string} name
 * @property {(string | number | null)[]} cells the first is a short name
 * @property {Record<number, string>} [doubts] the text of the cells that have an uncertainty
 * @property {{edges: number[], counts: number[]}} [spread] of the times of its calls
 * @property {{header: string[], rows: string[][], omitted: number}} [members] each row begins with a kernel's id
 * @property {string[]} card its verdict and advice
 * @property {{offsets: number[], mean: Folded, spread: Folded} | null} fold
 */
/** @typedef {Record<string, (number | null)[]>} Folded */

/**
 * @typedef {object} Roofline
 * @property {string} missing why there is none, or which kernels it leaves out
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
/** @typedef {{id: string, text: string, groups?: string[], grid?: string, operator?: string}} Name */

// steps.go, meetings.go, calls.go, held.go and stretch.go describe these.

/** @typedef {{series: StepSeries[], choices: Row[]}} StepKind */
/**
 * @typedef {{gpu: number, steps: number[], count: number, warmup: number, median: number, slow: Slow[]}} StepSeries
 */
/**
 * @typedef {{number: number, begin: number, end: number, usual: number[], cause: string, kernel: string,
 *   excess: string[][]}} Slow
 */
/**
 * @typedef {{names: string[], omitted: number,
 *   rows: {gpu: number, last: number, matched: number, calls: number[]}[]}} Meetings
 */
/**
 * @typedef {Record<"begin" | "length" | "launch" | "timed" | "gap" | "name" | "after" | "cause" | "caution" | "range",
 *   number[]> & {names: Name[], texts: string[], metrics: Series[], values: Column[], data: string}} PackedCalls
 */
/**
 * @typedef {Record<"step" | "name" | "carried" | "begun" | "ns", number[]> & {names: Name[]}} Tallies
 */
/**
 * @typedef {{levels: Level[], origin: number, calls: string, whole: boolean, tallies: string | null,
 *   tallyStep: number}} Held
 */
/** @typedef {{sampled: number, values: Record<string, (number | null)[]>}} Figures */
/** @typedef {{gpus: Figures[], kernels: Table, notes: string[] | null}} Stretch */

// The same, unpacked, with times on the page's axis.

/**
 * @typedef {object} Call
 * @property {GPU} gpu
 * @property {number} begin
 * @property {number} end
 * @property {Name} name
 * @property {number} launch NaN if it was not timed
 * @property {number} gap before it; negative if the kernel before was still running
 * @property {Name | undefined} after that kernel
 * @property {string} cause of the gap
 * @property {string} caution about its counts
 * @property {string} range that launched it
 * @property {() => [Series, number][]} counts
 */

/** @typedef {{main: Strip, xccs: Strip[]}} Frame */
/**
 * @typedef {object} Strip
 * @property {number[]} edges one more than there are steps
 * @property {number[]} known the stretch in which time that has no step is known not to have been sampled
 * @property {number} step
 * @property {boolean} singles each step is a sample, or a gap
 * @property {number[]} sampled the share of each step
 * @property {Record<string, Line>} lines
 */
/** @typedef {{mean: number[], sampled: number[], min?: number[], max?: number[], weight?: number[]}} Line */
/**
 * A span that is cut reaches beyond --from or --to, and so is longer than it seems.
 * @typedef {{begin: number, end: number, name: Name, count: number, mixed: boolean, idle: number, cut?: boolean}} Span
 */
/** @typedef {{title: string, kernel: boolean, gpu: number, pid: number, spans: Span[]}} Lane */
