package sim

import (
	"bytes"
	"encoding/binary"
	"strconv"
	"syscall"
)

// The figures of the simulated board. They are invented, and the same for every product.
const (
	// PowerCap is in watts.
	PowerCap  = 750
	idleWatts = 140
	// tickNs is the length of a round of the firmware.
	tickNs = 1e6
	// xgmiRate is the bytes a second that a collective sends, and also receives.
	xgmiRate   = 300e9
	memoryUsed = 48 << 30
)

// meters are the running totals of the simulated firmware.
type meters struct {
	// untilNs is how far they have come, since the first start packet.
	untilNs                           int64
	joules, cappedNs, hotNs, xgmiSent float64
	// watts is the mean power since the read before.
	watts float64
}

// watts returns the power that a load draws at its usual clock.
func (k *kernel) watts() float64 {
	if k.name == "" {
		return idleWatts
	}
	return min(220+500*k.mfma+250*k.valu+400*(k.read+k.write), PowerCap-10)
}

// advance brings the meters up to a time. It passes over the slots that were long ago, in a pause.
func (m *meters) advance(c *Config, t *timeline, nowNs int64) {
	const longestNs = 3e9
	hotFrom := c.onset("overheat")
	fromNs, before := max(m.untilNs, nowNs-longestNs), m.joules
	for ns := fromNs; ns < nowNs; {
		n := t.at(ns)
		slot, until := t.slot(n), min(t.begin(n+1), nowNs)
		length := float64(until - ns)
		watts := slot.load.watts()
		switch {
		case t.throttled(n) && ns >= hotFrom:
			watts, m.hotNs = watts*0.8, m.hotNs+length
		case t.throttled(n):
			watts, m.cappedNs = PowerCap, m.cappedNs+length
		}
		if slot.floor == slot.stage.collective {
			m.xgmiSent += xgmiRate * length / 1e9
		}
		m.joules += watts * length / 1e9
		ns = until
	}
	if nowNs > fromNs {
		m.untilNs, m.watts = nowNs, (m.joules-before)*1e9/float64(nowNs-fromNs)
	}
}

// ReadFile gives the files that amdgpu keeps for a GPU in sysfs. It is a board.Files.
func (d *Device) ReadFile(name string, buf []byte) (int, error) {
	switch name {
	case "gpu_metrics":
		return copy(buf, d.metricsTable()), nil
	case "mem_info_vram_used":
		return copy(buf, strconv.Itoa(memoryUsed)+"\n"), nil
	case "hwmon/hwmon0/power1_cap":
		return copy(buf, strconv.Itoa(PowerCap*1e6)+"\n"), nil
	}
	return 0, syscall.ENOENT
}

// metricsTable returns the beginning of a gpu_metrics_v1_8.
func (d *Device) metricsTable() []byte {
	d.progress.Lock()
	defer d.progress.Unlock()
	m, now := &d.meters, d.now()
	if d.origin != 0 {
		m.advance(&d.config, d.timeline, now-d.origin)
	}
	watts := max(m.watts, idleWatts)
	celsius := 38 + watts/20
	if m.untilNs >= d.config.onset("overheat") {
		celsius = 100
	}
	le, table := binary.LittleEndian, bytes.Repeat([]byte{0xff}, 288)
	le.PutUint16(table, uint16(len(table)))
	table[2], table[3] = 1, 8
	le.PutUint16(table[4:], uint16(celsius))
	le.PutUint16(table[6:], uint16(celsius-12))
	le.PutUint16(table[10:], uint16(watts))
	le.PutUint64(table[24:], uint64(m.joules*(1<<16)))
	le.PutUint64(table[32:], uint64(now))
	for i, ns := range []float64{float64(m.untilNs), 0, m.cappedNs, m.hotNs, 0, 0} {
		le.PutUint32(table[40+4*i:], uint32(int64(ns/tickNs)))
	}
	le.PutUint64(table[136:], uint64(m.xgmiSent/1024))
	le.PutUint64(table[200:], uint64(m.xgmiSent/1024))
	return table
}

// PID returns the number of the simulated process that launches the GPU's kernels.
func (d *Device) PID() int { return 1000 + d.config.Index }

// HasNeighbour reports whether the fault neighbour is in effect.
func (d *Device) HasNeighbour() bool {
	d.progress.Lock()
	defer d.progress.Unlock()
	return d.faulty("neighbour")
}
