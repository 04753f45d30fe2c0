// Package board reads the power, temperatures, throttling, xGMI traffic and memory in use of a physical GPU, from the
// files that amdgpu keeps in sysfs. That needs no privilege, and nothing is ever written.
//
// Most comes from one read of the file gpu_metrics. The files of hwmon stand in for what that lacks. A read asks the
// GPU's firmware, so it can block for as long as the GPU hangs.
package board

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
)

// The units of the counts of a State.
const (
	JoulesPerCount = 1.0 / (1 << 16)
	BytesPerCount  = 1024
)

// Count is a running total, which the board may lack.
type Count struct {
	Value uint64
	Known bool
}

// State is what a board shows at one moment.
type State struct {
	// These are in watts, degrees Celsius and bytes, and NaN if they are absent.
	Power, Temperature, MemoryTemperature, MemoryUsed float64

	// Stamp is the host's CLOCK_BOOTTIME at which the driver took the counts below.
	Stamp  Count
	Energy Count
	// XGMIRead and XGMIWrite are summed over the links.
	XGMIRead, XGMIWrite Count
	// Ticks counts rounds of the firmware, and wraps at 32 bits. PowerTicks counts those in which the power cap held
	// the clock down, and HeatTicks those in which each of some limits on temperature did.
	Ticks, PowerTicks Count
	HeatTicks         [4]Count
}

// Files reads a file of the board's folder into buf, and returns its length.
type Files func(name string, buf []byte) (int, error)

// Board is the files of one physical GPU. It serves one goroutine at a time.
type Board struct {
	files Files
	// These name the files of hwmon, and are empty if there is none.
	powers                                   []string
	powerCap, temperature, memoryTemperature string

	buf [4096]byte // a page, which is the most that a file of sysfs holds
}

// New returns the board that has some files, given the names of the folders under its hwmon.
func New(files Files, hwmons ...string) *Board {
	b := &Board{files: files}
	for _, hwmon := range hwmons {
		dir := "hwmon/" + hwmon + "/"
		b.powers, b.powerCap = []string{dir + "power1_input", dir + "power1_average"}, dir+"power1_cap"
		for _, sensor := range []string{"temp1", "temp2", "temp3"} {
			switch b.text(dir + sensor + "_label") {
			case "junction":
				b.temperature = dir + sensor + "_input"
			case "mem":
				b.memoryTemperature = dir + sensor + "_input"
			}
		}
	}
	return b
}

// Open returns the board that the first of some folders describes. It has no files if none does.
func Open(folders ...string) *Board {
	for _, folder := range folders {
		var hwmons []string
		entries, _ := os.ReadDir(filepath.Join(folder, "hwmon")) // there may be none
		for _, entry := range entries {
			hwmons = append(hwmons, entry.Name())
		}
		if hwmons != nil || exists(folder, "gpu_metrics") || exists(folder, "mem_info_vram_used") {
			return New(func(name string, buf []byte) (int, error) { return readFile(folder+"/"+name, buf) }, hwmons...)
		}
	}
	return New(func(string, []byte) (int, error) { return 0, syscall.ENOENT })
}

func exists(folder, name string) bool {
	_, err := os.Stat(filepath.Join(folder, name))
	return err == nil
}

// readFile takes a third of the system calls of os.ReadFile. One read gives all of a file of sysfs.
func readFile(path string, buf []byte) (int, error) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer syscall.Close(fd)
	n, err := syscall.Read(fd, buf)
	return max(n, 0), err
}

// text returns the content of a small file, or "".
func (b *Board) text(name string) string {
	if name == "" {
		return ""
	}
	n, _ := b.files(name, b.buf[:])
	return string(bytes.TrimSpace(b.buf[:n]))
}

// number returns the number in a file over a divisor, or NaN.
func (b *Board) number(name string, divisor float64) float64 {
	v, err := strconv.ParseUint(b.text(name), 10, 56)
	if err != nil {
		return math.NaN()
	}
	return float64(v) / divisor
}

// fill takes a value that is absent from a file of hwmon, where 0 is no value either.
func (b *Board) fill(value *float64, name string, divisor float64) {
	if !math.IsNaN(*value) {
		return
	}
	if v := b.number(name, divisor); v > 0 {
		*value = v
	}
}

// ErrAsleep says that the GPU is powered down. Older drivers would wake it to answer, so nothing was read.
var ErrAsleep = errors.New("the GPU is powered down, and is not woken for its sensors")

// Passing reports whether an error of Read may not last, as when the GPU is being reset or its firmware is busy.
func Passing(err error) bool {
	return slices.ContainsFunc([]error{
		ErrAsleep, syscall.EPERM, syscall.EBUSY, syscall.EAGAIN, syscall.ETIME, syscall.ETIMEDOUT, syscall.EIO,
		syscall.ENODEV,
	}, func(passing error) bool { return errors.Is(err, passing) })
}

func noState() State {
	nan := math.NaN()
	return State{Power: nan, Temperature: nan, MemoryTemperature: nan, MemoryUsed: nan}
}

// Probe is Read for a GPU that may be powered down, as one that no process holds may be.
func (b *Board) Probe() (State, error) {
	if b.asleep() {
		return noState(), ErrAsleep
	}
	return b.Read()
}

// Read returns all that the board shows, even with an error, which says why gpu_metrics gave nothing.
// It wraps fs.ErrNotExist if there is no such file.
func (b *Board) Read() (State, error) {
	s := noState()
	n, err := b.files("gpu_metrics", b.buf[:])
	if err == nil {
		err = s.setFromTable(b.buf[:n])
	}
	for _, name := range b.powers {
		b.fill(&s.Power, name, 1e6)
	}
	b.fill(&s.Temperature, b.temperature, 1e3)
	b.fill(&s.MemoryTemperature, b.memoryTemperature, 1e3)
	s.MemoryUsed = b.number("mem_info_vram_used", 1)
	if err != nil {
		err = fmt.Errorf("the driver's file gpu_metrics cannot be used: %w", err)
	}
	return s, err
}

func (b *Board) asleep() bool {
	status := b.text("power/runtime_status")
	return status == "suspended" || status == "suspending"
}

// PowerCap returns the limit on power in watts, or 0 if it is unknown.
func (b *Board) PowerCap() float64 {
	if b.asleep() {
		return 0
	}
	if watts := b.number(b.powerCap, 1e6); watts > 0 {
		return watts
	}
	return 0
}
