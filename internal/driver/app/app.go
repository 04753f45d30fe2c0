// Package app runs the profiled application as a shell would.
package app

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"syscall"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/driver/app/inherit"
)

// LaunchError is a command that could not be run, with the status that a shell gives for it.
type LaunchError struct {
	Status int // 127 if it was not found, else 126
	err    error
}

func (e *LaunchError) Error() string { return e.err.Error() }
func (e *LaunchError) Unwrap() error { return e.err }

func launchError(name string, err error) error {
	cause := err
	for errors.Unwrap(cause) != nil {
		cause = errors.Unwrap(cause)
	}
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return &LaunchError{127, fmt.Errorf("cannot run %q: %w; check its name, PATH and any #! line", name, cause)}
	}
	return &LaunchError{126, fmt.Errorf("cannot run %q: %w; it must be an executable file (chmod +x)", name, cause)}
}

// App is an application that has been found, and perhaps started.
type App struct {
	path    string
	args    []string
	streams [3]any

	process *os.Process
	witness *witness
	done    chan struct{}
	end     syscall.WaitStatus
}

// Find looks a command up, so that a wrong one is refused before any GPU is touched.
func Find(args []string, stdin io.Reader, stdout, stderr io.Writer) (*App, error) {
	path, err := exec.LookPath(args[0])
	if _, set := os.LookupEnv("PATH"); !set && errors.Is(err, exec.ErrNotFound) {
		path, err = exec.LookPath("/usr/bin/" + args[0]) // as execvp does
	}
	if err != nil && !errors.Is(err, exec.ErrDot) { // a shell honours "." in PATH
		return nil, launchError(args[0], err)
	}
	return &App{path: path, args: args, streams: [3]any{stdin, stdout, stderr}, done: make(chan struct{})}, nil
}

// Start launches the application with all that this process inherited, and in its group, so that it
// keeps the terminal.
func (a *App) Start(env []string) error {
	var streams streams
	defer streams.started()
	if err := streams.open(a.streams); err != nil {
		return fmt.Errorf("cannot connect the application's streams: %w; see ulimit -n", err)
	}
	c := child{path: a.path, args: a.args, env: env, streams: streams.files, extra: inherit.Extra, mask: inherit.Mask()}
	a.witness = newWitness()
	var err error
	a.process, err = c.start()
	if errors.Is(err, syscall.ENOEXEC) && isText(a.path) { // a script without #!
		c.path, c.args = "/bin/sh", append([]string{"sh", a.path}, a.args[1:]...)
		a.process, err = c.start()
	}
	if err != nil {
		return launchError(a.args[0], err)
	}
	if HandOver {
		handOver()
	}
	go func() {
		defer crash.Guard()
		defer close(a.done)
		state, err := a.process.Wait()
		if err != nil {
			panic(err) // nothing else waits for our children
		}
		a.end = state.Sys().(syscall.WaitStatus)
		streams.drain()
	}()
	return nil
}

func isText(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	head := make([]byte, 128)
	n, _ := f.Read(head)
	return !bytes.Contains(head[:n], []byte{0})
}

// Done is closed when the application has ended. Children that it left behind are not waited for.
func (a *App) Done() <-chan struct{} { return a.done }

// Status returns the exit status, or 128 + n after signal n, once Done is closed.
func (a *App) Status() int {
	if a.end.Signaled() {
		return 128 + int(a.end.Signal())
	}
	return a.end.ExitStatus()
}

// Death returns what a shell would have said of the application's end, if anything. Ours cannot,
// because it sees only our status.
func (a *App) Death() string {
	sig := a.end.Signal()
	if !a.end.Signaled() || sig == syscall.SIGINT || sig == syscall.SIGPIPE {
		return ""
	}
	death := "the application was killed by " + SignalName(sig)
	if a.end.CoreDump() {
		death += " (core dumped)"
	}
	return death
}

// Suspended reports whether the application is stopped by a signal.
func (a *App) Suspended() bool { return suspended(a.process) }

// Forward sees that the application gets, once each, signals that this process has received.
func (a *App) Forward(events []Event) {
	missed := a.witness.missed(events)
	if group, err := syscall.Getpgid(a.process.Pid); err != nil || group != syscall.Getpgrp() {
		missed = events
	}
	for _, e := range missed {
		e.SendTo(a.process)
	}
}

// Close frees what Start took. It leaves the application alone.
func (a *App) Close() { a.witness.close() }
