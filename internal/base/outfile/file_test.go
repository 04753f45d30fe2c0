package outfile

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// oldFile returns a file that holds "old", alone in its folder.
func oldFile(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "x.csv")
	if err := errors.Join(os.WriteFile(path, []byte("old"), 0o600), os.Chmod(path, 0o640)); err != nil {
		t.Fatal(err)
	}
	return path
}

// holds checks what a file holds, and how many names its folder has.
func holds(t *testing.T, path, want string, names int) {
	t.Helper()
	got, _ := os.ReadFile(path)
	if entries := must(os.ReadDir(filepath.Dir(path))); string(got) != want || len(entries) != names {
		t.Errorf("%q in a folder of %v, want %q and %d names", got, entries, want, names)
	}
}

func TestReplacingKeepsLinksAndPermissions(t *testing.T) {
	path, link := oldFile(t), filepath.Join(t.TempDir(), "link.csv")
	if err := os.Symlink(must(filepath.Rel(filepath.Dir(link), path)), link); err != nil {
		t.Fatal(err)
	}
	f := must(Create(link, Options{Force: true}))
	must(f.Write([]byte("newer")))
	holds(t, path, "old", 2)
	if err := f.Close(); err != nil {
		t.Fatal(err)
	}
	holds(t, path, "newer", 1)
	if must(os.Stat(path)).Mode() != 0o640 || must(os.Lstat(link)).Mode().Type() != fs.ModeSymlink {
		t.Error("the permissions or the link were lost")
	}
}

func TestAFailedWriteLeavesWhatWasThere(t *testing.T) {
	for live, naming := range map[bool]Naming{false: AtClose, true: AtCreate} {
		path := oldFile(t)
		for _, name := range []string{path, path + ".new"} {
			f := must(Create(name, Options{Force: true, MaxSize: 4, Live: live, Naming: naming}))
			if _, err := f.Write([]byte("too long")); err == nil || !strings.Contains(err.Error(), "--max-size") {
				t.Errorf("error: %v", err)
			}
			_ = f.Close()
			holds(t, path, "old", 1)
		}
	}
}

func TestARecordingHasItsNameAsItGrows(t *testing.T) {
	path := oldFile(t)
	f := must(Create(path, Options{Force: true, Live: true, Naming: AtCreate}))
	defer f.Close()
	holds(t, path, "old", 2)
	must(f.Write([]byte("a")))
	must(f.Write([]byte("b")))
	holds(t, path, "ab", 1)
	if _, err := Create(path, Options{Force: true}); !errors.Is(err, ErrBusy) {
		t.Errorf("a second writer: %v", err)
	}
}

func TestAProvisionalFileReplacesAnOldOneOnlyOnceConfirmed(t *testing.T) {
	path, options := oldFile(t), Options{Force: true, Live: true, Naming: AtCreate, Provisional: true}
	f := must(Create(path, options))
	must(f.Write([]byte("head")))
	if err := f.Close(); !errors.Is(err, ErrNotReplaced) {
		t.Errorf("error: %v", err)
	}
	holds(t, path, "old", 1)

	f = must(Create(path, options))
	defer f.Close()
	must(f.Write([]byte("head")))
	holds(t, path, "old", 2)
	f.Confirm()
	must(f.Write([]byte(" and rows")))
	holds(t, path, "head and rows", 1)
}

func TestATableThatWasCutBackReplacesNoOldOne(t *testing.T) {
	path := oldFile(t)
	f := must(Create(path, Options{Force: true, Live: true, Provisional: true}))
	f.Confirm()
	must(f.Write([]byte("head and rows")))
	if err := errors.Join(f.Truncate(4), f.Close()); !errors.Is(err, ErrNotReplaced) {
		t.Errorf("error: %v", err)
	}
	holds(t, path, "old", 1)
}

func TestTheNextRunRemovesTheDraftOfAKilledOne(t *testing.T) {
	path := filepath.Join(t.TempDir(), strings.Repeat("é", 125)+".csv")
	killed := must(Create(path, Options{}))
	must(killed.Write([]byte("a part")))
	if _, err := Create(path, Options{}); !errors.Is(err, ErrBusy) {
		t.Errorf("a second writer: %v", err)
	}
	_ = killed.file.Close()
	f := must(Create(path, Options{}))
	must(f.Write([]byte("all")))
	if err := f.Close(); err != nil {
		t.Fatal(err)
	}
	holds(t, path, "all", 1)
}

func TestAFileThatAppearsMeanwhileIsNotReplaced(t *testing.T) {
	path := filepath.Join(t.TempDir(), "x.csv")
	f := must(Create(path, Options{}))
	if err := os.WriteFile(path, []byte("theirs"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := f.Close(); !errors.Is(err, fs.ErrExist) {
		t.Errorf("error: %v", err)
	}
	holds(t, path, "theirs", 1)
}

func TestAFileInAFolderThatCannotBeWritten(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Log("root may write the folder, so this is an ordinary replacement")
	}
	path := oldFile(t)
	if err := os.Chmod(filepath.Dir(path), 0o500); err != nil {
		t.Fatal(err)
	}
	defer os.Chmod(filepath.Dir(path), 0o700) //nolint:errcheck // or else the clean-up tells
	f := must(Create(path, Options{Force: true}))
	must(f.Write([]byte("n")))
	if err := f.Close(); err != nil {
		t.Fatal(err)
	}
	holds(t, path, "n", 1)
}

func TestStandardOutputThatIsAnInput(t *testing.T) {
	path := oldFile(t)
	appending := must(os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0))
	defer appending.Close()
	_, err := Create(Stdout, Options{Stdout: appending, Inputs: []string{path}})
	if err == nil || !strings.Contains(err.Error(), "also an input") {
		t.Errorf("error: %v", err)
	}
}

// The pages of such a file are freed, and its blocks taken ahead, while it is written in ragged pieces.
func TestAFastLiveFileIsWhole(t *testing.T) {
	path := filepath.Join(t.TempDir(), "x.spm")
	f, want := must(Create(path, Options{Live: true, Naming: AtCreate})), []byte{}
	for i := 0; len(want) < 4*stride; i++ {
		piece := bytes.Repeat([]byte{byte(i), 1, 2}, 300_001)
		want = append(want, piece...)
		must(f.Write(piece))
	}
	if err := f.Close(); err != nil || !bytes.Equal(must(os.ReadFile(path)), want) {
		t.Error("the file is not what was written:", err)
	}
}
