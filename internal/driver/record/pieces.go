package record

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/driver/replay"
)

// pieceNames is the path of an output under --rotate. The pieces of day.spm are day.000001.spm and so on.
type pieceNames string

func (n pieceNames) with(middle string) string {
	extension := filepath.Ext(string(n))
	return strings.TrimSuffix(string(n), extension) + "." + middle + extension
}

func (n pieceNames) path(number int) string { return n.with(fmt.Sprintf("%06d", number)) }

// pattern is how a shell names all the pieces.
func (n pieceNames) pattern() string { return n.with("*") }

// numbers lists, in order, those whose names are taken, by whatever file.
func (n pieceNames) numbers() ([]int, error) {
	entries, err := os.ReadDir(filepath.Dir(string(n)))
	var numbers []int
	for _, entry := range entries {
		stem := strings.TrimSuffix(entry.Name(), filepath.Ext(entry.Name()))
		number, bad := strconv.ParseInt(strings.TrimPrefix(filepath.Ext(stem), "."), 10, 31)
		if bad == nil && number > 0 && entry.Name() == filepath.Base(n.path(int(number))) {
			numbers = append(numbers, int(number))
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

// ownHeader returns the header of a piece that --keep may remove, or nil for any other file. Such a piece is this
// user's, says that it was written under that name on this host, and is not being written.
func (n pieceNames) ownHeader(number int, host string) *capture.Header {
	path := n.path(number)
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG || int(stat.Uid) != os.Geteuid() {
		return nil
	}
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	if errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK) {
		return nil
	}
	src, err := capture.NewReader(file, path)
	if err != nil {
		return nil
	}
	defer src.Close()
	if _, name := replay.ReadPieceNote(src); name != filepath.Base(path) || src.Header().Host != host {
		return nil
	}
	return src.Header()
}

// shelf is the pieces that have been closed, by this run or an earlier one.
type shelf struct {
	names pieceNames
	host  string
	// own has the numbers of those that may be removed, the oldest first.
	own []int
	// last is the highest number that has been used.
	last int
}

// readShelf also returns the header of the latest piece, or nil.
func readShelf(names pieceNames, host string) (s *shelf, latest *capture.Header, err error) {
	s = &shelf{names: names, host: host}
	numbers, err := names.numbers()
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // which creating the first piece will explain
		return nil, nil, fmt.Errorf("cannot look for earlier pieces: %w", err)
	}
	for _, s.last = range numbers {
		if h := names.ownHeader(s.last, host); h != nil {
			s.own, latest = append(s.own, s.last), h
		}
	}
	return s, latest, nil
}

// forgetMissing passes over the pieces that someone has moved away, so that they do not count as kept.
func (s *shelf) forgetMissing() {
	if present, err := s.names.numbers(); err == nil {
		s.own = slices.DeleteFunc(s.own, func(number int) bool {
			_, found := slices.BinarySearch(present, number)
			return !found
		})
	}
}

// removeOldest removes pieces until so many are left. One that is no longer our own is left alone, and forgotten.
// One that cannot be removed is tried again the next time.
func (s *shelf) removeOldest(left int) (failure error) {
	var stuck []int
	for ; len(s.own) > max(left, 0); s.own = s.own[1:] {
		if s.names.ownHeader(s.own[0], s.host) == nil {
			continue
		}
		if err := os.Remove(s.names.path(s.own[0])); err != nil && !errors.Is(err, fs.ErrNotExist) {
			stuck, failure = append(stuck, s.own[0]), cmp.Or(failure, err)
		}
	}
	s.own = append(stuck, s.own...)
	return failure
}
