package analysis

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

func (g *gpuAnalyser) findings(add func(Finding)) {
	rows := make([]int64, g.device.XCCs)
	var saturated, doubtful, merged int64
	var stuck, wrapping []string
	for _, s := range g.streams {
		for xcc, n := range s.rows {
			rows[xcc] += n
		}
		var all capture.Tally
		for xcc := range s.tallies {
			all.Merge(&s.tallies[xcc])
		}
		saturated += all.Saturated
		doubtful += all.Doubtful
		merged += all.Merged
		for _, c := range s.Counters {
			if slices.ContainsFunc(all.Stuck, func(column int) bool { return c.From <= column && column < c.To }) {
				stuck = include(stuck, c.Name)
			}
			if s.mayWrap(c) {
				wrapping = include(wrapping, c.Name)
			}
		}
	}
	if sum(rows) == 0 {
		add(warning("silent_gpu", "There are no samples of it in the time that was analysed."))
		return
	}
	findSilentXCCs(rows, add)
	share := func(n int64) string {
		return fmt.Sprintf("%s of the samples (%s)", text.Count(n), text.Percent(float64(n)/float64(sum(rows))))
	}
	if saturated > 0 {
		// Summed samples do not say which counter it was.
		if stuck == nil {
			stuck = []string{"A counter"}
		}
		add(warning("saturated", "%s saturated in %s, so what depends on it is too low. "+
			"Record with a shorter --interval.", names(stuck), share(saturated)))
	}
	if doubtful > 0 {
		add(warning("doubtful", "There are doubtful values, more than the hardware can count, in %s: "+
			"the high halves of SQ counters may be corrupt. "+
			"Distrust what depends on them, and record with --sq-bits 16.", share(doubtful)))
	}
	if wrapping != nil {
		add(told(warning("may_wrap", "Only the low 16 bits of %s were recorded, "+
			"which can wrap unnoticed at this interval and read too low. "+
			"Record with --sq-bits 32 or a shorter --interval.", names(wrapping))))
	}
	if merged > 0 {
		add(note("merged", "The hardware merged several intervals in %s. No count is lost by that.", share(merged)))
	}
	const cure = "Another profiler may have held them, or counting was not switched on: 'rocspm doctor' tells."
	if g.dead {
		add(warning("not_counting", "The counters were not counting: they read zero while cycles passed or "+
			"kernels ran, so there are no figures. %s", cure))
		return
	}
	if g.stoppedNs >= WindowNs {
		add(warning("not_counting", "The counters were not counting for %s, which is taken as not sampled: "+
			"even %s read zero. %s", text.Duration(g.stoppedNs), metrics.ClockCounter, cure))
	}
	g.findZeros(add)
}

// findSilentXCCs looks for XCCs that sent nothing, or far less than the others.
func findSilentXCCs(rows []int64, add func(Finding)) {
	var silent, short []string
	most := slices.Max(rows)
	for xcc, n := range rows {
		if n == 0 {
			silent = append(silent, strconv.Itoa(xcc))
		} else if n < most*3/4 && most-n > 100 {
			short = append(short, strconv.Itoa(xcc))
		}
	}
	const effect = "Rates take it to have done what the others did, and totals are too low."
	if silent != nil {
		add(warning("silent_xcc", "XCC %s sent no samples. %s %s", names(silent), effect, selfTest))
	}
	if short != nil {
		add(warning("short_xcc", "XCC %s was silent for over a quarter of the time. %s", names(short), effect))
	}
}

// findZeros tells a counter that should have moved from one of events that a program may never cause.
func (g *gpuAnalyser) findZeros(add func(Finding)) {
	var all []string
	moved, working := map[string]bool{}, false
	for _, s := range g.streams {
		for _, c := range s.Counters {
			for xcc, rows := range s.rows {
				if rows > 0 {
					all = include(all, c.Name)
					moved[c.Name] = moved[c.Name] || s.total(xcc, c) > 0
				}
			}
			working = working || moved[c.Name] && !metrics.CountsTime(c.Name)
		}
	}
	var odd, rare []string
	for _, name := range all {
		switch {
		case moved[name]:
		case !working || metrics.CountsWork(name) || metrics.CountsTime(name) || name == metrics.BusyCounter:
			odd = append(odd, name)
		default:
			rare = append(rare, name)
		}
	}
	switch {
	case odd != nil && !working:
		add(warning("all_zero", "Every counter of work is zero throughout (%s). "+
			"Either nothing ran on this GPU, or counting was not switched on: 'rocspm doctor' tells.", names(odd)))
	case odd != nil:
		add(warning("zero_series", "Zero throughout, although the GPU was at work: %s. Distrust what depends on it.",
			names(odd)))
	}
	if rare != nil {
		add(note("zero_counters", "Zero throughout: %s.", names(rare)))
	}
}

func include(list []string, name string) []string {
	if slices.Contains(list, name) {
		return list
	}
	return append(list, name)
}

// names joins the first few names of a list, and counts the rest.
func names(list []string) string {
	const most = 6
	if len(list) > most+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(list[:most], ", "), len(list)-most)
	}
	return strings.Join(list, ", ")
}
