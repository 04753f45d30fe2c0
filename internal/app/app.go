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
	"time"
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
	cmd     *exec.Cmd
	done    chan struct{}
	status  int
	witness *witness
}

// Find looks a command up, so that a wrong one is refused before any GPU is touched.
func Find(args []string, stdin io.Reader, stdout, stderr io.Writer) (*App, error) {
	path, err := exec.LookPath(args[0])
	if err != nil && !errors.Is(err, exec.ErrDot) { // a shell honours "." in PATH
		return nil, launchError(args[0], err)
	}
	// WaitDelay matters only when the streams are not files: a daemon could hold their pipes open.
	cmd := &exec.Cmd{Path: path, Args: args, Stdin: stdin, Stdout: stdout, Stderr: stderr, WaitDelay: time.Second}
	return &App{cmd: cmd, done: make(chan struct{})}, nil
}

// Start launches the application in this process's group, so that it keeps the terminal.
func (a *App) Start(env []string) error {
	a.cmd.Env = env
	a.witness = newWitness()
	err := a.cmd.Start()
	if errors.Is(err, syscall.ENOEXEC) && isText(a.cmd.Path) { // a script without #!
		c := a.cmd
		a.cmd = &exec.Cmd{
			Path: "/bin/sh", Args: append([]string{"sh", c.Path}, c.Args[1:]...), Env: env,
			Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr, WaitDelay: c.WaitDelay,
		}
		err = a.cmd.Start()
	}
	if err != nil {
		return launchError(a.cmd.Args[0], err)
	}
	go func() {
		defer close(a.done)
		_ = a.cmd.Wait() // the wait status says it all
		a.status = a.cmd.ProcessState.ExitCode()
		if wait, ok := a.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && wait.Signaled() {
			a.status = 128 + int(wait.Signal())
		}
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
func (a *App) Status() int { return a.status }

// Forward sees that the application gets, once, a signal that this process has received.
func (a *App) Forward(sig syscall.Signal) {
	shared := a.witness.got(sig)
	a.witness = newWitness()
	if group, err := syscall.Getpgid(a.cmd.Process.Pid); !shared || err != nil || group != syscall.Getpgrp() {
		_ = a.cmd.Process.Signal(sig) // fails only when it has ended
	}
}

// Close frees what Start took. It leaves the application alone.
func (a *App) Close() { a.witness.close() }
