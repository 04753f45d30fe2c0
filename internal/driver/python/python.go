// Package python does what the Python package needs of the program besides its documented commands.
//
// To record a process that is already running, the package starts 'rocspm record' with StandIn as its command. The
// recorder then does all that it does for any application, and the process reports to the channel that was meant for
// the stand-in. The stand-in ends when the process asks it to, or dies, and so the recording does too.
package python

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/collect/inapp"
)

// Recorder is what a process needs to know of the recorder that it has started.
type Recorder struct {
	// Channel is the address for the in-app library, or empty if there is none.
	Channel string `json:"channel"`
	// Files are the outputs. There are none in a rank that leaves the recording to another.
	Files []string `json:"files"`
}

// StandIn must run as the command of a recorder. It passes that to tell, and then calls AwaitEnd.
func StandIn(pid int, tell func(Recorder) error) error {
	var status host.Reply
	_ = host.SendControl(os.Getppid(), host.Status, &status) // A rank that does not record does not answer.
	if err := tell(Recorder{os.Getenv(inapp.ChannelVariable), append([]string{}, status.Files...)}); err != nil {
		return err
	}
	AwaitEnd(pid)
	return nil
}

// AwaitEnd returns when standard input has data or has ended, or when a process has ended. Standard input alone
// would not do, since a child that the process has forked may hold the other end open.
func AwaitEnd(pid int) {
	watched := []unix.PollFd{{Fd: int32(unix.Stdin), Events: unix.POLLIN}}
	switch process, err := unix.PidfdOpen(pid, 0); err {
	case nil:
		defer unix.Close(process)
		watched = append(watched, unix.PollFd{Fd: int32(process), Events: unix.POLLIN})
	case unix.ESRCH:
		return
	}
	for {
		if _, err := unix.Poll(watched, -1); err != unix.EINTR {
			return
		}
	}
}

// CommandLine returns that of a running process.
func CommandLine(pid int) ([]string, error) {
	words, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return strings.Split(strings.TrimRight(string(words), "\x00"), "\x00"), err
}
