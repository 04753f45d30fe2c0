package sense

import (
	"syscall"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/gpu/board"
	"github.com/rocspm/rocspm/internal/gpu/sim"
)

// simulatedBoard asks for the device at each read, since a service opens another after a failure.
func simulatedBoard(device func() *sim.Device) *board.Board {
	return board.New(func(name string, buf []byte) (int, error) {
		if d := device(); d != nil {
			return d.ReadFile(name, buf)
		}
		return 0, syscall.ENODEV
	}, "hwmon0")
}

func simulatedUsers(d *sim.Device) []capture.Process {
	if d == nil {
		return nil
	}
	users := []capture.Process{{PID: d.PID(), Name: "simulated"}}
	if d.HasNeighbour() {
		users = append(users, capture.Process{PID: 4242, Name: "neighbour", User: "guest", SlurmJob: "77", Other: true})
	}
	return users
}
