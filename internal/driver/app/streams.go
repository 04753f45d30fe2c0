package app

import (
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/driver/app/inherit"
)

// standardStreams connects the application's standard input, output and error. A stream that is an *os.File is
// passed on directly. Any other gets a pipe, and a goroutine that copies through it.
type standardStreams struct {
	files [3]*os.File
	// childEnds holds the application's ends of the pipes, which we close once it has started.
	childEnds []*os.File
	// outputs holds our ends of the pipes that the application writes to.
	outputs []*os.File
	copying sync.WaitGroup
	// writing serializes the writes, because standard output and error may be the same writer.
	writing sync.Mutex
}

func (s *standardStreams) open(given [3]any) error {
	for fd, stream := range given {
		if file, ok := stream.(*os.File); ok {
			if !inherit.Closed(int(file.Fd())) {
				s.files[fd] = file
			}
			continue
		}
		r, w, err := os.Pipe()
		if err != nil {
			return err
		}
		if fd == 0 {
			s.files[fd] = r
			go func() {
				defer crash.Guard()
				defer w.Close()
				_, _ = io.Copy(w, stream.(io.Reader)) // the application need not read all of its input
			}()
		} else {
			s.files[fd], s.outputs = w, append(s.outputs, r)
			s.copying.Go(func() {
				defer crash.Guard()
				defer r.Close()
				_, _ = io.Copy(lockedWriter{&s.writing, stream.(io.Writer)}, r)
			})
		}
		s.childEnds = append(s.childEnds, s.files[fd])
	}
	return nil
}

type lockedWriter struct {
	mu *sync.Mutex
	to io.Writer
}

func (w lockedWriter) Write(b []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.to.Write(b)
}

func (s *standardStreams) closeChildEnds() {
	for _, end := range s.childEnds {
		_ = end.Close()
	}
}

// drain copies the last output of an application that has ended. It gives up after a second, because a daemon
// that the application started may hold the pipes open.
func (s *standardStreams) drain() {
	for _, end := range s.outputs {
		_ = end.SetReadDeadline(time.Now().Add(time.Second)) // this fails if the pipe is closed already
	}
	s.copying.Wait()
}

// HandOver declares that nothing else in this program uses standard input, standard output or the other
// inherited descriptors. App.Start then closes our copies of them, so that when the application closes a pipe,
// the process at the other end sees that.
var HandOver bool

// releaseInheritedFiles replaces our copies of the inherited descriptors with /dev/null. It keeps character
// devices, because rocspm still queries the terminal through them.
func releaseInheritedFiles() {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer null.Close()
	for _, fd := range append([]int{0, 1}, inherit.Extra...) {
		var stat unix.Stat_t
		if unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT != unix.S_IFCHR {
			_ = unix.Dup3(int(null.Fd()), fd, unix.O_CLOEXEC)
		}
	}
}
