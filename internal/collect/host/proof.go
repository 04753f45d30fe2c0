package host

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"

	"golang.org/x/sys/unix"
)

// A process may use a GPU if it can open the GPU's render node for writing. Groups, access lists and a scheduler's
// cgroups all bear on that, so only the kernel can tell. The holder therefore names a byte of the node at random,
// the caller takes a write lock on that byte, and the holder looks for the lock. Sending the open file would
// prove the same, but would give the GPU to whoever had taken the socket's name.

// rootUID may use any GPU, and needs no proof. That also serves root in a container, which has device files of its
// own, whose locks are not seen outside. Only tests change it.
var rootUID = 0

// deviceFile returns the GPU's render node, or "" if it has none, as a simulated or a mock GPU does.
func (g GPU) deviceFile() string {
	if g.Simulated {
		return ""
	}
	path := g.node().RenderNode()
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	return path
}

func writeLock(offset int64) *unix.Flock_t {
	return &unix.Flock_t{Type: unix.F_WRLCK, Start: offset, Len: 1}
}

// prove answers demandProof as well as this process can, and keeps the lock while then runs.
func prove(conn *peer, device string, then func() error) error {
	var offset int64
	if err := conn.Receive(&offset, answerTimeout); err != nil {
		return err
	}
	if file, err := os.OpenFile(device, os.O_RDWR, 0); err == nil {
		defer file.Close()
		_ = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, writeLock(offset)) // the holder will say what is missing
	}
	if err := conn.Send(offset); err != nil {
		return err
	}
	return then()
}

// demandProof returns nil if the caller may use the GPU of a device file.
func demandProof(conn *peer, device string) error {
	offset := 1 + rand.Int64N(1<<62)
	if err := conn.Send(offset); err != nil {
		return err
	}
	if err := conn.Receive(new(int64), answerTimeout); err != nil {
		return err
	}
	if device == "" || conn.UID == rootUID {
		return nil
	}
	lock := writeLock(offset)
	file, err := os.Open(device)
	if err == nil {
		defer file.Close()
		err = unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, lock)
	}
	if err != nil {
		return fmt.Errorf("it cannot tell who may use the GPU: %w", err)
	}
	if lock.Type != unix.F_WRLCK || lock.Start != offset || lock.Len != 1 {
		return fmt.Errorf("it gives way only to those who can write to %s; join the group that owns that file, "+
			"ask the scheduler for the GPU or, in a container, mount the host's /dev/dri", device)
	}
	return nil
}
