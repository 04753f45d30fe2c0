package prom

import (
	"errors"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// This file keeps clients that are slow, idle or many from costing the others their scrapes, or the recorder its
// descriptors.

// mostConnections is far more than the scrapers of one exporter need.
const mostConnections = 64

// connections closes the one that has been quiet the longest when there are too many. To refuse the newest instead
// would let idle clients keep Prometheus out.
type connections struct {
	mu sync.Mutex
	// open is in the order of their latest change of state.
	open []net.Conn
}

func (c *connections) follow(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.Index(c.open, conn)
	if i >= 0 {
		c.open = slices.Delete(c.open, i, i+1)
	}
	if state == http.StateNew || i >= 0 && state != http.StateClosed {
		c.open = append(c.open, conn)
	}
	if len(c.open) > mostConnections {
		_ = c.open[0].Close() // its client may try again
		c.open = slices.Delete(c.open, 0, 1)
	}
}

// persistent is a listener that fails only when it is closed. Package http would stop serving for good at an error
// such as a lack of memory.
type persistent struct{ net.Listener }

func (l persistent) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err == nil || errors.Is(err, net.ErrClosed) {
			return conn, err
		}
		time.Sleep(50 * time.Millisecond)
	}
}
