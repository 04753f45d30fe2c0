package main

import (
	"os"
	"path/filepath"

	"github.com/rocspm/rocspm/internal/base/text"
)

func init() {
	register("node", "`record` of eight GPUs that run short kernels, with the recorder and the simulator apart",
		benchNode)
}

// benchNode also leaves out the summary, to show what the recording itself costs.
func benchNode(b *bench) error {
	var rows [][]string
	output := filepath.Join(b.disk, "node.spm")
	for _, flags := range [][]string{nil, {"--no-summary"}} {
		for range b.runs {
			c := b.record(shape{flags: flags}, model+":8", b.seconds(5), output, "--sim-workload", "decode")
			u, err := b.once(c)
			if err != nil {
				return err
			}
			got, err := readTotals(output, "spm")
			if err != nil {
				return err
			}
			seconds := float64(got.LastNs-got.FirstNs) / 1e9
			rows = append(rows, []string{
				text.Command(append([]string{"record"}, flags...)), text.Count(got.Samples), text.Count(got.Lost),
				text.Count(got.Summed), text.Number(u.own().Seconds() / seconds),
				text.Number(u.Simulator.Seconds() / seconds), mebibytes(u.Memory),
			})
		}
	}
	b.table([]string{"", "samples", "lost", "summed", "recorder's cores", "simulator's", "memory"}, rows)
	return os.Remove(output)
}
