package verdict

import (
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
)

// What a compute unit has.
const (
	simds        = 4
	lanes        = 64
	slotsPerSIMD = 8
	// laneVGPRs is the registers that a SIMD has for each lane, AGPRs included.
	laneVGPRs = 512
	vgprStep  = 8
	// mostSGPRs is the most that a wave can have while all slots can still be used.
	mostSGPRs = 100
)

// ldsOf returns the bytes of LDS in a compute unit, the step in which they are allotted, and its banks.
func ldsOf(target string) (size, step, banks int64) {
	if target == "gfx950" {
		return 160 << 10, 1280, 64
	}
	return 64 << 10, 512, 32
}

// occupancyLimit returns how much of a kernel fits on a compute unit, or nil if that is unknown.
func occupancyLimit(target string, workgroupSize int, r capture.Resources) *ledger.Occupancy {
	if r.VGPRs == 0 || workgroupSize <= 0 {
		return nil
	}
	waves := bins.CeilDiv(int64(workgroupSize), lanes)
	limit := &ledger.Occupancy{Workgroups: simds * slotsPerSIMD / waves, By: ledger.LimitSlots}
	lower := func(workgroups int64, by string) {
		if workgroups < limit.Workgroups {
			limit.Workgroups, limit.By = workgroups, by
		}
	}
	registers := bins.CeilDiv(int64(r.VGPRs)+int64(r.AGPRs), vgprStep) * vgprStep
	lower(simds*(laneVGPRs/registers)/waves, ledger.LimitVGPRs)
	if r.SGPRs > mostSGPRs {
		lower(simds*(slotsPerSIMD-1)/waves, ledger.LimitSGPRs)
	}
	if size, step, _ := ldsOf(target); r.LDSBytes > 0 {
		byLDS := size / (bins.CeilDiv(int64(r.LDSBytes), step) * step)
		if byLDS == limit.Workgroups && limit.By != ledger.LimitSlots {
			limit.By += " and " + ledger.LimitLDS
		}
		lower(byLDS, ledger.LimitLDS)
	}
	// The kernel cannot fit, and yet it ran, so the trace is wrong.
	if limit.Workgroups == 0 {
		return nil
	}
	limit.Waves = limit.Workgroups * waves
	return limit
}
