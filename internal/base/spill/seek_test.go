package spill

import (
	"math/rand/v2"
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
