package view

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/rocspm/rocspm/internal/base/crash"
)

func TestAPanicEndsOnlyItsRequest(t *testing.T) {
	// A panic marks the whole process as failed, so this test has one of its own.
	const inside = "ROCSPM_TEST_PANICKING_REQUEST"
	if os.Getenv(inside) == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), inside+"=1")
		if printed, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, printed)
		}
		return
	}
	turns := make(chan struct{}, 1)
	for _, work := range []func(context.Context) (int, error){
		func(context.Context) (int, error) { panic("out of range") },
		func(context.Context) (int, error) {
			var worker sync.WaitGroup
			worker.Go(func() {
				defer crash.Guard()
				panic("out of range")
			})
			worker.Wait()
			return 0, nil
		},
	} {
		if _, err := attempt(t.Context(), turns, work); err == nil || !strings.Contains(err.Error(), "out of range") {
			t.Errorf("the request that panicked gave %v", err)
		}
		if n, err := attempt(t.Context(), turns, func(context.Context) (int, error) { return 7, nil }); n != 7 {
			t.Errorf("the next request gave %d, %v", n, err)
		}
	}
}
