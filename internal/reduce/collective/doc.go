// Package collective says what the GPUs of a run spend on communication, and which of them the others wait for.
//
// A collective is a kernel that exchanges data between ranks, such as an allreduce. It cannot end until every rank
// has begun it, so its time is a wait for the last rank to arrive, and then the transfer. Its time is exposed when
// no other kernel runs beside it, and otherwise hidden.
//
// The work has three stages:
//
//  1. While a capture is read, a Recorder sweeps over its kernels once. For each GPU it keeps a Log: the collectives,
//     and what the GPU did between them (log.go).
//  2. Compare finds the calls that are one collective on several GPUs, which it calls a meeting. They end at the
//     same moment. Hosts' clocks differ, so it looks for the offset at which the ends coincide (match.go).
//  3. The meetings give the waits and transfers (compare.go), and the stragglers (straggler.go).
//
// A reduced capture has no single calls, and so no Log.
package collective
