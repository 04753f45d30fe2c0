// Package fit divides samples among kernels that are about as short as a sample, or shorter.
//
// Dividing a sample by time gives a short kernel mostly its neighbours' counts. But over many calls the
// samples' edges fall at every point of the kernels, so least squares can find the rate at which each counts.
// Real kernels ramp and drain, so each has four rates: a head, a body and two parts of a tail. No rate is
// negative. The rates are never reported. They say in what proportion each sample is handed out, so the
// kernels' counts add up to the samples', and each call has counts of its own.
//
// The package knows nothing of traces or reports. Its input is one GPU's Segments, which say which
// kernel ran when, and the samples of that GPU:
//
//  1. An Alignment fits a few short stretches of samples at many offsets, and finds the Clock that takes the
//     samples' times to the kernels' (align.go, probe.go, scan.go and clock.go).
//  2. NewModel chooses the unknowns (model.go).
//  3. A Survey sums the normal equations of one stream, from any subset of its samples, in memory that does not
//     depend on their number (survey.go and equations.go).
//  4. Survey.Solve returns the Rates (solve.go), with an Estimate of each kernel's errors (estimate.go).
//  5. A Divider cuts each sample where a kernel begins or ends, and hands out its counts (divide.go).
//
// Rates do not change once they are solved, so the samples of different XCCs can be divided in any order, or at
// the same time, with the same result.
package fit
