package board_test

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/gpu/board"
	"github.com/rocspm/rocspm/internal/gpu/mockkfd"
)

var busy = mockkfd.Board{
	Revision: 8, Watts: 700, Celsius: 83, MemoryCelsius: 66, Capped: 0.5, Hot: 0.25, XGMIRead: 1000, XGMIWrite: 3000,
	MemoryUsed: 123_456_789_012,
}

func withTable(table []byte) *board.Board {
	return board.New(func(name string, buf []byte) (int, error) {
		if name != "gpu_metrics" {
			return 0, fs.ErrNotExist
		}
		return copy(buf, table), nil
	})
}

// The mock lays its tables out from the members of the kernel's structures, and the reader goes by offsets.
func TestEveryRevision(t *testing.T) {
	for revision := byte(3); revision <= 9; revision++ {
		b := busy
		b.Revision, b.BootNs = revision, 5e9
		got, err := withTable(b.Table(10 * time.Second)).Read()
		want := board.State{Power: 700, Temperature: 83, MemoryTemperature: 66}
		known := func(v uint64) board.Count { return board.Count{Value: v, Known: true} }
		want.Stamp, want.Energy = known(15e9), known(7000<<16)
		if revision >= 4 {
			want.XGMIRead, want.XGMIWrite = known(70_000), known(210_000)
		}
		if revision >= 6 {
			want.Ticks, want.PowerTicks = known(10_000), known(5000)
			want.HeatTicks = [4]board.Count{known(0), known(0), known(0), known(2500)}
		}
		absent := math.IsNaN(got.MemoryUsed)
		if got.MemoryUsed = 0; err != nil || got != want || !absent {
			t.Errorf("revision 1.%d: %v\n got %+v\nwant %+v", revision, err, got, want)
		}
	}
}

func TestTheSecondDieOfAnMI250HasNoPower(t *testing.T) {
	got, err := withTable(mockkfd.Board{Revision: 3, Celsius: 70}.Table(time.Hour)).Read()
	if err != nil || !math.IsNaN(got.Power) || got.Energy.Known || got.Temperature != 70 {
		t.Errorf("%v: %+v", err, got)
	}
}

func TestAllOnesIsNoValue(t *testing.T) {
	table := []byte(strings.Repeat("\xff", 3872))
	table[2], table[3] = 1, 8
	got, err := withTable(table).Read()
	if err != nil || !math.IsNaN(got.Power) || !math.IsNaN(got.Temperature) ||
		got.Energy.Known || got.Ticks.Known || got.XGMIRead.Known {
		t.Errorf("%v: %+v", err, got)
	}
}

func TestHwmonStandsInForTheTable(t *testing.T) {
	future := busy
	future.Revision = 10
	for name, c := range map[string]struct {
		table []byte
		want  string
	}{
		"unknown revision": {future.Table(time.Second), "revision 1.10, and this rocspm knows only 1.3 to 1.9"},
		"another format":   {[]byte{8, 0, 2, 8, 1, 1, 1, 1}, "revision 2.8"},
		"cut":              {busy.Table(time.Second)[:200], "cut short"},
		"empty":            {[]byte{}, "cut short"},
		"missing":          {nil, "no such file"},
	} {
		folder := t.TempDir()
		busy.Write(t, folder)
		path := filepath.Join(folder, "gpu_metrics")
		if err := os.Remove(path); err != nil || c.table != nil && os.WriteFile(path, c.table, 0o644) != nil {
			t.Fatal(err)
		}
		b := board.Open(filepath.Join(folder, "absent"), folder)
		got, err := b.Read()
		want := board.State{Power: 700, Temperature: 83, MemoryTemperature: 66, MemoryUsed: 123_456_789_012}
		if err == nil || !strings.Contains(err.Error(), c.want) || got != want || b.PowerCap() != 750 {
			t.Errorf("%s: %v, %+v, a cap of %v", name, err, got, b.PowerCap())
		}
	}
}

func TestASleepingGPUIsNotWoken(t *testing.T) {
	b := board.New(func(name string, buf []byte) (int, error) {
		if name == "power/runtime_status" {
			return copy(buf, "suspended\n"), nil
		} else if !strings.HasSuffix(name, "_label") { // which the driver answers by itself
			t.Errorf("%s was read", name)
		}
		return 0, fs.ErrNotExist
	}, "hwmon0")
	if _, err := b.Probe(); !errors.Is(err, board.ErrAsleep) || b.PowerCap() != 0 {
		t.Error(err)
	}
}

func FuzzTable(f *testing.F) {
	for _, revision := range []byte{3, 5, 8, 9} {
		b := busy
		b.Revision = revision
		f.Add(b.Table(time.Second))
	}
	f.Add(binary.LittleEndian.AppendUint64([]byte{0, 0, 1, 9, 255, 255, 255, 255}, 6<<20|1023))
	f.Fuzz(func(t *testing.T, table []byte) {
		got, err := withTable(table).Read()
		if err != nil && (got.Energy.Known || !math.IsNaN(got.Power)) || got.Power <= 0 {
			t.Errorf("%v: %+v", err, got)
		}
	})
}
