package doctor

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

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

// anonymize takes from a header all that names the host, the GPU or a path.
func anonymize(h *capture.Header) {
	h.CommandLine, h.Application, h.Host, h.PodName, h.BootID = nil, nil, "", "", ""
	for i := range h.Devices {
		h.Devices[i].UUID, h.Devices[i].PCI = "", ""
	}
}

var pathOrValue = regexp.MustCompile(`="[^"]*"|[^\s("']*/[^\s)"',;]*`)

// withoutPaths takes the paths, except those of devices, and the values of variables out of a message.
func withoutPaths(message string) string {
	return pathOrValue.ReplaceAllStringFunc(message, func(found string) string {
		switch {
		case strings.HasPrefix(found, "/dev/kfd"), strings.HasPrefix(found, "/dev/dri/"):
			return found
		case found[0] == '=':
			return "=..."
		}
		return "PATH"
	})
}

// member is a file in a bundle.
type member struct {
	name string
	data *[]byte
}

// captures returns the members that hold samples.
func (e *Evidence) captures() []member {
	members := []member{{samplesName, &e.Capture}}
	if e.Verification != nil {
		for i := range e.Verification.Passes {
			if p := &e.Verification.Passes[i]; p.Recorded {
				members = append(members, member{p.Name + ".spm", &p.Capture})
			}
		}
	}
	return members
}

// WriteBundle writes some evidence, and what Judge has made of it, as a zip file that is safe to publish.
func WriteBundle(w io.Writer, e *Evidence, judged *Diagnosis, machine []Finding) error {
	m := manifest{
		Version: capture.Version(), Simulated: judged.Simulated, Machine: map[string]Status{},
		Findings: judged.Findings, Evidence: e,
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
	packets := []byte(e.Packets)
	if m.Simulated {
		packets = []byte("Sent to a simulated GPU.\n" + e.Packets)
	}
	archive := zip.NewWriter(w)
	for _, member := range append([]member{{findingsName, &findings}, {packetsName, &packets}}, e.captures()...) {
		file, err := archive.Create(member.name)
		if err == nil {
			_, err = file.Write(*member.data)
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
		return nil, fmt.Errorf("%s is not a bundle of 'rocspm doctor': %w", path, err)
	}
	defer archive.Close()
	m := manifest{Evidence: &Evidence{}}
	evidence := m.Evidence
	findings, err := readMember(&archive.Reader, findingsName)
	if err == nil {
		err = json.Unmarshal(findings, &m)
	}
	if v := evidence.Verification; err == nil && v != nil && len(v.Passes) > len(passes) {
		err = fmt.Errorf("it has %d passes, and a verification has %d at most", len(v.Passes), len(passes))
	}
	for _, member := range evidence.captures() {
		if err == nil {
			*member.data, err = readMember(&archive.Reader, member.name)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the bundle %s is damaged: %w; make it again", path, err)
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
