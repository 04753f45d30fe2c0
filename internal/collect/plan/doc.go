// Package plan turns what a user asked for into the layouts to record on one GPU.
//
// Request.Plan works in three steps. It resolves each counter, metric and preset to a unit: counters that must be
// sampled at the same time, with an option for each formula of a metric (resolve.go). It packs the units into the
// fewest groups that fit the hardware's slots, choosing the most exact formulas that allow that (pack.go). Each
// group then becomes a layout, with an interval that keeps the data rate moderate and lets no counter saturate
// (interval.go). Several groups take turns during a recording, which is called multiplexing.
//
// The package also reads rocprofv3's job files (job*.go), lists what can be asked for (catalog*.go), and prints
// plans and their packets.
package plan
