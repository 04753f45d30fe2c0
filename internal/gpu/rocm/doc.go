// Package rocm implements the Device interface of package spm for a real GPU.
//
// It finds AMD's HSA runtime on the machine and loads it without cgo (search.go, places.go). Through the
// runtime it claims the GPU's SPM unit, swaps sample buffers, and submits packets on a small queue of its
// own (hsa_*.go, commands.go). The profiler lock and the clocks, which the runtime does not offer, come
// from the driver through package kfd. Errors say what the user can do about them (explain.go).
//
// A Launcher loads a code object and runs its kernels, for 'rocspm doctor --verify' (launcher.go).
//
// A rocspm that has a file capability must not run code that its caller chooses, so it loads only a runtime
// that the caller cannot change (trust.go).
package rocm
