// Package metrics derives rates, ratios and utilisations from counters. It works from a capture's header alone, and
// needs no product table.
//
// A metric is a formula over the sums of counters in a window of time. Counters are always summed first and divided
// after, and NaN stands for no value. A built-in metric has several formulas, the most exact first, and takes the
// first that the recorded counters allow; a rougher one says how it is approximate. The user's own formulas are
// compiled in the same way, and may use the built-in ones.
//
// For lists the metrics that some counters allow, a Set holds those of one GPU, and a Pool evaluates them over many
// windows at once. For planning a recording, Choices gives the counters that each formula needs, and Presets gives
// the sets of counters that fit the hardware together.
package metrics
