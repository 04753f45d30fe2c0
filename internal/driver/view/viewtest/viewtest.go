// Package viewtest runs view for a test.
package viewtest

import (
	"bufio"
	"context"
	"io"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/driver/view"
)

// Serve serves some captures until the test ends, and returns the address that view printed.
func Serve(t *testing.T, captures ...string) string {
	t.Helper()
	printed, stdout := io.Pipe()
	v := view.View{NoBrowser: true}
	v.Inputs, v.Stdout, v.Stderr = captures, stdout, io.Discard
	v.UntilSignal = func() (context.Context, func()) { return t.Context(), func() {} }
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
