package output

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/write/table"
)

// Read passes the samples of a capture to visit, some rows of one XCC at a time, until they end
// or visit returns an error. A record is released when visit returns, unless it is retained.
// Its schema's metadata key "rocspm" describes the whole recording, and says whether it is complete.
// For that, a pipe is first copied to its end, into a temporary file.
// A reduced capture has no samples, and gives its bins: the table of 'rocspm convert --detail xcc'.
func Read(path string, visit func(arrow.Record) error) error {
	return readTable(path, table.Options{}, visit)
}

// ReadBins is Read with a row for each GPU and each bin of time, with its counters and metrics:
// the table of 'rocspm convert --detail gpu --every'.
func ReadBins(path string, every time.Duration, visit func(arrow.Record) error) error {
	if every < bins.MinEvery || every > bins.MaxEvery {
		return fmt.Errorf("a bin of %v is not from %v to %v", every, bins.MinEvery, bins.MaxEvery)
	}
	return readTable(path, table.Options{Detail: bins.GPU, Every: every}, visit)
}

func readTable(path string, o table.Options, visit func(arrow.Record) error) error {
	return asFile(path, func(path string) error {
		summary, err := ingest.Summarize(path)
		if summary == nil { // damage further on is reported after the rows before it
			return err
		}
		source, err := ingest.Open(path)
		if err != nil {
			return err
		}
		defer source.Close()
		t, err := table.New(source.Header(), o)
		if err != nil {
			return err
		}
		return t.Records(source, summary, visit)
	})
}

// asFile gives read a path that it can open many times: that of a nameless copy, if path is a pipe.
func asFile(path string, read func(path string) error) error {
	if info, err := os.Stat(path); err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return read(path)
	}
	pipe, err := os.Open(path)
	if err != nil {
		return err
	}
	defer pipe.Close()
	spool, err := os.CreateTemp("", "rocspm-")
	if err == nil {
		defer spool.Close()
		err = os.Remove(spool.Name())
	}
	if err == nil {
		_, err = io.Copy(spool, pipe)
	}
	if err != nil {
		return fmt.Errorf("cannot copy the pipe %s to $TMPDIR: %w", path, err)
	}
	return read(fmt.Sprint("/proc/self/fd/", spool.Fd()))
}
