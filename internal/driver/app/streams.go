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

// streams are the application's standard streams. One that is not a file gets a pipe.
type streams struct {
	files   [3]*os.File
	theirs  []*os.File // the ends of pipes, to close once it has started
	outputs []*os.File // our ends of those that it writes to
	copying sync.WaitGroup
	writing sync.Mutex // stdout and stderr may be one writer
}

func (s *streams) open(given [3]any) error {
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
				_, _ = io.Copy(w, stream.(io.Reader)) // it need not read it all
			}()
		} else {
			s.files[fd], s.outputs = w, append(s.outputs, r)
			s.copying.Go(func() {
				defer crash.Guard()
				defer r.Close()
				_, _ = io.Copy(lockedWriter{&s.writing, stream.(io.Writer)}, r)
			})
		}
		s.theirs = append(s.theirs, s.files[fd])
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

func (s *streams) started() {
	for _, end := range s.theirs {
		_ = end.Close()
	}
}

// drain takes the last output, but does not wait for a daemon that holds the pipes open.
func (s *streams) drain() {
	for _, end := range s.outputs {
		_ = end.SetReadDeadline(time.Now().Add(time.Second)) // it may be closed
	}
	s.copying.Wait()
}

// HandOver says that nothing else in this program uses stdin, stdout or the inherited descriptors.
// They are then given up once the application has them, so that its closing one is seen at the other end.
var HandOver bool

func handOver() {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer null.Close()
	for _, fd := range append([]int{0, 1}, inherit.Extra...) {
		var stat unix.Stat_t
		if unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT != unix.S_IFCHR { // we still ask about a terminal
			_ = unix.Dup3(int(null.Fd()), fd, unix.O_CLOEXEC)
		}
	}
}
