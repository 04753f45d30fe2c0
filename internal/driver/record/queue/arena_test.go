package queue

import (
	"bytes"
	"testing"

	"github.com/rocspm/rocspm/internal/base/offheap"
)

// Memory that has been given back reads as zeros.
func TestTrimFreesOnlyWhatHasBeenIdle(t *testing.T) {
	const size = 1 << 20
	memory, err := offheap.Map(3*size, "a test", "")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = offheap.Unmap(memory) }()
	a := arena{memory: memory}
	first, second, third := a.take(size), a.take(size), a.take(size)
	copy(memory, bytes.Repeat([]byte{1}, 3*size))
	a.give(first)
	a.give(third)
	for trim, want := range []int{3 * size, 2 * size, 2 * size} {
		if a.trim(); bytes.Count(memory, []byte{1}) != want || memory[second.to-1] != 1 {
			t.Errorf("trim %d leaves %d bytes, want %d", trim, bytes.Count(memory, []byte{1}), want)
		}
	}
}
