// Package fit finds the counter rates of kernels that are shorter than a sample.
//
// Dividing a sample among kernels by time gives a short kernel mostly its neighbours' counts. But a
// sample is the sum, over the kernels that ran in it, of each one's time multiplied by its rate. Over
// many calls the samples' edges fall at every point of the kernels, so the rates can be found by least
// squares.
//
// The package knows nothing of traces or reports. Its input is one GPU's Segments, which say which
// kernel ran when, and the samples of that GPU:
//
//  1. NewModel chooses the unknowns. Each is a column: a kernel, several rare ones, or idle time.
//  2. Equations sums the normal equations of one stream, a batch at a time, in memory that does not
//     depend on the number of samples.
//  3. Equations.Solve returns an Estimate for each column. It has a correction only where the fit is
//     likely to be nearer the truth than dividing by time.
//
// Standard errors come from dealing the samples into Groups by time, and seeing how far each group
// moves the solution. An Alignment repeats a small fit at many clock offsets, to find the offset
// between the kernels' timestamps and the samples'.
package fit
