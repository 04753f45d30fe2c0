// Launcher is the smallest program that uses all the assembly of package app, so that the tests can
// build it for another architecture in little time.
//
//	launcher run COMMAND...  runs the command, prints each signal that it catches, and exits as the command does
//	launcher go-fault        dereferences nil, and recovers
//	launcher c-fault         executes an illegal instruction outside Go's code
//	launcher preempt         collects garbage while a goroutine spins, which takes the runtime's own SIGURG
package main

import (
	"fmt"
	"log"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
	"unsafe"

	"github.com/rocspm/rocspm/internal/driver/app"
)

func main() {
	events, _, err := app.CatchSignals()
	check(err)
	switch os.Args[1] {
	case "run":
		run(os.Args[2:], events)
	case "go-fault":
		defer func() { fmt.Println("recovered:", recover()) }()
		var missing *int
		fmt.Println(*missing)
	case "c-fault":
		code, err := syscall.Mmap(-1, 0, 4096, syscall.PROT_READ|syscall.PROT_WRITE|syscall.PROT_EXEC,
			syscall.MAP_PRIVATE|syscall.MAP_ANON)
		check(err)
		if runtime.GOARCH == "amd64" {
			copy(code, []byte{0x0f, 0x0b}) // UD2; on arm64, zeros are illegal already
		}
		entry := &code[0]
		closure := &entry
		runtime.GOMAXPROCS(2) // the thread that faults keeps its processor
		(*(*func())(unsafe.Pointer(&closure)))()
	case "preempt":
		var spinning atomic.Bool
		go func() {
			for {
				spinning.Store(true)
			}
		}()
		for !spinning.Load() {
			runtime.Gosched()
		}
		runtime.GC()
		fmt.Println("collected, with", len(events), "signals reported")
	}
}

func run(command []string, events <-chan app.Event) {
	a, err := app.Find(command, os.Stdin, os.Stdout, os.Stderr)
	check(err)
	check(a.Start(os.Environ()))
	for {
		select {
		case e := <-events:
			if !e.FromKernel() {
				fmt.Println("caught", app.SignalName(e.Signal), "from", e.Sender)
				check(os.WriteFile("caught", nil, 0o644)) // the command may be waiting for this
			}
		case <-a.Done():
			a.Close()
			os.Exit(a.Status())
		}
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
