package app

import (
	"io"
	"os/exec"
	"syscall"
	"time"
)

// witness is an idle process in our process group. A terminal, a batch system or killpg signals
// the whole group, and the application then has the signal already; kill signals only us. Go does
// not say who sent a signal, but whether the witness died of it tells the two apart.
type witness struct {
	cmd   *exec.Cmd
	stdin io.Closer // it ends when this is closed, even by our death
	done  chan struct{}
}

// newWitness returns nil if none can be started. Every signal is then forwarded.
func newWitness() *witness {
	// It must outlive the signals that steer a recording, and leave no core file on SIGQUIT.
	w := &witness{cmd: exec.Command("/bin/sh", "-c", "trap '' USR1 USR2; ulimit -c 0; exec cat"), done: make(chan struct{})}
	w.cmd.Env = []string{"PATH=/usr/bin:/bin"}
	var err error
	if w.stdin, err = w.cmd.StdinPipe(); err != nil || w.cmd.Start() != nil {
		return nil
	}
	go func() {
		defer close(w.done)
		_ = w.cmd.Wait()
	}()
	return w
}

// got ends the witness, and reports whether it had been sent sig too.
func (w *witness) got(sig syscall.Signal) bool {
	if w == nil {
		return false
	}
	select {
	case <-w.done:
	case <-time.After(20 * time.Millisecond): // a batch system signals processes one by one
		// A fatal signal that is already pending decides how it ends, however loaded the machine.
		w.close()
	}
	wait, ok := w.cmd.ProcessState.Sys().(syscall.WaitStatus)
	return ok && wait.Signaled() && wait.Signal() == sig
}

func (w *witness) close() {
	if w != nil {
		_ = w.stdin.Close()
		_ = w.cmd.Process.Signal(syscall.SIGCONT) // in case its group was stopped
		<-w.done
	}
}
