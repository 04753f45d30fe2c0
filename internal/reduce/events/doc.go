// Package events turns the kernels, ranges and marks of a recording into one Table, in memory that does
// not grow with their number. It does not look at samples.
//
// A dispatch is one run of a kernel on a GPU. A marker is a ROCTx range or mark on the host. Traces
// deliver both in any order, so a Builder collects them in external sorts, and Build does the rest:
//
//  1. It passes over launches and markers together, in order of host time, and gives each dispatch
//     the ranges that were open when it was launched (join.go).
//  2. It sorts the dispatches by the time at which they began on their GPU.
//  3. It finds which of them share their GPU with another (overlap.go).
//
// Everything that needs events reads the Table: the crediting of samples, the tables of kernels and
// ranges, and the timeline of a page. That is why they agree about order, ranges, overlaps and filters.
//
// Figures are summed for each Key, which is what like events have in common. A Catalog numbers the
// keys, and joins some of them when there are too many to keep apart.
package events
