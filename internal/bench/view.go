package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/ingest"
)

func init() { register("view", "`view` of a large capture", benchView) }

// benchView makes the requests that the page would make, so its times do not include drawing in a browser.
func benchView(b *bench) error {
	short, path := b.path("short.spm"), b.path("long.spm")
	if _, err := b.noisyCapture(short, defaultSet, 200e6, true); err != nil {
		return err
	}
	if err := repeatCapture(b, path, short, 25); err != nil {
		return err
	}
	whole, err := ingest.Summarize(path)
	if err != nil {
		return err
	}
	report, err := b.once(b.rocspm("report", path))
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(b.ctx, b.binary, "view", path, "--no-browser")
	cmd.Env = append(os.Environ(), "GOMAXPROCS=2")
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return err
	}
	address, err := bufio.NewReader(stdout).ReadString('\n')
	p := &viewPage{bench: b, address: strings.TrimSpace(address), err: err}
	first, length := whole.FirstNs-whole.Describe().StartNs, whole.LastNs-whole.FirstNs
	p.get("")
	p.zoom(first, length)
	picture := time.Since(start)
	for p.err == nil && !strings.Contains(p.get("status"), `"pending":false`) {
		p.zoom(first, length)
		time.Sleep(400 * time.Millisecond)
	}
	analysed := time.Since(start)
	zooms := p.zoomAround(first, length)
	memory := peakMemory(cmd.Process.Pid)
	if err := errors.Join(p.err, cmd.Process.Signal(os.Interrupt), cmd.Wait()); err != nil {
		return err
	}
	b.columns([][]figure{{
		{"of a raw capture", text.Bytes(fileSize(path))},
		{"**first picture** (target 2 s)", text.Duration(int64(picture))},
		{"whole picture and verdicts", text.Duration(int64(analysed))},
		{"that against `report`", times(analysed.Seconds() / report.Wall.Seconds())},
		{"median zoom", text.Duration(int64(zooms[len(zooms)/2]))},
		{"**slowest zoom** (target 100 ms)", text.Duration(int64(slices.Max(zooms)))},
		{"**peak memory** (target 300 MiB)", mebibytes(memory)},
	}})
	return nil
}

// viewPage sends requests to a running 'rocspm view'. After one fails, it keeps the error.
type viewPage struct {
	*bench
	address string
	err     error
}

func (p *viewPage) get(path string) string {
	if p.err != nil {
		return ""
	}
	response, err := http.Get(p.address + path)
	if err != nil {
		p.err = err
		return ""
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		p.err = errors.Join(fmt.Errorf("%s: %.200s", path, body), err)
	}
	return string(body)
}

func (p *viewPage) zoom(from, length int64) time.Duration {
	const lines = "memory_bandwidth,read_bandwidth,write_bandwidth,mfma_util,valu_util,gpu_busy,occupancy," +
		"lds_util,shader_clock"
	start := time.Now()
	p.get(fmt.Sprintf("frame?gpu=0&xcc=-1&points=1000&heat=memory_bandwidth&lines=%s&from=%d&to=%d",
		lines, from, from+length))
	return time.Since(start)
}

// zoomAround requests random time ranges, from the whole capture down to 10 us, and returns the response times
// in ascending order.
func (p *viewPage) zoomAround(first, length int64) (all []time.Duration) {
	random := rand.New(rand.NewPCG(1, 2))
	for size := length; size >= 10e3; size = size * 3 / 4 {
		from := first + random.Int64N(length-size+1)
		best := p.zoom(from, size)
		for range p.runs - 1 {
			best = min(best, p.zoom(from, size))
		}
		all = append(all, best)
	}
	slices.Sort(all)
	return all
}

// peakMemory returns the peak resident size of a running process. Unlike the figure that wait gives, it does
// not include the parent's.
func peakMemory(pid int) int64 {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status") // 0 shows that it is unknown
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int64
	_, _ = fmt.Sscan(rest, &kibibytes)
	return kibibytes << 10
}
