package capture

import (
	"errors"
	"fmt"
	"math"
)

// Sensor is a quantity that a GPU's firmware or driver reports, as opposed to a hardware counter.
type Sensor int

// The sensors. Captures hold their numbers, so none may change.
const (
	Power             Sensor = iota // W
	Temperature                     // °C, at the hottest spot of the chip
	MemoryTemperature               // °C
	PowerThrottled                  // share of the time
	ThermalThrottled                // share of the time
	XGMIRead                        // B/s
	XGMIWrite                       // B/s
	MemoryUsed                      // B
	// Sensors is their number.
	Sensors
)

// SensorSet has bit n set for Sensor n.
type SensorSet uint32

// AllSensors is the set of them all.
const AllSensors SensorSet = 1<<Sensors - 1

// Has reports whether a sensor is in the set.
func (s SensorSet) Has(sensor Sensor) bool { return s&(1<<sensor) != 0 }

// Board describes the physical GPU that a device is, or is a partition of. Its readings are of all of it.
type Board struct {
	// Sensors are those that answered when the recording began, or all if the board could not be asked then.
	Sensors SensorSet `json:"sensors"`
	// Partitions is the number of devices that the board is cut into, recorded or not.
	Partitions int `json:"partitions"`
	// PowerCap is in watts, and 0 if it is unknown.
	PowerCap float64 `json:"power_cap,omitempty"`
	// NoEnergyCounter says that power was read at instants, so that what lay between them is unknown.
	NoEnergyCounter bool `json:"no_energy_counter,omitempty"`
}

// Share returns a device's part of what the board's partitions use together, such as energy. It is an even one.
func (b *Board) Share() float64 { return 1 / float64(max(b.Partitions, 1)) }

// ReadingNs is the length of a Reading, unless the boards are many or their driver is slow.
const ReadingNs = 50e6

// LongestReadingNs is the most time that a recorder lets one Reading cover, and so about the most by which a
// Reading comes after the samples of its time.
const LongestReadingNs = 2e9

// Reading is what the sensors of a GPU's board showed over a stretch of time. A GPU's readings come in order and do
// not overlap. Each stands alone, so any run of them is whole.
type Reading struct {
	GPU            int // Device.Index
	BeginNs, EndNs int64
	// Values has each sensor's mean over the time or, for one that gives only instants, its value at the end.
	// NaN stands for no value.
	Values [Sensors]float64
}

func (*Reading) record() {}

// Present returns the sensors that have a value.
func (r *Reading) Present() (set SensorSet) {
	for sensor, v := range r.Values {
		if !math.IsNaN(v) {
			set |= 1 << sensor
		}
	}
	return set
}

func appendReading(dst []byte, r *Reading) []byte {
	start := len(dst)
	dst = appendInts(beginRecord(dst), int64(r.GPU), r.BeginNs, r.EndNs-r.BeginNs, int64(r.Present()))
	for _, v := range r.Values {
		if !math.IsNaN(v) {
			dst = le.AppendUint64(dst, math.Float64bits(v))
		}
	}
	sealRecord(dst[start:], kindReading, nil)
	return dst
}

// parseReading ignores the sensors that a later version has added, whose values come last.
func parseReading(fields []byte) (*Reading, error) {
	c := cursor{rest: fields}
	r := &Reading{GPU: c.int(), BeginNs: c.int64()}
	r.EndNs = r.BeginNs + c.int64()
	present := SensorSet(c.uint64())
	for sensor := range Sensors {
		r.Values[sensor] = math.NaN()
		if !present.Has(sensor) {
			continue
		}
		if len(c.rest) < 8 {
			return nil, errShort
		}
		r.Values[sensor], c.rest = math.Float64frombits(le.Uint64(c.rest)), c.rest[8:]
	}
	return r, c.err()
}

func (h *Header) checkReading(r *Reading) error {
	if h.Device(r.GPU) == nil {
		return fmt.Errorf("a reading of GPU %d, which was not recorded", r.GPU)
	}
	if r.EndNs <= r.BeginNs || ClampNs(r.BeginNs) != r.BeginNs || ClampNs(r.EndNs) != r.EndNs {
		return errors.New("a reading of an impossible time")
	}
	for _, v := range r.Values {
		if !math.IsNaN(v) && !isRate(v) {
			return errors.New("a reading of an impossible value")
		}
	}
	return nil
}
