// Package doctor implements the commands that examine a machine: doctor, devices and latency.
//
// Examine checks the driver, the permissions, the runtime and the compiler, without programming any GPU. Each
// check gives a Finding, which includes the cure when something is wrong.
//
// SelfTest takes a short recording on one GPU, to test what rocspm has had to assume about the hardware. Its
// Evidence is reduced to observations (observe.go), and Judge turns those into findings. WriteBundle saves the
// evidence as a zip file, so that it can be attached to a bug report and judged again on a machine without a
// GPU.
//
// A verification goes on from the self-test to the kernels of package known, whose work is known exactly. It
// takes a few passes, each with counters of its own (verify.go). In each, package record records a child that
// launches the kernels (kernels.go), and the capture gets the analysis that report gives it (verify_observe.go).
// Each known answer is then compared with rocspm's figure (verify_answers.go), and the outcome is weighed against
// any sign of other work on the GPU (verify_judge.go).
//
// MeasureLatency times round trips between the CPU and a GPU's command processor, which also bounds the offset
// between their clocks.
package doctor
