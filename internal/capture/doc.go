// Package capture defines the .spm file, and the values that flow from the recorder to every output whether or not
// a file lies between them.
//
// A recording is a Header, which describes the GPUs and their counters, followed by records. The bulk of it is
// Samples: runs of samples from one XCC (one of a GPU's compute dies), each of which can be decoded on its own. The
// other records hold clock readings, the spans in which sampling was on, kernels and ranges, readings of sensors,
// the processes that used each GPU, notes, and the end. A stream is one set of counters on one GPU. A reduced capture
// has sums over bins of time in place of samples.
//
// Records come from a Source and go to a Sink, and Copy connects the two. Reader and Writer are the Source and Sink
// of a file. A Reader can leave the samples' data in the file for workers to load in parallel, and a Decoder turns
// that data into a Batch of columns. Summary adds up a recording without decoding it, Index finds the records of a
// stretch of time, Join reads several files of one recording as one, and Split reads one GPU at a time.
//
// The file is only appended to and every record has checksums, so a file that was cut or damaged still gives the
// records before that point. docs/formats.md describes every byte.
package capture
