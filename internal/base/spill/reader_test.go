package spill

import (
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
)

func TestSeekFindsTheLastValueBeforeAKey(t *testing.T) {
	const count = 5 * blockWords
	list := List[int64]{Seekable: true}
	defer list.Close()
	for i := range int64(count) {
		list.Append(10 * i)
	}
	reader, random := list.Read(), rand.New(rand.NewPCG(1, 1))
	for range 500 {
		key := random.Int64N(11*count) - 100
		reader.Seek(func(v *int64) bool { return *v <= key })
		want := min(max(key/10, 0), count-1)
		for ; want < count && random.IntN(3000) > 0; want++ {
			if got := reader.Peek(); got == nil || *got != 10*want {
				t.Fatalf("after a seek to %d, value %d is wrong", key, want)
			}
			reader.Skip()
		}
	}
}

// The readers drift apart, so that some find their block among the recent ones and some do not.
func TestReadersThatShareBlocksEachGetEveryValue(t *testing.T) {
	const count = 30*blockWords + 7
	list := List[int64]{Shared: true}
	defer list.Close()
	for i := range int64(count) {
		list.Append(i * i)
	}
	list.Seal()
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			reader, n := list.Read(), int64(0)
			for values := reader.Take(); len(values) > 0; values = reader.Take() {
				runtime.Gosched()
				for _, v := range values {
					if v != n*n {
						t.Errorf("value %d is %d", n, v)
						return
					}
					n++
				}
			}
			if n != count {
				t.Errorf("%d values were read, of %d", n, count)
			}
		})
	}
	readers.Wait()
}
