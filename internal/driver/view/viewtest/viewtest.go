// Package viewtest runs view for a test.
package viewtest

import (
	"bufio"
	"context"
	"io"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/driver/replay"
	"github.com/rocspm/rocspm/internal/driver/view"
)

// Serve serves some captures until the test ends, and returns the address that view printed.
func Serve(t *testing.T, captures ...string) string {
	t.Helper()
	return ServeReport(t.Context(), t, replay.Report{Inputs: captures})
}

// ServeReport is Serve with flags, and until ctx ends. That must be no later than the test.
func ServeReport(ctx context.Context, t *testing.T, r replay.Report) string {
	t.Helper()
	printed, stdout := io.Pipe()
	v := view.View{Report: r, NoBrowser: true}
	v.Stdout, v.Stderr = stdout, io.Discard
	v.UntilSignal = func() (context.Context, func()) { return ctx, func() {} }
	done := make(chan error, 1)
	go func() {
		defer crash.Guard()
		defer stdout.Close()
		done <- v.Run()
	}()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	address, err := bufio.NewReader(printed).ReadString('\n')
	if err != nil {
		t.Fatal("view printed no address")
	}
	return strings.TrimSpace(address)
}
