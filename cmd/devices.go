package cmd

import (
	"cmp"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/collect/host"
)

func newDevices() *cobra.Command {
	var options host.Options
	var format string
	c := &cobra.Command{
		Use:   "devices",
		Short: "List the GPUs, and whether SPM can run on them",
		Long: `List every AMD GPU and partition that the driver shows this process. The index is
what --device and the gpu column mean; ROCR_VISIBLE_DEVICES does not change it.`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(c *cobra.Command, _ []string) error {
			gpus, err := options.List()
			if err != nil {
				return err
			}
			return printDevices(c.OutOrStdout(), gpus, format)
		},
	}
	choiceFlag(c, &format, "format", "what to print", "table", "json")
	simulateFlags(c, &options)
	return c
}

func printDevices(w io.Writer, gpus []host.GPU, format string) error {
	var objects []map[string]any
	var rows [][]string
	var reasons string
	for _, g := range gpus {
		p, err := g.Product, g.Usable()
		object := map[string]any{
			"gpu": g.Index, "product": p.Name, "target": p.Target, "pci": g.PCI, "uuid": g.UUID,
			"xccs": p.XCCs, "cus": p.CUs, "spm": err == nil, "simulated": g.Simulated,
		}
		verdict := "yes"
		if err != nil {
			verdict, object["reason"] = "no", err.Error()
			reasons += "\n" + text.Line(err.Error())
		} else if caveat := g.Caveat(); caveat != "" {
			verdict, object["warning"] = "unknown", caveat
			reasons += "\n" + caveat
		} else if g.Simulated {
			verdict = "simulated"
		}
		objects = append(objects, object)
		rows = append(rows, []string{
			strconv.Itoa(g.Index), p.Name, p.Target, cmp.Or(g.PCI, "-"), cmp.Or(g.UUID, "-"),
			strconv.Itoa(p.XCCs), strconv.Itoa(p.CUs), verdict,
		})
	}
	if format == "json" {
		return printJSON(w, objects)
	}
	err := term.Table(w, []string{"GPU", "PRODUCT", "TARGET", "PCI", "UUID", "XCCS", "CUS", "SPM"}, rows, 0, 5, 6)
	if err == nil && reasons != "" {
		_, err = fmt.Fprintln(w, reasons)
	}
	return err
}
