package live

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
)

// A report judges a whole recording once it is over. A watcher needs to know what is wrong now, and to see it clear.
// So the checks of this file look only at the last moments. Their codes are those of the report's findings.

// Health says whether a GPU's figures can be relied on.
type Health string

// The values of Health.
const (
	// OK says that the GPU is sampled, and that nothing is in doubt.
	OK Health = "ok"
	// Paused and Lent say that it is not sampled, by design.
	Paused Health = "paused"
	Lent   Health = "lent"
	// Degraded says that its figures are given, but may be too low or out of date.
	Degraded Health = "degraded"
	// Untrusted says that its figures would be false or are missing. That time counts as not sampled.
	Untrusted Health = "untrusted"
	Failed    Health = "failed"
)

// Healths lists them all.
var Healths = []Health{OK, Paused, Lent, Degraded, Untrusted, Failed}

// Sound reports whether nothing is wrong.
func (h Health) Sound() bool { return h == OK || h == Paused || h == Lent }

// Finding is a reason to doubt the figures, or the files.
type Finding struct {
	// Code is stable, for programs.
	Code string `json:"code"`
	Text string `json:"text"`
	// GPUs is empty if the finding concerns the whole recording.
	GPUs []int `json:"gpus"`
	// Fault says that the finding holds now, and will go when its cause does. Any other is a warning that the recorder
	// has given at some time.
	Fault bool `json:"fault"`
	// Told says that the recorder has printed it.
	Told bool `json:"-"`
}

func (f Finding) String() string {
	if len(f.GPUs) == 0 || f.Code == capture.NoteDeviceFailed { // whose text names the GPU
		return f.Text
	}
	return NameGPUs(f.GPUs) + ": " + f.Text
}

// NameGPUs writes some indices, which are in order, as in "GPU 0-3, 6".
func NameGPUs(gpus []int) string {
	var runs []string
	for i := 0; i < len(gpus); i++ {
		first := i
		for i+1 < len(gpus) && gpus[i+1] == gpus[i]+1 {
			i++
		}
		if runs = append(runs, strconv.Itoa(gpus[first])); i > first {
			runs[len(runs)-1] += "-" + strconv.Itoa(gpus[i])
		}
	}
	return "GPU " + strings.Join(runs, ", ")
}

// AddFinding adds one to a list, in which a finding that several GPUs have comes once.
func AddFinding(list []Finding, f Finding) []Finding {
	i := slices.IndexFunc(list, func(old Finding) bool { return old.Code == f.Code && old.Text == f.Text })
	if i < 0 {
		f.GPUs = append([]int{}, f.GPUs...)
		return append(list, f)
	}
	list[i].GPUs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(list[i].GPUs, f.GPUs))))
	return list
}

// Status is what the recorder knows and the records do not show.
type Status struct {
	GPUs map[int]DeviceStatus
	// Faults are those of the outputs, now.
	Faults  []capture.Note
	Running []Dispatch
}

// DeviceStatus is the recorder's word on a GPU. The zero value leaves its health to the samples.
type DeviceStatus struct {
	// Health is Paused, Lent, Failed or empty, and Why is a sentence about it.
	Health Health
	Why    string
	// CountingOff, unless it is empty, says why the counters miss the work of other processes. It is apart from
	// Health because samples also arrive just after a pause has begun or ended.
	CountingOff string
	// Users lists the processes that have a queue on the GPU.
	Users []capture.Process
}

// Dispatch is a kernel that has yet to end.
type Dispatch struct {
	// GPU is -1 if it is unknown, or is not recorded.
	GPU, PID int
	Name     string
	SinceNs  int64
}

// flaw is something that samples can show to be wrong.
type flaw int

const (
	flawTimes flaw = iota
	flawDoubtful
	flawNotCounting
	flawSilent
	flawSilentXCC
	flawSaturated
	flawLoss
	flawBehind
	flawCount
)

const selfTest = "Run 'rocspm doctor --self-test'."

var flaws = [flawCount]struct {
	code   string
	health Health
	text   string
}{
	flawTimes: {"timestamps", Untrusted, "Its figures are left out, because its timestamps do not follow the host's " +
		"clock. " + selfTest},
	flawDoubtful: {"doubtful", Untrusted, "Its figures are left out, because some values are more than the hardware " +
		"can count. The high halves of SQ counters may be corrupt: record with --sq-bits 16."},
	flawNotCounting: {"not_counting", Untrusted, "Its counters read zero while cycles pass or kernels run. " +
		"Another profiler may hold them: 'rocspm doctor' tells."},
	flawSilent: {"silent_gpu", Untrusted, "No samples are coming from it. " + selfTest},
	flawSilentXCC: {"silent_xcc", Degraded, "An XCC sends no samples. Rates take it to do what the others do, and " +
		"totals are too low. " + selfTest},
	flawSaturated: {"saturated", Degraded, "A counter saturates, so what depends on it is too low. " +
		"Record with a shorter --interval."},
	flawLoss: {"loss", Degraded, "Over " + text.WholePercent(mostLoss) + " of its samples are being lost, so totals " +
		"are too low. Record with a longer --interval, fewer counters or a larger --buffer-size."},
	flawBehind: {"behind", Degraded, "Its figures are some seconds old, because the recorder is short of CPU time."},
}

const (
	// mostLoss is the share of lost samples that is not yet a finding.
	mostLoss = 0.01
	// flawAge is how long a flaw is held against a GPU after it was last seen. It is no less than Present, so nothing
	// from before a flaw is shown as of now.
	flawAge = 2 * Present
	// silence is how long a GPU that is sampled may send nothing, and xccSilence how long an XCC may while others do.
	silence, xccSilence = 2 * time.Second, 700 * time.Millisecond
	// The host's time is noted about once a second, so a sample may lie so far beyond the latest note.
	clockSlack = 2 * time.Second
	// spanSlack is how far a sample may lie before its span.
	spanSlack = 50 * time.Millisecond
)

// checker watches one GPU's samples for flaws. Its times are those of the ticks, except where it says otherwise.
type checker struct {
	nowNs int64
	// seenNs says when each flaw was last seen, or is 0.
	seenNs [flawCount]int64
	status DeviceStatus
	// failedNs is when the status was last Failed, or is 0.
	failedNs int64
	// spoiled says that some samples have been left out since the last tick.
	spoiled bool

	// sampling is set during a span. heardNs is when each XCC last sent samples, or was last not expected to.
	sampling bool
	heardNs  []int64
	// These are the host's times in the records: the latest, the one before, and the beginning of the span.
	hostNs, earlierHostNs, spanNs int64
	// stopped and counted say that there has been a bin without counts, and one with, since the last tick.
	stopped, counted bool
}

func newChecker(h *capture.Header, d *capture.Device) checker {
	return checker{
		nowNs: h.StartNs, hostNs: h.StartNs, earlierHostNs: h.StartNs, spanNs: h.StartNs,
		heardNs: slices.Repeat([]int64{h.StartNs}, d.XCCs),
	}
}

func (c *checker) see(f flaw) { c.seenNs[f] = max(c.nowNs, 1) }

func (c *checker) has(f flaw) bool { return c.seenNs[f] != 0 && c.nowNs-c.seenNs[f] < int64(flawAge) }

// withholds reports whether samples are to be left out of the figures.
func (c *checker) withholds() bool {
	return c.status.CountingOff != "" || c.has(flawTimes) || c.has(flawDoubtful)
}

func (c *checker) addClock(ns int64) { c.earlierHostNs, c.hostNs = c.hostNs, max(c.hostNs, ns) }

func (c *checker) addSpan(s *capture.Span) {
	if c.sampling = s.Begin; s.Begin {
		c.spanNs, c.hostNs = s.Ns, max(c.hostNs, s.Ns)
	}
}

// addBatch reports whether the samples claim to be from the future.
func (c *checker) addBatch(b *capture.Batch) (early bool) {
	c.heardNs[b.XCC] = c.nowNs
	var flags uint8
	for _, f := range b.Flags[:b.Rows] {
		flags |= f
	}
	if flags&capture.FlagDoubtful != 0 {
		c.see(flawDoubtful)
	}
	if flags&capture.FlagSaturated != 0 {
		c.see(flawSaturated)
	}
	// After a stall, the first samples may be older than the latest note of the time, but not than the one before.
	// Those that waited to be summed may be older still.
	last, earliest := b.Time[b.Rows-1], c.earlierHostNs-int64(clockSlack)
	early = last > max(c.hostNs, c.nowNs)+int64(clockSlack)
	late := last < max(earliest, c.spanNs-int64(spanSlack)) && flags&capture.FlagSummed == 0
	if early || late {
		c.see(flawTimes)
	}
	return early
}

// addBlock reports whether the bins may be counted.
func (c *checker) addBlock(b *bins.Block) bool {
	for row, flags := range b.Flags[:b.Rows] {
		c.stopped = c.stopped || flags&bins.FlagNotCounting != 0
		c.counted = c.counted || b.Coverage(row) > 0
	}
	c.spoiled = c.spoiled || c.withholds()
	return !c.withholds()
}

// tick moves the time on. It reports whether any samples have been left out since the last.
func (c *checker) tick(nowNs int64, status DeviceStatus) (spoiled bool) {
	spoiled = c.spoiled || c.withholds()
	waited := nowNs - c.nowNs
	c.nowNs, c.status = nowNs, status
	newest, oldest := int64(math.MinInt64), int64(math.MaxInt64)
	for xcc := range c.heardNs {
		if !c.sampling {
			c.heardNs[xcc] = nowNs
		} else if waited > int64(Present/2) { // It is the recorder that has been held up.
			c.heardNs[xcc] += waited
		}
		newest, oldest = max(newest, c.heardNs[xcc]), min(oldest, c.heardNs[xcc])
	}
	if nowNs-newest > int64(silence) {
		c.see(flawSilent)
	} else if c.seenNs[flawSilent] = 0; newest-oldest > int64(xccSilence) {
		c.see(flawSilentXCC)
	}
	if c.sampling && !c.has(flawSilent) && nowNs-c.hostNs > int64(clockSlack+Present) {
		c.see(flawBehind)
	}
	if c.stopped && !c.counted {
		c.see(flawNotCounting)
	}
	c.spoiled, c.stopped, c.counted = false, false, false
	return spoiled
}

// checkFigures looks for the flaws that only the figures of a while can show.
func (c *checker) checkFigures(now *Now) {
	hz, clocked := now.Metrics["shader_clock"]
	busy, watched := now.Metrics["gpu_busy"]
	if clocked && hz == 0 || watched && busy == 0 && now.KernelNs > int64(Present/2) {
		c.see(flawNotCounting)
	}
	if c.status.Health == Failed {
		c.failedNs = c.nowNs
	}
	// What was lost in a failure says nothing of the GPU once it is back.
	if now.LostShare > mostLoss && (c.failedNs == 0 || c.nowNs-c.failedNs > int64(Present)) {
		c.see(flawLoss)
	}
}

// judge returns the GPU's health and its findings.
func (c *checker) judge(gpu int) (health Health, findings []Finding) {
	add := func(code, text string, told bool) {
		findings = append(findings, Finding{Code: code, Text: text, GPUs: []int{gpu}, Fault: true, Told: told})
	}
	switch health = c.status.Health; health {
	case Failed:
		add(capture.NoteDeviceFailed, c.status.Why, true)
		return health, findings
	case Paused, Lent:
		return health, nil
	}
	if c.status.CountingOff != "" {
		add(capture.NoteCountingOff, c.status.CountingOff, true)
		return Untrusted, findings
	}
	health = OK
	for f, about := range flaws {
		// Wrong times make the samples seem lost, too.
		if c.has(flaw(f)) && (health != Untrusted || about.health == Untrusted) {
			add(about.code, about.text, false)
			if health == OK {
				health = about.health
			}
		}
	}
	return health, findings
}
