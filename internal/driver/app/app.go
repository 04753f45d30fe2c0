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
	"github.com/rocspm/rocspm/internal/base/secret"
	"github.com/rocspm/rocspm/internal/driver/app/inherit"
)

// LaunchError reports a command that could not be run.
type LaunchError struct {
	// Status is what a shell would exit with: 127 if the command was not found, and otherwise 126.
	Status int
	err    error
}

func (e *LaunchError) Error() string { return e.err.Error() }
func (e *LaunchError) Unwrap() error { return e.err }

func launchError(name string, err error) error {
	name = secret.Mask([]string{name})[0] // a whole command in quotes, or KEY=value without env, can hold one
	cause := err
	for errors.Unwrap(cause) != nil {
		cause = errors.Unwrap(cause)
	}
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return &LaunchError{127, fmt.Errorf("cannot run %q: %w; check its name, PATH and any #! line", name, cause)}
	}
	return &LaunchError{126, fmt.Errorf("cannot run %q: %w; it must be an executable file (chmod +x)", name, cause)}
}

// App is an application that Find has located. Start runs it, and Close must follow.
type App struct {
	path string
	args []string
	// streams holds the reader for its standard input and the writers for its standard output and error.
	streams [3]any

	process  *os.Process
	observer *groupObserver
	done     chan struct{}
	// waitStatus is valid once done is closed.
	waitStatus syscall.WaitStatus
}

// Find looks a command up in PATH. It is separate from Start so that a mistyped command is refused before any
// GPU is touched.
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

// Start launches the application with everything that this process inherited. The application stays in our
// process group, so that it keeps access to the terminal.
func (a *App) Start(env []string) error {
	var streams standardStreams
	defer streams.closeChildEnds()
	if err := streams.open(a.streams); err != nil {
		return fmt.Errorf("cannot connect the application's streams: %w; see ulimit -n", err)
	}
	c := processSpec{
		path: a.path, args: a.args, env: env, streams: streams.files, extraFDs: inherit.Extra, mask: inherit.Mask(),
	}
	a.observer = newGroupObserver()
	var err error
	a.process, err = c.start()
	if errors.Is(err, syscall.ENOEXEC) && isText(a.path) { // as a shell does for a script without #!
		c.path, c.args = "/bin/sh", append([]string{"sh", a.path}, a.args[1:]...)
		a.process, err = c.start()
	}
	if err != nil {
		return launchError(a.args[0], err)
	}
	if HandOver {
		releaseInheritedFiles()
	}
	go func() {
		defer crash.Guard()
		defer close(a.done)
		state, err := a.process.Wait()
		if err != nil {
			panic(err) // nothing else waits for a child that we started
		}
		a.waitStatus = state.Sys().(syscall.WaitStatus)
		streams.drain()
	}()
	return nil
}

// isText reports whether a file looks like a script: its first bytes include no NUL.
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
	if a.waitStatus.Signaled() {
		return 128 + int(a.waitStatus.Signal())
	}
	return a.waitStatus.ExitStatus()
}

// Death returns the message that a shell would print if a signal killed the application, or "". The user's
// shell cannot print it, because it sees only rocspm's exit status.
func (a *App) Death() string {
	sig := a.waitStatus.Signal()
	if !a.waitStatus.Signaled() || sig == syscall.SIGINT || sig == syscall.SIGPIPE {
		return ""
	}
	death := "the application was killed by " + SignalName(sig)
	if a.waitStatus.CoreDump() {
		death += " (core dumped)"
	}
	return death
}

// Suspended reports whether the application is stopped by a signal.
func (a *App) Suspended() bool { return suspended(a.process) }

// Forward makes sure that the application gets each of these signals, which this process has received, exactly
// once. A signal that was sent to the whole process group has reached it already, unless it has left the group.
func (a *App) Forward(events []Event) {
	missed := a.observer.notReceived(events)
	if group, err := syscall.Getpgid(a.process.Pid); err != nil || group != syscall.Getpgrp() {
		missed = events
	}
	for _, e := range missed {
		e.SendTo(a.process)
	}
}

// Close ends the group observer that Start created. It leaves the application alone.
func (a *App) Close() { a.observer.close() }
