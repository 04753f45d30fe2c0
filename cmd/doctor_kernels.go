package cmd

import (
	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/internal/driver/doctor"
)

func init() { commands = append(commands, newDoctorKernels) }

// newDoctorKernels is the application that 'rocspm doctor --verify' records.
func newDoctorKernels() *cobra.Command {
	var gpu int
	c := &cobra.Command{
		Use:    doctor.KernelsCommand + " PROGRAM",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			return doctor.RunKernels(c.OutOrStdout(), gpu, args[0])
		},
	}
	c.Flags().IntVar(&gpu, "gpu", 0, "the `index` of the GPU")
	return c
}
