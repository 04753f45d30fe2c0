// Package steps finds the steps of a program in its sequence of kernels, and says where their time goes.
//
// A step is the outermost repeat of one process's kernels on one GPU: an iteration of training or one token of
// decoding, and not a layer. It lasts from its first kernel's beginning to that of the next step. Steps with like
// kernels form a pattern, so a server has one pattern for decoding and another for prefills.
//
// A Finder takes dispatches in order, and works on a bounded window of them at a time:
//
//  1. Ranges that are known to be steps, or that the user has chosen, cut the window (ranges.go).
//  2. Without those, it looks for anchors: kernels that come once in each repeat. The anchors with the longest
//     period mark the steps, unless the repeat inside theirs is a whole pass of a model (period.go).
//  3. The ends of the run, its ranges and its idle times tell where in the repeat a step begins (phase.go).
//  4. The window is cut there. What is left over is searched again, and like steps are grouped (cut.go).
//  5. Each moment of a step is given to exactly one kernel or one kind of wait (budget.go).
//
// The steps go to a Log, which spills to disk and which a reduced capture can store. A kernel's verdict is known
// only once the samples have been read, so a Log keeps time by kernel. Log.Rows and Log.Patterns then sum that by
// verdict, and the latter picks out the warm-up and the slow steps.
package steps
