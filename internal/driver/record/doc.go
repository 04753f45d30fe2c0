// Package record runs a whole recording: the GPUs, the application, the outputs and the signals.
//
// Setup turns the user's words into a Config, and Run carries that out. Everything that can be refused is done
// before the application starts. Each GPU is then driven by a unit, on a goroutine of its own, and the in-app
// library reports the application's kernels and markers. All of that becomes records, which pass through one
// fan-out to a list of consumers:
//
//	consumer               when it lags
//	the totals, the ring   the GPUs wait, which is brief, since these only touch memory
//	files on disk          samples are summed in its queue
//	pipes                  likewise, in a queue of their own
//	the live analysis      likewise, or samples are skipped if only the summary needs it
//
// The live analysis decodes each sample once, for the triggers, the viewers, the reduced captures and the summary.
//
// At the end the GPUs are released first, and then the consumers are ended. Pages, traces and tables of kernels are
// made last, from a capture, by the same code as in convert. If the user has asked for no capture, one is kept for
// the length of the recording (recovery.go), so that there is always something to read after a kill.
//
// An exporter, a top and a recording under --rotate are services, which outlast their troubles. They try a GPU again
// after a failure, and the first two lend their GPUs to other recorders (tenure.go). They tell of what is wrong
// while it is so (health.go). Under --rotate, the capture is written in pieces (rotation.go).
package record
