// Command rocspm records the streaming hardware counters of AMD Instinct GPUs.
package main

import (
	"os"
	"runtime"

	"github.com/rocspm/rocspm/cmd"
	"github.com/rocspm/rocspm/internal/driver/app"
)

// Locking during initialization keeps main on the main thread, which app.RunMain needs.
func init() { runtime.LockOSThread() }

func main() {
	app.HandOver = true
	app.RunMain(func() int { return cmd.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr) })
}
