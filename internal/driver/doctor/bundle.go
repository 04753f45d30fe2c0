package doctor

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/gpu/kfd"
)

const (
	findingsName = "findings.json"
	packetsName  = "packets.txt"
	samplesName  = "samples.spm"

	// maxMemberSize limits a file in a bundle. It is more than the driver's rings and buffers can hold.
	maxMemberSize = 256 << 20
)

// manifest is the content of findings.json. Machine gives only the status of each check of the machine, because
// the details can name paths and people.
type manifest struct {
	Version       string            `json:"version"`
	DriverVersion string            `json:"driver_version"`
	Simulated     bool              `json:"simulated"`
	Machine       map[string]Status `json:"machine"`
	Findings      []Finding         `json:"findings"`
	Evidence      *Evidence         `json:"evidence"`
}

// WriteBundle writes a self-test as a zip file that is safe to publish.
func WriteBundle(w io.Writer, e *Evidence, machine []Finding) error {
	m := manifest{Version: capture.Version(), Machine: map[string]Status{}, Evidence: e}
	var err error
	if m.Findings, m.Simulated, err = Judge(e); err != nil {
		return err
	}
	if !m.Simulated {
		m.DriverVersion, _ = kfd.DriverVersion()
	}
	for _, f := range machine {
		m.Machine[f.Check] = f.Status
	}
	findings, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	packets := e.Packets
	if m.Simulated {
		packets = "Sent to a simulated GPU.\n" + packets
	}
	archive := zip.NewWriter(w)
	for _, member := range []struct {
		name string
		data []byte
	}{{findingsName, findings}, {packetsName, []byte(packets)}, {samplesName, e.Capture}} {
		file, err := archive.Create(member.name)
		if err == nil {
			_, err = file.Write(member.data)
		}
		if err != nil {
			return err
		}
	}
	return archive.Close()
}

// ReadBundle returns the evidence in a bundle, to be judged again.
func ReadBundle(path string) (*Evidence, error) {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return nil, fmt.Errorf("%s is not a bundle of 'rocspm doctor --self-test': %w", path, err)
	}
	defer archive.Close()
	m := manifest{Evidence: &Evidence{}}
	evidence := m.Evidence
	findings, err := readMember(&archive.Reader, findingsName)
	if err == nil {
		err = json.Unmarshal(findings, &m)
	}
	if err == nil {
		evidence.Capture, err = readMember(&archive.Reader, samplesName)
	}
	if err != nil {
		return nil, fmt.Errorf("the bundle %s is damaged: %w; take the self-test again", path, err)
	}
	return evidence, nil
}

func readMember(archive *zip.Reader, name string) ([]byte, error) {
	file, err := archive.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// The archive's reader fails on more data than a member declares.
	if info, err := file.Stat(); err != nil || info.Size() < 0 || info.Size() > maxMemberSize {
		return nil, errors.Join(err, fmt.Errorf("%s is over the limit of 256 MiB", name))
	}
	return io.ReadAll(file)
}
