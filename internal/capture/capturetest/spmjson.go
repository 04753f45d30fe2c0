package capturetest

import (
	"bufio"
	"fmt"
	"io"
)

// The shape of made-up results in rocprofv3's JSON: one gfx942, with TCC_HIT and TCC_MISS on every channel.
const (
	JSONXCCs     = 8
	JSONChannels = 16
	JSONPeriod   = 390 // ticks between samples
	// JSONFirstTick is too large for a float to hold exactly.
	JSONFirstTick = 1<<53 + 1
)

// JSONTicks returns the timestamp of a sample. JSONXCCs are out of phase.
func JSONTicks(xcc, sample int) uint64 { return JSONFirstTick + uint64(sample*JSONPeriod+xcc) }

// JSONValue returns what a column (the channels of TCC_HIT, then those of TCC_MISS) counted in a sample.
func JSONValue(xcc, sample, column int) uint16 {
	return uint16((xcc*131 + sample*17 + column*7) % 5000)
}

// WriteJSON writes one dispatch with that many samples of each XCC, in the order that is hardest on a
// reader: one XCC after another, and everything that describes the records after them.
func WriteJSON(out io.Writer, samples int) error {
	w := bufio.NewWriter(out)
	fmt.Fprint(w, `{"rocprofiler-sdk-tool":[{"callback_records":{"spm_counter_collection":[{"records":[`)
	comma := ""
	for xcc := range JSONXCCs {
		for sample := range samples {
			for column := range 2 * JSONChannels {
				counter := 70 + column/JSONChannels
				fmt.Fprintf(w, "%s\n"+`{"counter_id":{"handle":%d},"instance_id":%d,"timestamp":%d,"value":%d.0}`,
					comma, counter, counter<<48|column%JSONChannels<<36|xcc, JSONTicks(xcc, sample),
					JSONValue(xcc, sample, column))
				comma = ","
			}
		}
	}
	fmt.Fprint(w, `],"dispatch_data":{"dispatch_info":{"agent_id":{"handle":9},"dispatch_id":1}}}]},
"counters":[{"agent_id":{"handle":9},"id":{"handle":70},"name":"TCC_HIT"},
{"agent_id":{"handle":9},"id":{"handle":71},"name":"TCC_MISS"}],
"agents":[{"id":{"handle":8},"name":"AMD EPYC"},
{"id":{"handle":9},"name":"gfx942","device_id":29857,"num_xcc":8,"cu_count":304}]}]}
`)
	return w.Flush()
}
