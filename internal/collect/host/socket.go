package host

import (
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/base/crash"
)

// The recorders of one host find each other through abstract Unix sockets.
// Such a name has one owner, whichever user asks; it needs no writable folder; and the kernel
// frees it when its owner dies.

// maxMessage bounds what is read from another process.
const maxMessage = 1 << 20

// prefix begins every name. ROCSPM_SCOPE sets recorders apart from those outside it, for tests.
func prefix() string {
	if scope := os.Getenv("ROCSPM_SCOPE"); scope != "" {
		return "@rocspm-" + digest(scope) + "/"
	}
	return "@rocspm/"
}

// digest shortens any text to a part of a name.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:8])
}

// peer is a connection, and the process at its other end according to the kernel.
type peer struct {
	*net.UnixConn
	PID, UID int
}

func newConn(c net.Conn) (*peer, error) {
	conn := &peer{UnixConn: c.(*net.UnixConn)}
	raw, err := conn.SyscallConn()
	var peer *unix.Ucred
	if err == nil {
		control := raw.Control(func(fd uintptr) {
			peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
		})
		err = errors.Join(control, err)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	conn.PID, conn.UID = int(peer.Pid), int(peer.Uid)
	return conn, nil
}

// serveSocket takes a name, and runs handle on a goroutine for each connection until it is closed.
// If the name is taken, the error wraps syscall.EADDRINUSE.
func serveSocket(name string, handle func(*peer)) (io.Closer, error) {
	listener, err := net.Listen("unix", prefix()+name)
	if err != nil {
		return nil, err
	}
	go func() {
		defer crash.Guard()
		for {
			c, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil { // out of descriptors, for now
				time.Sleep(10 * time.Millisecond)
			} else if conn, err := newConn(c); err == nil {
				go func() {
					defer crash.Guard()
					defer conn.Close()
					handle(conn)
				}()
			}
		}
	}()
	return listener, nil
}

// dialSocket connects to the owner of a name.
func dialSocket(name string) (*peer, error) {
	c, err := net.DialTimeout("unix", prefix()+name, time.Second)
	if err != nil {
		return nil, err
	}
	return newConn(c)
}

// listSockets returns the names in use that begin with start, less that beginning.
func listSockets(start string) ([]string, error) {
	table, err := os.Open("/proc/net/unix")
	if err != nil {
		return nil, err
	}
	defer table.Close()
	var names []string
	lines := bufio.NewScanner(table)
	for lines.Scan() {
		if _, name, ok := strings.Cut(lines.Text(), " "+prefix()+start); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), lines.Err()
}

// Send writes one message.
func (c *peer) Send(message any) error {
	return errors.Join(c.SetWriteDeadline(time.Now().Add(5*time.Second)), json.NewEncoder(c).Encode(message))
}

// Receive reads one message. The other end must not have sent a second.
func (c *peer) Receive(message any, timeout time.Duration) error {
	if err := c.SetReadDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	err := json.NewDecoder(io.LimitReader(c, maxMessage)).Decode(message)
	_ = c.SetReadDeadline(time.Time{}) // cannot fail where the first did not
	return err
}
