// Package spm records the streaming performance monitor of a GPU.
//
// Find a GPU with [GPUs] or [Simulate], open it, and make a [Recording]. While the recording
// runs, a producer swaps buffers with the driver and a consumer cuts them into chunks of whole
// samples for the handler:
//
//	         +----------- free <-----------+
//	         v                             |
//	driver's buffer --swap--> full --> consumer --> handler
//
// A GPU is made of one or more dies, called XCCs. Each samples on its own, into a ring that the driver
// copies to that XCC's slice of the buffer. One sample of one XCC is called a segment.
//
// A buffer has one owner at a time. When the handler falls behind, the producer waits, the
// driver's ring stalls, and the samples that were never taken are counted from the timestamps.
package spm
