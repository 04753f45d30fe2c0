package host

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// A claim ensures that one recorder at a time programs a GPU. The driver does not ensure it: its check looks
// only at the calling process, and its lock needs a capability that most users lack.

// answerTimeout allows for a holder on a node where all ranks are starting at once.
const answerTimeout = 10 * time.Second

// introduction is what two recorders tell each other when both want a GPU.
type introduction struct {
	Job   Job
	Since time.Time
	// Wants holds the socket names of the GPUs that the recorder means to record.
	Wants []string
	// Channel is where applications send their events. Only the ranks of the same job are told.
	Channel string
}

// Claim is the GPUs that this process holds.
type Claim struct {
	GPUs []GPU
	// Host is the rank of this job that records a GPU which this one wanted, or -1, and Channel is
	// where that rank takes events from applications.
	Host    int
	Channel string

	mine    introduction
	closers []io.Closer
	mu      sync.Mutex
	guests  int
}

// ClaimGPUs claims GPUs, in order. One that another rank of the same job holds is left to that rank;
// one that anyone else holds is an error that says who.
func ClaimGPUs(gpus []GPU, job Job, channel string) (*Claim, error) {
	c := &Claim{Host: -1, mine: introduction{Job: job, Since: time.Now(), Channel: channel}}
	for _, g := range gpus {
		c.mine.Wants = append(c.mine.Wants, name(g, job))
	}
	// theirs lists the GPUs that another rank wants, so that ranks which see the same GPUs elect one recorder
	// for all.
	var theirs []string
	for i, g := range gpus {
		if slices.Contains(theirs, c.mine.Wants[i]) {
			continue
		}
		host, err := c.take(c.mine.Wants[i])
		switch {
		case err != nil:
			c.Release()
			return nil, fmt.Errorf("%v: %w", g, err)
		case host == nil:
			c.GPUs = append(c.GPUs, g)
		default:
			theirs = append(theirs, host.Wants...)
			c.Host, c.Channel = host.Job.Rank, host.Channel
		}
	}
	return c, nil
}

// name is the socket that stands for a GPU. A simulated machine belongs to one process, or to
// one job, unless ROCSPM_SIM_MACHINE names it.
func name(g GPU, job Job) string {
	if !g.Simulated {
		return fmt.Sprintf("gpu/%d", g.Node)
	}
	owner := strconv.Itoa(os.Getpid()) + time.Now().String()
	if shared := os.Getenv("ROCSPM_SIM_MACHINE"); shared != "" {
		owner = shared
	} else if job.Launched {
		owner = job.Key
	}
	return fmt.Sprintf("sim/%s/%d", digest(owner), g.Node)
}

// take tries to claim a name. It returns nil, nil if it has, and the holder's introduction if another rank of
// this job holds it.
func (c *Claim) take(name string) (*introduction, error) {
	for deadline := time.Now().Add(answerTimeout); ; time.Sleep(5 * time.Millisecond) {
		listener, err := serveSocket(name, c.answer)
		if err == nil {
			c.closers = append(c.closers, listener)
			return nil, nil
		}
		if !errors.Is(err, syscall.EADDRINUSE) || time.Now().After(deadline) {
			return nil, fmt.Errorf("cannot claim it: %w; 'ss -xlp | grep rocspm' shows who holds it", err)
		}
		conn, err := dialSocket(name)
		if err != nil {
			continue // the holder has just come or gone
		}
		var holder introduction
		if err = conn.Send(c.mine); err == nil {
			err = conn.Receive(&holder, time.Until(deadline))
		}
		if err == nil && c.sameJob(conn, holder) {
			c.closers = append(c.closers, conn) // it stays open while this rank is a guest
			return &holder, nil
		}
		_ = conn.Close()
		if err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
			return nil, busy(conn, holder)
		}
	}
}

func (c *Claim) sameJob(conn *peer, other introduction) bool {
	job := c.mine.Job
	same := other.Job.Rank == job.Rank && other.Job.Task == job.Task
	return conn.UID == os.Getuid() && job.Launched && other.Job.Key == job.Key && !same
}

func busy(conn *peer, holder introduction) error {
	who := "uid " + strconv.Itoa(conn.UID)
	if u, err := user.LookupId(strconv.Itoa(conn.UID)); err == nil {
		who = "user " + u.Username
	}
	if holder.Job.Launched {
		who += fmt.Sprintf(", rank %d", holder.Job.Rank)
	}
	if holder.Since.IsZero() {
		who += ", not answering"
	} else {
		who += ", since " + holder.Since.Local().Format(time.DateTime)
	}
	return fmt.Errorf("busy: the rocspm with pid %d holds it (%s); wait for it, choose another with --device, "+
		"or have its owner run 'rocspm ctl stop --pid %[1]d'", conn.PID, who)
}

// answer introduces this recorder to another. A rank of the same job then counts as a guest, whose application
// runs on these GPUs, until it disconnects.
func (c *Claim) answer(conn *peer) {
	var other introduction
	if conn.Receive(&other, answerTimeout) != nil {
		return
	}
	if !c.sameJob(conn, other) {
		_ = conn.Send(introduction{Job: Job{Launched: c.mine.Job.Launched, Rank: c.mine.Job.Rank}, Since: c.mine.Since})
		return
	}
	c.count(+1)
	defer c.count(-1)
	if conn.Send(c.mine) == nil {
		_, _ = io.Copy(io.Discard, conn) // until it ends
	}
}

func (c *Claim) count(change int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.guests += change
	return c.guests
}

// Guests returns how many other ranks are running an application on these GPUs.
func (c *Claim) Guests() int { return c.count(0) }

// Release gives up the GPUs, and tells the rank that records for this one that it has ended.
func (c *Claim) Release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, closer := range c.closers {
		_ = closer.Close() // nothing is buffered
	}
	c.closers = nil
}
