package cmd

import (
	"fmt"
	"math"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rocspm/rocspm/internal/driver/record"
)

// timeValue is a flag that takes a length of time. A bare number is seconds.
type timeValue time.Duration

func (t *timeValue) Type() string { return "time" }

func (t *timeValue) String() string {
	if *t == 0 {
		return ""
	}
	return time.Duration(*t).String()
}

func (t *timeValue) Set(s string) error {
	d, err := record.ParseTime(s, time.Second)
	*t = timeValue(d)
	return err
}

// sizeValue is a flag that takes a positive number of bytes, such as 64MiB.
type sizeValue int64

func (n *sizeValue) Type() string { return "size" }

func (n *sizeValue) String() string {
	if *n == 0 {
		return ""
	}
	return humanize.IBytes(uint64(*n))
}

func (n *sizeValue) Set(s string) error {
	size, err := humanize.ParseBytes(s)
	if err != nil || size == 0 || size > math.MaxInt64 {
		return fmt.Errorf("%q is not a size: write one such as 64MiB or 2GB", s)
	}
	*n = sizeValue(size)
	return nil
}
