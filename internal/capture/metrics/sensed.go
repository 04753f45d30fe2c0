package metrics

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/capture"
)

// Sensed is a metric that comes from the readings of a sensor, and so has no formula and needs no counter.
// It is the sensor's mean over time or, if it is a Total, its integral.
type Sensed struct {
	Metric
	Sensor capture.Sensor
	// Share is the device's part of an integral: 1, unless it is a partition.
	Share float64
}

func sensed(sensor capture.Sensor, m Metric) Sensed { return Sensed{m, sensor, 1} }

var allSensed = []Sensed{
	sensed(capture.Power, Metric{Name: "power", Title: "Power", Unit: "W"}),
	sensed(capture.Power, Metric{Name: "energy", Title: "Energy", Unit: "J", Total: true}),
	sensed(capture.PowerThrottled,
		Metric{Name: "power_throttled", Title: "Time throttled by power", Ratio: true, Peak: 1}),
	sensed(capture.ThermalThrottled,
		Metric{Name: "thermal_throttled", Title: "Time throttled by heat", Ratio: true, Peak: 1}),
	sensed(capture.Temperature, Metric{Name: "temperature", Title: "Hotspot temperature", Unit: "C"}),
	sensed(capture.MemoryTemperature, Metric{Name: "memory_temperature", Title: "Memory temperature", Unit: "C"}),
	sensed(capture.XGMIRead, Metric{Name: "xgmi_read_bandwidth", Title: "xGMI read bandwidth", Unit: "B/s"}),
	sensed(capture.XGMIWrite, Metric{Name: "xgmi_write_bandwidth", Title: "xGMI write bandwidth", Unit: "B/s"}),
	sensed(capture.MemoryUsed, Metric{Name: "memory_used", Title: "Memory in use", Unit: "B"}),
}

// AllSensed lists the metrics of a board that has every sensor.
func AllSensed() []Sensed { return slices.Clone(allSensed) }

// IsSensed reports whether a name, in any letter case, is that of a metric which comes from a sensor.
func IsSensed(name string) bool {
	return slices.ContainsFunc(allSensed, func(s Sensed) bool { return strings.EqualFold(s.Name, name) })
}

// SensedOn lists the metrics that a device's sensors allow, except those whose names the user's definitions take.
//
// Partitions have their board's figures. Only energy is divided among them, so that its sum over any GPUs counts
// no board twice.
func SensedOn(d *capture.Device, user []string) (all []Sensed) {
	for _, s := range allSensed {
		taken := slices.ContainsFunc(user, func(definition string) bool {
			name, _, _ := strings.Cut(definition, "=")
			return strings.EqualFold(strings.TrimSpace(name), s.Name)
		})
		if taken || !d.Board.Sensors.Has(s.Sensor) {
			continue
		}
		var doubts []string
		if n := d.Board.Partitions; n > 1 && s.Total {
			s.Share = d.Board.Share()
			doubts = append(doubts, fmt.Sprintf("is the board's, divided evenly among its %d partitions", n))
		} else if n > 1 {
			doubts = append(doubts, fmt.Sprintf("is of the whole board, which %d partitions share", n))
		}
		if s.Total && d.Board.NoEnergyCounter {
			doubts = append(doubts, "adds up instants of power, as the driver gives no count of energy")
		}
		if s.Sensor == capture.Power && !s.Total {
			s.Peak = d.Board.PowerCap
		}
		s.Approximate = strings.Join(doubts, "; ")
		all = append(all, s)
	}
	return all
}
