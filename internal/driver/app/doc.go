// Package app starts the profiled application, and handles this process's signals. Its aim is that the
// application runs under rocspm exactly as it would if a shell had started it alone.
//
// Find and App.Start launch the application with the descriptors, signal dispositions, signal mask and limits
// that rocspm inherited (see package inherit). os/exec cannot pass all of those on, so spawn.go makes the
// system calls itself, after a vfork.
//
// CatchSignals installs a handler, written in assembly, that reports every signal with its sender. App.Forward
// then passes on the signals that the application did not receive itself. It tells which those are with the
// help of an idle process in the same process group (observer.go).
//
// Commands without an application use UntilSignal or HoldingGPU to get a context that a signal cancels, and
// ExitOnSignal ends the process if they do not return in time. RunMain reaps the children that rocspm acquires
// without starting them, as the first process of a container does.
package app
