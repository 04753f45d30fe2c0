package mockkfd

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/gpu/sys"
)

// Board is what the sensors of a physical GPU show. Its rates are steady.
type Board struct {
	// Revision is that of gpu_metrics, in format 1.
	Revision                      byte
	Watts, Celsius, MemoryCelsius uint64
	// Capped and Hot are the shares of the time that it is throttled by power, and by the heat of its memory.
	Capped, Hot float64
	// XGMIRead and XGMIWrite are in KiB a second, on each of seven links.
	XGMIRead, XGMIWrite uint64
	MemoryUsed          uint64
	// BootNs is the CLOCK_BOOTTIME at which it began to run. If it is 0, its tables do not tell their time.
	BootNs int64
}

// UsualBoard is that of every GPU in a new tree.
var UsualBoard = Board{Revision: 8, Watts: 412, Celsius: 61, MemoryCelsius: 48, MemoryUsed: 3 << 30}

// structures lists the members of the kernel's gpu_metrics_v1_N, up to the last that matters, as NAME:BYTES or
// NAME:BYTES*COUNT. Members that do not matter have no name. Each is aligned to its size, as C aligns it.
var structures = func() map[byte]string {
	const (
		start      = "hotspot:2 mem:2 :2 power:2 :2 :2 "
		residences = "ticks:4 prochot:4 ppt:4 socket:4 vr:4 hbm:4 "
		links      = ":4 :2*4 :4*2 :8*5 "
		xgmi       = "read:8*8 write:8*8 :8"
	)
	return map[byte]string{
		3: ":2 hotspot:2 mem:2 :2*3 :2*3 power:2 energy:8 stamp:8",
		4: start + ":2*4 energy:8 stamp:8 :4 " + links + xgmi,
		5: start + ":2*4 :2*32 energy:8 stamp:8 :4 " + links + ":4*2 " + xgmi,
		6: start + "energy:8 stamp:8 " + residences + links + ":4*2 " + xgmi,
		7: start + ":8 energy:8 stamp:8 " + residences + links + ":4*2 " + xgmi,
		8: start + ":8 energy:8 stamp:8 " + residences + links + ":4*2 " + xgmi,
	}
}()

// attributes has the amdgpu_metrics_attr_id of each member, for revision 9. The others get one that is not assigned.
var attributes = map[string]uint64{
	"hotspot": 0, "mem": 1, "power": 3, "energy": 7, "stamp": 8, "ticks": 9, "prochot": 10, "ppt": 11, "socket": 12,
	"vr": 13, "hbm": 14, "read": 29, "write": 30, "": 1000,
}

// Table returns gpu_metrics as it is when the board has run for some time. A revision that the kernel does not have
// gets the members of revision 8.
func (b Board) Table(age time.Duration) []byte {
	s, ticks := age.Seconds(), float64(age/time.Millisecond)
	values := map[string]uint64{
		"hotspot": b.Celsius, "mem": b.MemoryCelsius, "power": b.Watts, "energy": uint64(float64(b.Watts<<16) * s),
		"ticks": uint64(ticks), "prochot": 0, "ppt": uint64(b.Capped * ticks), "socket": 0, "vr": 0,
		"hbm":  uint64(b.Hot * ticks),
		"read": uint64(float64(b.XGMIRead) * s), "write": uint64(float64(b.XGMIWrite) * s),
	}
	if values["stamp"] = 1<<64 - 1; b.BootNs != 0 {
		values["stamp"] = uint64(b.BootNs + int64(age))
	}
	members, known := structures[b.Revision]
	if !known {
		members = structures[8]
	}
	le, table := binary.LittleEndian, []byte{0, 0, 1, b.Revision}
	if b.Revision == 9 {
		table = le.AppendUint32(table, uint32(len(strings.Fields(members))))
	}
	for member := range strings.FieldsSeq(members) {
		name, shape, _ := strings.Cut(member, ":")
		size, count := 0, 1
		_, _ = fmt.Sscanf(shape, "%d*%d", &size, &count) // there may be no count
		if b.Revision == 9 {
			unsigned := map[int]uint64{2: 2, 4: 4, 8: 6}[size]
			table = le.AppendUint64(table, unsigned<<20|attributes[name]<<10|uint64(count))
		} else {
			table = append(table, bytes.Repeat([]byte{0xff}, -len(table)&(size-1))...)
		}
		for i := range count {
			v := values[name]
			if name == "" || i == 7 {
				v = 1<<64 - 1
			}
			table = append(table, le.AppendUint64(nil, v)[:size]...)
		}
	}
	le.PutUint16(table, uint16(len(table)))
	return table
}

// files returns those of the board's folder, by their names in it.
func (b Board) files() map[string]string {
	const hwmon = "hwmon/hwmon3/"
	return map[string]string{
		"gpu_metrics":          string(b.Table(time.Hour)),
		"mem_info_vram_used":   fmt.Sprintln(b.MemoryUsed),
		"power/runtime_status": "active\n",
		hwmon + "power1_input": fmt.Sprintln(b.Watts * 1e6),
		hwmon + "power1_cap":   "750000000\n",
		hwmon + "temp2_label":  "junction\n",
		hwmon + "temp2_input":  fmt.Sprintln(b.Celsius * 1000),
		hwmon + "temp3_label":  "mem\n",
		hwmon + "temp3_input":  fmt.Sprintln(b.MemoryCelsius * 1000),
	}
}

// BoardFolder returns the folder, in a tree of Sysfs, of the board whose first partition is a GPU.
func BoardFolder(root string, gpu int) string {
	return filepath.Join(root, fmt.Sprintf("class/drm/renderD%d/device", 128+gpu))
}

// Write makes a folder show the board as it is when it has run for an hour.
func (b Board) Write(t testing.TB, folder string) {
	t.Helper()
	if err := writeFiles(folder, b.files()); err != nil {
		t.Fatal(err)
	}
}

// Advance moves the counts of a folder to those of some time after Write.
func (b Board) Advance(folder string, since time.Duration) error {
	path := filepath.Join(folder, "gpu_metrics")
	if err := os.WriteFile(path+".new", b.Table(time.Hour+since), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// Play writes a folder, and keeps its counts moving until the test ends.
func (b Board) Play(t testing.TB, folder string) {
	t.Helper()
	began := sys.BootNs()
	b.BootNs = began - int64(time.Hour)
	b.Write(t, folder)
	var playing sync.WaitGroup
	t.Cleanup(playing.Wait)
	playing.Go(func() {
		defer crash.Guard()
		for ; t.Context().Err() == nil; time.Sleep(5 * time.Millisecond) {
			if err := b.Advance(folder, time.Duration(sys.BootNs()-began)); err != nil {
				t.Error(err)
				return
			}
		}
	})
}
