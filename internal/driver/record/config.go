package record

import (
	"io"
	"time"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/driver/app"
	"github.com/rocspm/rocspm/internal/reduce/live"
	"github.com/rocspm/rocspm/internal/write"
	"github.com/rocspm/rocspm/spm"
)

// Config is everything about a recording that was decided before it.
type Config struct {
	GPUs []host.GPU
	// Layouts are the counters of each GPU, by its index. If a GPU has several, they take turns.
	Layouts map[int][]*aqlprofile.Layout
	// Turn is how long each of several layouts samples.
	Turn time.Duration
	SPM  spm.Options
	// Notes come from planning, and have not been printed.
	Notes []capture.Note

	Job host.Job
	// CommandLine is rocspm's own, and Command the application's. Without a Command, whatever runs is recorded.
	CommandLine, Command []string
	// OnBehalfOf, if Command only stands in for a process that is running already, is the command line of that.
	OnBehalfOf     []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	NoSummary      bool
	// NoTrace leaves the in-app library out.
	NoTrace bool
	// NoKernels keeps the library for counting and markers, but times no kernels.
	NoKernels bool
	// PassSignals gives SIGUSR1 and SIGUSR2 to the application, if there is one.
	PassSignals bool

	Outputs []string
	// SharedNames are those of the Outputs that other ranks may have too.
	SharedNames []string
	// Folders are created for the Outputs.
	Folders []string
	Export  write.Options
	// MaxSize is the size that no output may pass, or 0 for no limit.
	MaxSize int64
	// Rotate, unless it is 0, cuts the one output, a capture, into pieces of this length. MaxSize then limits a piece.
	Rotate time.Duration
	// Keep is how many pieces may exist at once, or 0 for no limit.
	Keep int
	// Ring, unless it is 0, keeps only so much of the end of the recording, in at most RingSize bytes.
	// A RingSize of 0 is the default.
	Ring          time.Duration
	RingSize      int64
	Triggers      []live.Condition
	TriggerWindow time.Duration
	// Metrics are the user's own, as name=expression.
	Metrics []string
	// Prometheus is the HOST:PORT to serve on, or empty for none.
	Prometheus string
	// OnlyLive says that the recording is only to be watched, by top.
	OnlyLive bool

	Schedule Schedule
	// Paused says that the recording begins paused.
	Paused bool

	// Started, if it is not nil, is called when the recording has begun.
	Started func()
	// Clock reads CLOCK_BOOTTIME. If it is nil, that is the host's.
	Clock func() int64
	// Signals is for a test that runs simulated GPUs on a Clock of its own. If it is not nil, it takes the place of the
	// process's signals, and the recorder has no dealings with others on the host: it claims no GPU and serves no
	// commands. So nothing waits in real time.
	Signals <-chan app.Event
}

// isolated reports whether the recorder keeps apart from the host. See Signals.
func (c *Config) isolated() bool { return c.Signals != nil }

// role says to whom the recorder gives way. One that runs a command is there for that command, and gives way to none.
func (c *Config) role() host.Role {
	switch {
	case c.OnlyLive:
		return host.Viewing
	case c.Prometheus != "" && len(c.Command) == 0:
		return host.Exporting
	}
	return host.Recording
}

// isService reports whether the recording is meant to outlast its troubles, and to tell of them as they happen.
func (c *Config) isService() bool { return c.OnlyLive || c.Prometheus != "" || c.Rotate > 0 }

// onlyRing reports whether the outputs get only the last seconds. A reduced capture is kept beside a ring.
func (c *Config) onlyRing() bool { return c.Ring > 0 && c.Export.Resolution == 0 }
