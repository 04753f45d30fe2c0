package host

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"time"
)

// The commands that rocspm ctl sends to a running recorder.
const (
	Pause    = "pause"
	Resume   = "resume"
	Snapshot = "snapshot"
	Stop     = "stop"
	Status   = "status"
)

// replyTimeout allows for a snapshot or a last row group on a slow file system.
func replyTimeout(command string) time.Duration {
	if command == Status {
		return 10 * time.Second
	}
	return 2 * time.Minute
}

// Reply is a recorder's state after a command has taken effect.
type Reply struct {
	PID         int    `json:"pid"`
	State       string `json:"state"` // recording, paused, waiting or stopped
	GPUs        []int  `json:"gpus"`
	Samples     int64  `json:"samples"`
	LostSamples int64  `json:"lost_samples"`
	// Files are those being written, or those that this command wrote.
	Files      []string `json:"files"`
	Goroutines int      `json:"goroutines"`
	// Viewer says that the recorder is a top's own.
	Viewer bool   `json:"viewer,omitempty"`
	Error  string `json:"error,omitempty"`
}

// ServeControl answers the commands of this user until it is closed. A reply is, or embeds, a Reply.
func ServeControl(handle func(command string, reply func(any))) (io.Closer, error) {
	return serveSocket(folder()+strconv.Itoa(os.Getpid()), func(conn *peer) {
		var command string
		if conn.UID != os.Getuid() || conn.Receive(&command, 5*time.Second) != nil {
			return
		}
		handle(command, func(r any) { _ = conn.Send(r) }) // a client that has left needs no answer
	})
}

func folder() string { return fmt.Sprintf("recorder/%d/", os.Getuid()) }

// Recorders returns the process ids of this user's recorders on this host.
func Recorders() ([]int, error) {
	names, err := listSockets(folder())
	var pids []int
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return pids, err
}

// ErrNoRecorder is wrapped by the error for a pid that is not, or no longer, a recorder's.
var ErrNoRecorder = errors.New("no recorder of yours")

// SendControl gives a command to a recorder, waits until it has taken effect, and fills in reply.
func SendControl(pid int, command string, reply any) error {
	conn, err := dialSocket(folder() + strconv.Itoa(pid))
	if err != nil {
		return fmt.Errorf("%w has pid %d; 'rocspm ctl status' lists them", ErrNoRecorder, pid)
	}
	defer conn.Close()
	if conn.UID != os.Getuid() {
		return fmt.Errorf("the socket of recorder %d belongs to uid %d", pid, conn.UID)
	}
	if err = conn.Send(command); err == nil {
		err = conn.Receive(reply, replyTimeout(command))
	}
	if err != nil {
		return fmt.Errorf("recorder %d did not answer: %w; it may have ended, or be suspended", pid, err)
	}
	return nil
}
