package known

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/testenv"
)

var targets = []string{"gfx90a", "gfx942", "gfx950"}

func TestCodeObjectsAreWhatTheSourceGives(t *testing.T) {
	testenv.LLVM(t)
	// go test caches a result until something changes that the test itself has read.
	script := filepath.Join(testenv.Root(), ".ci/kernels")
	for _, input := range []string{script, "c/kernels.c", "c/gpu.h"} {
		if _, err := os.ReadFile(input); err != nil {
			t.Fatal(err)
		}
	}
	folder := t.TempDir()
	if out, err := exec.Command(script, folder).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, target := range targets {
		rebuilt, err := os.ReadFile(filepath.Join(folder, target+".hsaco"))
		if embedded, _ := CodeObject(target); err != nil || !bytes.Equal(rebuilt, embedded) {
			t.Errorf("the code object for %s differs from a new one (%v): run make kernels", target, err)
		}
	}
}

// instruction is a line of disassembly. Its target is the address to which it may branch, or 0.
type instruction struct {
	name            string
	address, target int64
}

var (
	functionLine    = regexp.MustCompile(`^([0-9a-f]+) <(\w+)>:`)
	instructionLine = regexp.MustCompile(`^\t(\w+).*// ([0-9A-F]+):[^<]*(?:<\w+\+0x(\w+)>)?`)
)

func disassemble(t *testing.T, target string) map[string][]instruction {
	objdump := filepath.Join(testenv.LLVM(t), "bin/llvm-objdump-20")
	out, err := exec.Command(objdump, "-d", "objects/"+target+".hsaco").Output()
	if err != nil {
		t.Fatal(err)
	}
	hex := func(s string) int64 {
		n, _ := strconv.ParseInt(s, 16, 64)
		return n
	}
	kernels, name, start := map[string][]instruction{}, "", int64(0)
	for line := range strings.Lines(string(out)) {
		if m := functionLine.FindStringSubmatch(line); m != nil {
			name, start = m[2], hex(m[1])
		} else if m := instructionLine.FindStringSubmatch(line); m != nil {
			i := instruction{name: m[1], address: hex(m[2])}
			if m[3] != "" {
				i.target = start + hex(m[3])
			}
			kernels[name] = append(kernels[name], i)
		}
	}
	return kernels
}

// inLoop reports whether some path leads from an instruction back to itself.
func inLoop(code []instruction, at int) bool {
	seen := map[int]bool{}
	var reaches func(from int) bool
	reaches = func(from int) bool {
		var next []int
		if i := code[from]; i.name != "s_endpgm" && i.name != "s_branch" && from+1 < len(code) {
			next = append(next, from+1)
		}
		if i := slices.IndexFunc(code, func(i instruction) bool { return i.address == code[from].target }); i >= 0 {
			next = append(next, i)
		}
		return slices.ContainsFunc(next, func(n int) bool {
			visited := seen[n]
			seen[n] = true
			return n == at || !visited && reaches(n)
		})
	}
	return reaches(at)
}

func TestTheKnownWorkSurvivesTheCompiler(t *testing.T) {
	// These do the work that is counted. A round must have just so many of them.
	work := regexp.MustCompile(`^(global_|ds_|v_mfma|v_pk_|v_.*_f32|s_memrealtime|s_sleep)`)
	forbidden := regexp.MustCompile(`atomic|^(scratch_|buffer_|flat_|s_setpc|s_swappc|s_call|s_trap|s_sendmsg|s_set)`)
	// The targets spell these differently.
	spelling := strings.NewReplacer("16x16x16f16", "16x16x16_f16", "16x16x16bf16_1k", "16x16x16_bf16")
	reads, writes := map[string]int{"global_load_dwordx4": 4}, map[string]int{"global_store_dwordx4": 4}
	vector, spin := map[string]int{"v_fma_f32": 32}, map[string]int{"s_memrealtime": 1, "s_sleep": 1}
	rounds := map[string]map[string]int{
		Read: reads, ShortRead: reads, Evict: reads, Write: writes, ShortWrite: writes,
		Strided: {"global_load_dword": 4}, Chase: {"global_load_dword": 1}, LDS: {"ds_read_b32": 1},
		Matrix: {"v_mfma_f32_16x16x16_f16": 2, "v_mfma_f32_16x16x16_bf16": 2}, Vector: vector, FewGroups: vector,
		Resident: spin, Pulse: spin, Timer: spin, Pause: spin, Empty: spin,
	}
	for _, target := range targets {
		kernels := disassemble(t, target)
		if len(kernels) != len(rounds) {
			t.Errorf("%s has the kernels %v", target, slices.Sorted(maps.Keys(kernels)))
		}
		for name, want := range rounds {
			got := map[string]int{}
			for at, i := range kernels[name] {
				if forbidden.MatchString(i.name) {
					t.Errorf("%s for %s has %s", name, target, i.name)
				}
				if work.MatchString(i.name) && inLoop(kernels[name], at) {
					got[spelling.Replace(i.name)]++
				}
			}
			if !maps.Equal(got, want) {
				t.Errorf("a round of %s for %s has %v, and should have %v", name, target, got, want)
			}
		}
	}
}

// The layout of a descriptor is in LLVM's "User Guide for AMDGPU Backend".
func TestDescriptorsAskForNothingThatALaunchLacks(t *testing.T) {
	for _, target := range targets {
		code, _ := CodeObject(target)
		file, err := elf.NewFile(bytes.NewReader(code))
		if err != nil {
			t.Fatal(err)
		}
		symbols, _ := file.DynamicSymbols()
		for _, l := range oneOfEach(t) {
			i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == l.Kernel+".kd" })
			if i < 0 {
				t.Fatalf("%s lacks %s", target, l.Kernel)
			}
			section, le := file.Sections[symbols[i].Section], binary.LittleEndian
			d := code[section.Offset+symbols[i].Value-section.Addr:]
			lds, scratch, arguments := le.Uint32(d), le.Uint32(d[4:]), le.Uint32(d[8:])
			usesScratch, vgprs := le.Uint32(d[52:])&1, 8*(1+le.Uint32(d[48:])&63)
			// Of its properties, only the pointers to the arguments and to the unused scratch buffer may be set.
			properties, preloaded := le.Uint16(d[56:])&^(1<<3|1), le.Uint16(d[58:])
			if lds > 16<<10 || scratch+usesScratch != 0 || arguments != ArgumentBytes || vgprs > 64 ||
				properties != 0 || preloaded != 0 {
				t.Errorf("the descriptor of %s for %s is %x", l.Kernel, target, d[:64])
			}
		}
	}
}
