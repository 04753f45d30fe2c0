package aqlprofile_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/testenv"
	"github.com/rocspm/rocspm/pm4"
)

// built is what one of AMD's builders made of a request.
type built struct {
	Descriptor struct {
		GlobalLines int    `json:"global_lines"`
		SELines     int    `json:"se_lines"`
		CounterMap  string `json:"counter_map"`
	}
	SegmentSize  int    `json:"segment_size"`
	StartAddress string `json:"start_ib_address"`
	AQLStart     string `json:"aql_start"`
	Start, Stop  string
}

type vector struct {
	built
	Wide     built `json:"pr9646"`
	Gfx      string
	Topology struct {
		XCC, CU int
		SEs     int `json:"se_per_xcc"`
	}
	Interval   int
	Programmed int `json:"interval_programmed"`
	Events     []struct {
		Name     string
		Instance int
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func hexWords[T uint16 | uint32](s string) []T {
	var words []T
	for word := range strings.FieldsSeq(s) {
		words = append(words, T(must(strconv.ParseUint(word, 16, 32))))
	}
	return words
}

func TestAMDVectors(t *testing.T) {
	paths := must(filepath.Glob(testenv.Reference(t, "packets") + "/*.json"))
	if len(paths) < 24 {
		t.Fatalf("found %d vectors, want 24", len(paths))
	}
	for _, path := range paths {
		checkVector(t, path)
	}
}

func checkVector(t *testing.T, path string) {
	var v vector
	if err := json.Unmarshal(must(os.ReadFile(path)), &v); err != nil {
		t.Fatal(err)
	}
	product := must(counters.Identify(v.Gfx, 0, v.Topology.XCC, v.Topology.SEs, v.Topology.CU))
	var names []string
	for _, e := range v.Events {
		names = append(names, fmt.Sprintf("%s[%d]", e.Name, e.Instance))
	}
	events := must(product.Events(names...))
	for bits, want := range map[int]built{16: v.built, 32: v.Wide} {
		t.Run(fmt.Sprint(filepath.Base(path), "/", bits), func(t *testing.T) {
			l := must(aqlprofile.Plan(product, events, aqlprofile.Options{Interval: v.Interval, SQBits: bits}))
			if l.Interval != v.Programmed || l.SegmentSize() != want.SegmentSize {
				t.Errorf("interval %d and size %d, want %d and %d",
					l.Interval, l.SegmentSize(), v.Programmed, want.SegmentSize)
			}
			if d, w := l.Descriptor(), want.Descriptor; d.GlobalLines != w.GlobalLines || d.SELines != w.SELines ||
				!slices.Equal(d.CounterMap, hexWords[uint16](w.CounterMap)) {
				t.Errorf("descriptor %x, want %v", d, w)
			}
			sameStream(t, l.Start(), want.Start)
			sameStream(t, l.Stop(), want.Stop)
			address := must(strconv.ParseUint(want.StartAddress, 0, 64))
			packet := aqlprofile.Packet(address, len(must(l.Start().Encode())))
			w := must(binary.Append(nil, binary.LittleEndian, hexWords[uint32](want.AQLStart)))
			if !slices.Equal(packet[:], w) {
				t.Errorf("AQL packet %x, want %x", packet, w)
			}
		})
	}
}

func sameStream(t *testing.T, stream pm4.Stream, hex string) {
	t.Helper()
	got, want := must(stream.Encode()), hexWords[uint32](hex)
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("dword %d is %08x, want %08x", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%d dwords, want %d", len(got), len(want))
	}
}
