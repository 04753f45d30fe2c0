// Package credit works out what the counters counted during each kernel and range. It takes an
// events.Table and the samples of the same recording, and returns a ledger.Ledger.
//
// The counters belong to the whole GPU, so a kernel is credited with everything that its GPU counted
// while it ran, and a range with everything that the kernels launched inside it are credited with.
// Measure does that in four steps:
//
//  1. One pass over the table counts the events, and cuts each GPU's time into pieces, so that no name
//     is credited with a moment twice (plan.go).
//  2. A few samples are read to align the kernels' clock with the samples' (align.go).
//  3. Each XCC's samples pass over the pieces of its GPU, and are divided among them by time (share.go).
//     The same pass sums the equations of package fit.
//  4. The fit is solved, and gives back to short kernels what their neighbours got (correct.go).
//
// A caller that decodes the samples anyway drives the steps itself, through a Measurement. Gaps, folds and
// the counts of single calls observe these steps and change nothing in them, so no figure depends on
// which of them were asked for. In step 3 each GPU has its own state, though all are fed from one goroutine.
//
// Request and Listing connect the steps to a recording that can be opened more than once.
package credit
