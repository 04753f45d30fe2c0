// Package inapp learns what an application does on the GPU.
//
// A small C library, in the folder c, is preloaded into the application and its descendants. It switches
// counting on in their GPU queues, and reports their kernels and ROCTx markers. Library finds or builds it,
// and Environ makes a program load it.
//
// A Server is the recorder's end. Each process connects to its socket and hands over a buffer of shared
// memory, whose layout is in c/channel.h and protocol.go. Events come through that buffer as 64-byte packets,
// which one goroutine checks and turns into calls of the Handlers. The recorder's Settings go the other way,
// in the buffer's header. The application never waits for room: what does not fit is counted and dropped.
//
// A process that has lost the library never connects, so WatchForUntraced looks for those in /proc.
package inapp
