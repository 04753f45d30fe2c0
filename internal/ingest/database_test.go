package ingest

import (
	"compress/gzip"
	"database/sql"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
)

// realDatabase returns a copy of the one that rocprofv3 wrote, changed by a script in which @ ends the name
// of a table. Its process and thread are 146104, and its GPU is node 1.
func realDatabase(t *testing.T, script string) string {
	packed, err := gzip.NewReader(strings.NewReader(contents(t, public(t, "rocpd/schema3_kernels_results.db.gz"))))
	if err != nil {
		t.Fatal(err)
	}
	plain, _ := io.ReadAll(packed)
	path := save(t, string(plain))[0]
	execute(t, path, script).Close()
	return path
}

func execute(t *testing.T, path, script string) *sql.DB {
	db, err := sql.Open("sqlite", path)
	if err == nil {
		_, err = db.Exec(strings.ReplaceAll(script, "@", "_00000096_88a3_78a3_98ca_18ea8b796f0d"))
	}
	if err != nil {
		t.Fatal(err)
	}
	return db
}

func TestDatabaseWithCallsMarkersAndCopies(t *testing.T) {
	path := realDatabase(t, `
INSERT INTO rocpd_string@ (id, string) VALUES (9001, 'a call');
CREATE TEMP VIEW s AS SELECT id, string AS is_ FROM rocpd_string;
INSERT OR IGNORE INTO rocpd_string@ (string) VALUES ('MARKER_CORE_RANGE_API'), ('roctxThreadRangeA'), ('SPM');
INSERT INTO rocpd_event@ (id, category_id, stack_id, extdata) VALUES
 (11, (SELECT id FROM s WHERE is_ = 'HIP_RUNTIME_API_EXT'), 3, '{}'),
 (12, (SELECT id FROM s WHERE is_ = 'MARKER_CORE_RANGE_API'), 20, '{"message": "a \"step\""}'),
 (13, (SELECT id FROM s WHERE is_ = 'MARKER_CORE_RANGE_API'), 21, '{"message": "here"}'),
 (14, (SELECT id FROM s WHERE is_ = 'SPM'), 22, 'not JSON');
INSERT INTO rocpd_region@ (nid, pid, tid, start, end, name_id, event_id) VALUES
 (1, 146104, 146104, 9867979000001, 9867979000002, 9001, 11),
 (1, 146104, 146104, 9867978000001, 9867979900001, (SELECT id FROM s WHERE is_ = 'roctxThreadRangeA'), 12);
INSERT INTO rocpd_track@ (id, nid, pid, tid, name_id) VALUES (1, 1, 146104, 146104, 9001);
INSERT INTO rocpd_sample@ (track_id, timestamp, event_id) VALUES (1, 9867978000005, 13), (1, 55, 14);
INSERT INTO rocpd_memory_copy@ (nid, pid, tid, start, end, name_id, src_agent_id, dst_agent_id, size, event_id) VALUES
 (1, 146104, 146104, 9867970000001, 9867970000009, (SELECT id FROM s WHERE is_ = 'MEMORY_COPY_HOST_TO_DEVICE'),
  0, 1, 4096, 11);
UPDATE rocpd_kernel_dispatch@ SET end = start - 1 WHERE id = 1`)
	odd := filepath.Join(filepath.Dir(path), "a?b#%41 c.db")
	if err := os.Rename(path, odd); err != nil {
		t.Fatal(err)
	}
	before := contents(t, odd)
	got, notes, err := readAnyTime(t, Traces{Kernels: []string{odd}})
	if err != nil || len(got.Kernels) != 4 || !strings.Contains(notes, "skipped 1 event") {
		t.Fatal(got, notes, err)
	}
	if k := got.Kernels[1]; k.LaunchNs != 9867979000001 || k.LaunchEstimated || !got.Kernels[2].LaunchEstimated {
		t.Errorf("%+v was not launched by its HIP call", k)
	}
	const id = 146104
	markers := []capture.Marker{
		{Name: `a "step"`, Kind: capture.ThreadRange, PID: id, TID: id, BeginNs: 9867978000001, EndNs: 9867979900001},
		{Name: "here", PID: id, TID: id, BeginNs: 9867978000005, EndNs: 9867978000005},
	}
	copied := capture.MemoryCopy{
		Name: "MEMORY_COPY_HOST_TO_DEVICE", Bytes: 4096, BeginNs: 9867970000001, EndNs: 9867970000009,
	}
	if !slices.Equal(got.Markers, markers) || !slices.Equal(got.Copies, []capture.MemoryCopy{copied}) {
		t.Errorf("%+v %+v", got.Markers, got.Copies)
	}
	if beside, _ := os.ReadDir(filepath.Dir(odd)); len(beside) != 1 || contents(t, odd) != before {
		t.Errorf("the database was changed, or has %v beside it", beside)
	}
}

func TestRowsInAJournalAreRead(t *testing.T) {
	path := realDatabase(t, "PRAGMA journal_mode = WAL")
	if got, _, err := readAnyTime(t, Traces{Kernels: save(t, gzipped(contents(t, path)))}); len(got.Kernels) != 5 {
		t.Errorf("%d kernels from a copy, %v", len(got.Kernels), err)
	}
	defer execute(t, path, "DELETE FROM rocpd_kernel_dispatch@ WHERE id < 3").Close()
	if got, _, err := readAnyTime(t, Traces{Kernels: []string{path}}); err != nil || len(got.Kernels) != 3 {
		t.Errorf("%d kernels, %v", len(got.Kernels), err)
	}
}

func TestOtherDatabasesAreNamed(t *testing.T) {
	for part, script := range map[string]string{
		"older rocprof's":       `CREATE TABLE A ("Index", KernelName, BeginNs)`,
		"rocmProfileData":       "CREATE TABLE rocpd_op (id); CREATE VIEW kernel AS SELECT 1",
		"no view named kernels": "CREATE TABLE t (a)",
		"no column start":       "CREATE TABLE kernels (name, began)",
		"more rows than": "CREATE VIEW kernels AS WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c) " +
			`SELECT 'k' AS name, x AS start, x AS "end", 2 AS agent_abs_index FROM c`,
	} {
		path := filepath.Join(t.TempDir(), "results.db")
		execute(t, path, script).Close()
		_, _, err := readAnyTime(t, Traces{Kernels: []string{path}})
		wantError(t, part, err, part)
	}
	whole := contents(t, realDatabase(t, ""))
	_, _, err := readAnyTime(t, Traces{Kernels: save(t, whole[:len(whole)/2])})
	wantError(t, "half a database", err, "damaged")
}

func TestSamplesFromADatabase(t *testing.T) {
	const first = 16498311923423 // as in AMD's example
	path := realDatabase(t, fmt.Sprintf(`
UPDATE rocpd_info_agent@ SET name = 'gfx942' WHERE type = 'GPU';
CREATE VIEW spm_counters AS WITH n(i) AS (VALUES (1), (0), (2))
SELECT 'SQ_WAVES' AS counter_name, x.i AS xcc, e.i AS shader_engine, 0 AS instance, 1 AS agent_abs_index,
 %d + 400 * s.i AS timestamp, 100.0 * s.i + 10 * x.i + e.i AS value, 1 AS dispatch_id FROM n e, n s, n x`, first))
	for _, path := range []string{path, save(t, gzipped(contents(t, path)))[0]} {
		src, err := Open(path)
		if err != nil {
			t.Fatal(err)
		}
		defer src.Close()
		h := src.Header()
		if d := h.Devices[0]; d.Target != "gfx942" || d.Node != 1 || d.XCCs != 3 || d.CUs != 256*3/8 {
			t.Errorf("%+v", d)
		}
		values := 0
		_, err = capture.Copy(t.Context(), capture.Batches(h, func(b *capture.Batch) error {
			for se, column := range b.Values {
				for row, v := range column.U32[:b.Rows] {
					values++
					if int(v) != 100*row+10*b.XCC+se || b.Time[row] != 10*(first+400*int64(row)) {
						t.Errorf("XCC %d, SE %d has %d at %d", b.XCC, se, v, b.Time[row])
					}
				}
			}
			return nil
		}), src, nil)
		if err != nil || values != 27 {
			t.Errorf("%d values, %v", values, err)
		}
	}
}
