// Package ledger holds what kernels and ranges were credited with, as sums that add up.
//
// A Ledger has an Account for each events.Key: how often and for how long those events ran, and what
// the counters counted meanwhile. Nothing in it is a ratio or a percentile, so two ledgers are combined
// by Add, in any order. That one operation restores a reduced capture from its records, joins the seconds
// of a live recording, and merges the captures of several ranks. Its size is bounded for each recording,
// by the limits of an events.Catalog.
//
// Ledger.Result divides at last. It sums the accounts of each name into an Entry, and evaluates the
// metrics and their standard errors on those sums. Group sums the same accounts in other ways.
//
// Package credit makes ledgers from samples. Ledger.Records and Restorer write and read them in
// reduced captures.
package ledger
