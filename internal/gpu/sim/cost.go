package sim

import (
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// CostVariable names a file to which each device, when it is closed, appends a line: the nanoseconds
// of CPU time that simulating took. A benchmark subtracts them, since a real GPU does that work itself.
const CostVariable = "ROCSPM_SIM_COST"

// charge counts the calling goroutine's CPU time as the simulator's, until done is called.
func (d *Device) charge() (done func()) {
	if d.costFile == "" {
		return func() {}
	}
	runtime.LockOSThread()
	start := threadNs()
	return func() {
		d.cost.Add(threadNs() - start)
		runtime.UnlockOSThread()
	}
}

func threadNs() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now) // cannot fail with a valid clock and pointer
	return now.Nano()
}

func (d *Device) reportCost() {
	if file, err := os.OpenFile(d.costFile, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666); err == nil {
		fmt.Fprintln(file, d.cost.Load())
		_ = file.Close() // a benchmark that finds no line counts the time against the recorder
	}
}
