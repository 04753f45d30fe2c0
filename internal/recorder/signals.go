package recorder

import (
	"os"
	"os/signal"
	"syscall"
)

// signals are caught, so that none kills the process while a GPU is programmed.
type signals struct {
	c        chan os.Signal // those that end the recording
	commands chan os.Signal // SIGUSR1 pauses or resumes, and SIGUSR2 takes a snapshot
	pipe     chan os.Signal
	first    syscall.Signal // 0 until one has been taken
	count    int
}

func catchSignals() *signals {
	s := &signals{c: make(chan os.Signal, 8), commands: make(chan os.Signal, 8), pipe: make(chan os.Signal, 1)}
	signal.Notify(s.c, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) { // under nohup, it stays ignored for the application too
		signal.Notify(s.c, syscall.SIGHUP)
	}
	signal.Notify(s.commands, syscall.SIGUSR1, syscall.SIGUSR2)
	// A closed stderr must not kill us with the GPU running. Catching, unlike ignoring, is not inherited.
	signal.Notify(s.pipe, syscall.SIGPIPE)
	return s
}

func (s *signals) pending() bool { return len(s.c) > 0 }

func (s *signals) release() {
	signal.Stop(s.c)
	signal.Stop(s.commands)
	signal.Stop(s.pipe)
}

// interrupted takes a signal from the channel, and passes it on to the application.
func (r *recorder) interrupted(received os.Signal) {
	sig, _ := received.(syscall.Signal)
	if r.signals.count++; r.signals.first == 0 {
		r.signals.first = sig
	}
	if r.running {
		r.app.Forward(sig)
	}
}
