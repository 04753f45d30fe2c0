package perfetto

import (
	"fmt"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/kernels"
	"github.com/rocspm/rocspm/internal/reduce/verdict"
)

// This file serves a stream that is written while its capture is recorded or converted, and so has no report.

// Room returns how many more samples keep the file within limit bytes. It counts on no compression, and
// on a shader clock of at least half its peak.
func (k *Sink) Room(limit int64) int64 {
	const pointSize, eventSize = 32, 256
	events := k.summary.Kernels + k.summary.Markers
	free := limit - k.written - int64(len(k.chunk)) - events*eventSize
	perSample := 0.0
	for _, g := range k.gpus {
		points := float64(len(g.series)+1) * float64(2*interval(k.header)) / float64(k.options.Every)
		perSample = max(perSample, points*pointSize/float64(g.xccs))
	}
	return int64(min(float64(free)/perSample, 1<<62))
}

// writeFlaws puts the capture's warnings where they will be seen.
func (k *Sink) writeFlaws() {
	var flaws []string
	if !k.summary.Complete() {
		flaws = append(flaws, "The recording is incomplete.")
	}
	if lost := k.summary.LostSamples; lost > 0 {
		flaws = append(flaws, fmt.Sprintf(`%d samples were lost: see the track "sampled".`, lost))
	}
	for _, note := range k.summary.Notes {
		if note.Warning || note.Code == capture.NoteReduced {
			flaws = append(flaws, note.Text)
		}
	}
	for _, flaw := range flaws {
		track := k.lane(laneKey{gpu: onHost, kind: caveatLane}).rows[0].track
		k.label("warning", flaw)
		k.event(instant, track, k.header.StartNs+k.shift)
	}
}

// judgeAlone gives the kernels the verdicts of this capture alone.
func (k *Sink) judgeAlone(result *kernels.Result) {
	verdict.Diagnose(result.Kernels, k.header)
	k.judgements = map[string]judgement{}
	for _, e := range result.Kernels {
		k.judgements[e.Name] = judgement{verdict: string(e.Verdict)}
	}
}
