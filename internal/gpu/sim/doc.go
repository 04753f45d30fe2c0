// Package sim is a simulated GPU and its driver. Its numbers are invented: it shows that code works, and never that
// a model of the hardware is true.
//
// A Device executes the PM4 packets that it is sent into registers, and makes samples from those registers alone,
// so a wrong packet gives wrong samples (commands.go, registers.go). A workload is a repeating list of kernels,
// each with a load (workload.go, timeline.go) that ramps up and drains (ramp.go), from which a model derives every
// counter (model.go). In one workload, the GPUs of a machine wait for each other in a collective (train.go). To keep
// up with the hardware's data rate, the sampler prepares noisy samples of each kernel and then copies or mixes them
// (sampler.go, mix.go).
//
// Samples are made when the driver is asked for them, as if they had arrived on time, and pass through a ring and a
// buffer as they do in the real driver (driver.go). Faults make the GPU or the driver misbehave in chosen ways.
// The files of its sensors follow from the same loads (board.go). State and Truth tell tests what really happened.
package sim
