package doctor

import (
	"cmp"
	"fmt"
	"io"
	"strconv"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/collect/host"
)

// Devices is the result of 'rocspm devices'.
type Devices []deviceInfo

// deviceInfo describes one GPU. If SPM cannot run on it, Reason says why.
type deviceInfo struct {
	CUs       int    `json:"cus"`
	GPU       int    `json:"gpu"`
	PCI       string `json:"pci"`
	Product   string `json:"product"`
	Reason    string `json:"reason,omitempty"`
	Simulated bool   `json:"simulated"`
	SPM       bool   `json:"spm"`
	Target    string `json:"target"`
	UUID      string `json:"uuid"`
	Warning   string `json:"warning,omitempty"`
	XCCs      int    `json:"xccs"`
}

// DescribeDevices says of each GPU whether SPM can run on it.
func DescribeDevices(gpus []host.GPU) (devices Devices) {
	for _, g := range gpus {
		p := g.Product
		d := deviceInfo{
			GPU: g.Index, Product: p.Name, Target: p.Target, PCI: g.PCI, UUID: g.UUID,
			XCCs: p.XCCs, CUs: p.CUs, Simulated: g.Simulated,
		}
		if err := g.Usable(); err != nil {
			d.Reason = err.Error()
		} else {
			d.SPM = true
			d.Warning = g.Caveat()
		}
		devices = append(devices, d)
	}
	return devices
}

func (d deviceInfo) verdict() string {
	switch {
	case !d.SPM:
		return "no"
	case d.Warning != "":
		return "unknown"
	case d.Simulated:
		return "simulated"
	}
	return "yes"
}

// Print writes a table, and the reasons below it.
func (devices Devices) Print(w io.Writer) error {
	var rows [][]string
	var reasons string
	for _, d := range devices {
		rows = append(rows, []string{
			strconv.Itoa(d.GPU), d.Product, d.Target, cmp.Or(d.PCI, "-"), cmp.Or(d.UUID, "-"),
			strconv.Itoa(d.XCCs), strconv.Itoa(d.CUs), d.verdict(),
		})
		if why := cmp.Or(d.Reason, d.Warning); why != "" {
			reasons += "\n" + text.Line(why)
		}
	}
	err := term.Table(w, []string{"GPU", "PRODUCT", "TARGET", "PCI", "UUID", "XCCS", "CUS", "SPM"}, rows, 0, 5, 6)
	if err == nil && reasons != "" {
		_, err = fmt.Fprintln(w, reasons)
	}
	return err
}
