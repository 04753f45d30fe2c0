package spill

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

type payload struct{ tie, serial int64 }

func TestSorterAgreesWithStableSort(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 0))
		keys := []func(i int64) int64{
			func(i int64) int64 { return i },
			func(i int64) int64 { return -i },
			func(i int64) int64 { return i + r.Int64N(100) },
			func(int64) int64 { return int64(r.Uint64()) },
			func(int64) int64 { return []int64{math.MinInt64, 0, math.MaxInt64}[r.IntN(3)] },
		}[seed%5]
		s := Sorter[payload]{runLength: 1 + r.IntN(700), fanIn: 2 + r.IntN(8)}
		tie := func(a, b *payload) int { return 0 }
		if seed%2 == 0 {
			tie = func(a, b *payload) int { return cmp.Compare(a.tie, b.tie) }
			s.Tie = tie
		}
		var want, got []Item[payload]
		for i := range []int64{0, 1, 500, 20_000}[r.IntN(4)] {
			want = append(want, Item[payload]{keys(i), payload{r.Int64N(3), i}})
			s.Add(want[i].Key, want[i].Value)
		}
		slices.SortStableFunc(want, func(a, b Item[payload]) int {
			return cmp.Or(cmp.Compare(a.Key, b.Key), tie(&a.Value, &b.Value))
		})
		m := s.Sorted()
		for item := m.Next(); item != nil; item = m.Next() {
			got = append(got, *item)
		}
		if s.Err() != nil || !slices.Equal(got, want) || m.Next() != nil {
			t.Fatalf("seed %d: %d items of %d, or out of order: %v", seed, len(got), len(want), s.Err())
		}
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Fatalf("a temporary file has a name: %v", left)
		}
		s.Close()
	}
}

func TestTextsOutlastTheirCaches(t *testing.T) {
	var texts Texts
	defer texts.Close()
	name := func(i int) string { return strings.Repeat(fmt.Sprint(i), i%700) }
	var all []Text
	for i := range 8000 {
		all = append(all, texts.Put(name(i)))
	}
	huge := strings.Repeat("x", 2*tailSize)
	if texts.Get(texts.Put(huge)) != huge || texts.Put("again") != texts.Put("ag"+"ain") {
		t.Error("a long text changed, or a repeat was stored twice")
	}
	for i, text := range all {
		if got := texts.Get(text); got != name(i) {
			t.Fatalf("text %d is %.20q: %v", i, got, texts.Err())
		}
	}
}

func TestOnlyLongListsNeedADisk(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
	var l List[int64]
	defer l.Close()
	l.Append(7)
	if l.Err() != nil || *l.Read().Peek() != 7 {
		t.Fatalf("a short list: %v", l.Err())
	}
	for range tailSize {
		l.Append(1)
	}
	if l.Read().Peek() != nil || l.Err() == nil || !strings.Contains(l.Err().Error(), "set TMPDIR") {
		t.Errorf("a long list: %v", l.Err())
	}
}

func TestAFileThatHoldsOutlastsItsFolder(t *testing.T) {
	for _, dir := range []string{t.TempDir(), filepath.Join(t.TempDir(), "absent")} {
		t.Setenv("TMPDIR", dir)
		f := File{Hold: true}
		var want []byte
		for i := range tailSize {
			f.Append([]byte(fmt.Sprint(i)))
			want = fmt.Append(want, i)
		}
		got, err := io.ReadAll(f.Reader())
		if err != nil || f.Err() != nil || !slices.Equal(got, want) {
			t.Errorf("%s: %d bytes of %d: %v, %v", dir, len(got), len(want), err, f.Err())
		}
		f.Close()
	}
}
