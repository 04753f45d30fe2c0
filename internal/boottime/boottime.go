// Package boottime reads CLOCK_BOOTTIME, the clock of the ROCm runtime and of every time in a capture.
package boottime

import "golang.org/x/sys/unix"

// Now returns nanoseconds since the machine booted.
func Now() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // cannot fail with a valid clock and pointer
	return now.Nano()
}
