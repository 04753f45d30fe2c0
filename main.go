// Command rocspm records the streaming hardware counters of AMD Instinct GPUs.
package main

import (
	"os"

	"github.com/rocspm/rocspm/cmd"
	"github.com/rocspm/rocspm/internal/driver/app"
)

func main() {
	app.HandOver = true
	os.Exit(cmd.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
