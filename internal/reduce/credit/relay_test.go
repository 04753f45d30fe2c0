package credit

import (
	"errors"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

// sendNumbered sends a record that has as many batches as its number modulo 3, each of which counts that number.
func sendNumbered(s *Sender, number int) {
	for range number % 3 {
		s.Add(&capture.Batch{Rows: 1, Time: []int64{9}, Values: []capture.Values{{U32: []uint32{uint32(number)}}}})
	}
	s.Send(int64(number))
}

// There is room for a few records, and each sender has its own in a random order, so that most go through the file.
func TestARelayGivesRecordsInOrderWhereverTheyWaited(t *testing.T) {
	const senders, each = 3, 2000
	r := NewRelay(capturetest.Header(1, 1, 0, 1))
	defer r.Close()
	r.memory, r.headStart, r.fileSize = 2000, 10_000, 300_000
	files := map[*relayFile]bool{}
	var sending sync.WaitGroup
	for n := range senders {
		sending.Go(func() {
			s := r.NewSender()
			for _, i := range rand.New(rand.NewPCG(uint64(n), 28)).Perm(each) {
				sendNumbered(s, i*senders+n)
			}
		})
	}
	go func() {
		sending.Wait()
		r.End(nil)
	}()
	var record relayed
	var packer prefix.Packer
	var sums prefix.Sums
	for number := 0; ; number++ {
		more, err := r.receive(&record)
		if err != nil || more != (number < senders*each) {
			t.Fatalf("record %d: there is more: %v (%v)", number, more, err)
		} else if !more {
			break
		}
		files[record.file] = true
		total := 0.0
		for data := record.data; len(data) > 0; total += sums.At(1)[metrics.SumCounters] {
			data = packer.Unpack(&sums, data, r.streams[0].Width())
		}
		if total != float64(number%3*number) {
			t.Fatalf("record %d has counted %v", number, total)
		}
	}
	if delete(files, nil); r.size != 0 || r.inMemory != 0 || len(files) < 2 {
		t.Errorf("%d bytes are left, %d of them in memory, and %d files were used", r.size, r.inMemory, len(files))
	}
	for f := range files {
		if f.Size() != 0 {
			t.Errorf("a file still has %d bytes", f.Size())
		}
	}
}

func TestNeitherSideOfARelayWaitsForOneThatHasGivenUp(t *testing.T) {
	h, failed := capturetest.Header(1, 1, 0, 1), errors.New("the disk is full")
	r := NewRelay(h)
	r.headStart = 0
	var sending sync.WaitGroup
	sending.Go(func() {
		s := r.NewSender()
		for number := range 10 {
			sendNumbered(s, number)
		}
	})
	r.Close()
	sending.Wait()

	r = NewRelay(h)
	defer r.Close()
	go r.End(failed)
	if more, err := r.receive(&relayed{}); more || !errors.Is(err, failed) {
		t.Errorf("there is more: %v (%v)", more, err)
	}
}
