// Package credit works out what the counters counted during each kernel and range. It takes an
// events.Table and the samples of the same recording, and returns a ledger.Ledger.
//
// The counters belong to the whole GPU, so a kernel is credited with everything that its GPU counted
// during the calls that ran alone. A range is credited with everything that was counted while the kernels
// launched inside it ran. A Measurement does that in four steps:
//
//  1. One pass over the table counts the events, and cuts each GPU's time into pieces, so that no name
//     is credited with a moment twice (plan.go).
//  2. A few samples are read to align the kernels' clock with the samples' (align.go).
//  3. An evenly spread part of the samples is read to fit the rate of each kernel (rates.go).
//  4. Each XCC's samples are handed out in proportion to those rates, and credited to the pieces that they
//     touch (share.go and pieces.go). Any core may do that. Only the results are added up in order.
//
// A caller that decodes the samples anyway drives the last step itself, or sends them through a Relay if it has
// them in another order. Gaps, folds and the counts of single calls observe these steps and change nothing in them,
// so no figure depends on which of them were asked for. After step 1 each GPU has its own state, so they are worked
// on at the same time.
//
// Request and Listing connect the steps to a recording that can be opened more than once.
package credit
