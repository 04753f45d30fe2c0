// Command rocspm records the streaming hardware counters of AMD Instinct GPUs.
package main

import (
	"os"

	"github.com/rocspm/rocspm/cmd"
)

func main() {
	os.Exit(cmd.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
