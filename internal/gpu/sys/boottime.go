package sys

import "golang.org/x/sys/unix"

// BootNs reads CLOCK_BOOTTIME, the clock of the ROCm runtime and of every time in a capture.
func BootNs() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // cannot fail with a valid clock and pointer
	return now.Nano()
}
