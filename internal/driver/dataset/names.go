package dataset

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
)

// partPattern matches what fileName returns.
var partPattern = regexp.MustCompile(`^\d{8}T\d{6}Z-[0-9a-f]{16}\.parquet$`)

// fileName returns the name of a recording's parts, which is the same whatever its capture is called.
// The time of its first sample tells apart the snapshots of one flight recording.
func fileName(h *capture.Header, first capture.ClockPair) string {
	began := time.Unix(0, h.StartNs+h.WallOffsetNs).UTC()
	hash := sha256.Sum256(fmt.Appendln(nil, h.Host, h.BootID, h.Rank, h.StartNs, h.Devices, first))
	return fmt.Sprintf("%s-%.8x.parquet", began.Format("20060102T150405Z"), hash)
}

// partName returns the path of one GPU's part, below the dataset's folder.
func (m *member) partName(gpu int) string {
	return filepath.Join(m.hostFolder(), fmt.Sprintf("gpu=%d", gpu), m.file)
}

func (m *member) hostFolder() string { return "host=" + escape(m.header.Host) }

// escape makes a host's name the value of a partition, in the percent encoding that readers undo.
// It alters the names that they would take for a null, or that would be too long for a folder.
func escape(host string) string {
	const longest = 240
	host = strings.ToValidUTF8(host, "\uFFFD")
	switch {
	case host == "":
		return "unknown"
	case strings.EqualFold(host, "null"), host == "__HIVE_DEFAULT_PARTITION__":
		return host + "_"
	}
	var b strings.Builder
	for _, r := range host {
		if b.Len() > longest-24 {
			return fmt.Sprintf("%s-%.4x", &b, sha256.Sum256([]byte(host)))
		}
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune("._-", r) {
			b.WriteRune(r)
			continue
		}
		for _, c := range []byte(string(r)) {
			fmt.Fprintf(&b, "%%%02X", c)
		}
	}
	return b.String()
}
