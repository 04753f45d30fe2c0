// Package host describes the machine that rocspm runs on: its GPUs, the job that launched this process, and the
// other recorders.
//
// Options lists the GPUs, real or simulated, and selects those that the application would see. CurrentJob reads the
// rank from the variables of Slurm, MPI and torchrun, and Names expands them in the names of outputs.
//
// Recorders find each other through abstract Unix sockets, which the kernel frees when their owner dies. A socket
// named after a GPU is the claim that lets one recorder at a time program it, and elects one rank of a job to
// record for the others. An exporter or a top lends its GPUs through those sockets (hold.go). A socket named after
// a process takes the commands of rocspm ctl.
package host
