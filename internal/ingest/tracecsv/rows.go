// Package tracecsv reads the traces that rocprofv3, "rocpd convert" and the older rocprof write as CSV.
//
// The header decides whether a file holds kernels, markers or copies, and columns are found by their headings
// (header.go). Users often open these files in a spreadsheet and save them again, so the reader accepts other
// separators, title rows and formatted numbers. It refuses numbers that the spreadsheet has rounded, since the
// times would be wrong (number.go).
package tracecsv

import (
	"bufio"
	"io"
	"math"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest/trace"
)

// column is one of the fields that a trace may have.
type column int

const (
	colName column = iota
	colBegin
	colEnd
	colLaunch
	colAgent
	colSource
	colQueue
	colProcess
	colThread
	colCorrelation
	colDomain
	colGUID
	colBytes
	colVGPRs
	colAGPRs
	colSGPRs
	colLDS
	colScratch
	colGrid      // the x dimension, which y and z follow
	colWorkgroup = colGrid + 3
	columnCount  = colWorkgroup + 3
)

// schema describes one kind of trace.
type schema struct {
	// events, flag and file are for error messages. They give what the trace holds, the flag that takes it, and
	// the end of its usual file name.
	events, flag, file string
	// names lists the headings of each column: rocprofv3's first, and then those of older tools.
	names    [columnCount][]string
	required []column
}

var (
	kernelSchema = &schema{
		events: "kernels", flag: "--kernel-trace", file: "kernel_trace.csv",
		names: [columnCount][]string{
			colName:        {"Kernel_Name"},
			colBegin:       {"Start_Timestamp", "BeginNs"},
			colEnd:         {"End_Timestamp", "EndNs"},
			colLaunch:      {"DispatchNs"},
			colAgent:       {"Agent_Id", "GPU_ID"},
			colQueue:       {"Queue_Id"},
			colProcess:     {"Process_Id", "pid"},
			colThread:      {"Thread_Id", "tid"},
			colCorrelation: {"Correlation_Id"},
			colGUID:        {"Guid"},
			colVGPRs:       {"VGPR_Count", "Arch_VGPR", "vgpr"},
			colAGPRs:       {"Accum_VGPR_Count", "Accum_VGPR"},
			colSGPRs:       {"SGPR_Count", "SGPR"},
			colLDS:         {"LDS_Block_Size", "Group_Segment_Size", "LDS_Per_Workgroup", "lds"},
			colScratch:     {"Scratch_Size", "Private_Segment_Size", "Scratch_Per_Workitem", "scr"},
			colGrid:        {"Grid_Size_X", "Grid_Size", "grd"}, {"Grid_Size_Y"}, {"Grid_Size_Z"},
			colWorkgroup: {"Workgroup_Size_X", "Workgroup_Size", "wgr"}, {"Workgroup_Size_Y"}, {"Workgroup_Size_Z"},
		},
		required: []column{colName, colBegin, colEnd},
	}
	markerSchema = &schema{
		events: "marks or ranges", flag: "--marker-trace", file: "marker_api_trace.csv",
		names: [columnCount][]string{
			colName: {"Function"}, colBegin: {"Start_Timestamp"}, colEnd: {"End_Timestamp"},
			colProcess: {"Process_Id"}, colThread: {"Thread_Id"},
			colCorrelation: {"Correlation_Id"}, colDomain: {"Domain"},
		},
		required: []column{colName, colBegin, colEnd, colThread},
	}
	// A trace of copies may be given to either flag.
	copySchema = &schema{
		names: [columnCount][]string{
			colName: {"Direction"}, colBegin: {"Start_Timestamp"}, colEnd: {"End_Timestamp"},
			colAgent: {"Destination_Agent_Id"}, colSource: {"Source_Agent_Id"}, colBytes: {"Bytes", "Size"},
		},
		required: []column{colName, colBegin, colEnd, colAgent, colSource},
	}
)

// Read passes the rows of a file to f.
func Read(in io.Reader, f *trace.File) error {
	s := &rowReader{file: f}
	s.lines = lineLimiter{bufio.NewReader(text.NewReader(bufio.NewReaderSize(in, bufferSize))), maxRowSize}
	if err := s.readHeader(bufio.NewReaderSize(&s.lines, bufferSize)); err != nil {
		return err
	}
	for s.next() {
		switch s.schema {
		case kernelSchema:
			s.addKernel()
		case markerSchema:
			s.addRegion()
		default:
			s.addCopy()
		}
		if err := f.Err(); err != nil {
			return err
		}
	}
	return s.finish()
}

func (s *rowReader) addKernel() {
	small := func(c column) uint32 { return uint32(s.number(c, math.MaxUint32)) }
	d := trace.Dispatch{
		Kernel: capture.Kernel{
			Name:      s.text(colName),
			PID:       int(s.number(colProcess, math.MaxInt32)),
			TID:       int(s.number(colThread, math.MaxInt32)),
			Queue:     uint64(s.number(colQueue, math.MaxInt64)),
			LaunchNs:  s.number(colLaunch, trace.MaxTime),
			Grid:      s.size(colGrid),
			Workgroup: s.size(colWorkgroup),
			Resources: capture.Resources{
				VGPRs: small(colVGPRs), AGPRs: small(colAGPRs), SGPRs: small(colSGPRs),
				LDSBytes: small(colLDS), ScratchBytes: small(colScratch),
			},
		},
		Agent:        s.agent(),
		GUID:         s.text(colGUID),
		QueueUnknown: !s.has(colQueue),
		Correlation:  s.number(colCorrelation, math.MaxInt64),
	}
	d.BeginNs, d.EndNs = s.times()
	s.file.AddKernel(&d)
}

// size reads a grid or workgroup size from the columns for x, y and z. A file with only one column gives their
// product, which is left as 0 (unknown) if it exceeds 32 bits.
func (s *rowReader) size(x column) (size [3]uint32) {
	if !s.has(x + 1) {
		if product := s.number(x, math.MaxInt64); product > 0 && product <= math.MaxUint32 {
			size = [3]uint32{uint32(product), 1, 1}
		}
		return size
	}
	for i := range column(3) {
		size[i] = uint32(s.number(x+i, math.MaxUint32))
	}
	return size
}

func (s *rowReader) agent() trace.Agent {
	if !s.has(colAgent) {
		return trace.Agent{Number: trace.Unnamed}
	}
	cell := s.text(colAgent)
	if agent, ok := trace.ParseAgent(cell); ok {
		return agent
	}
	n, damage := parseNumber(cell) // a spreadsheet may have reformatted a bare number
	if damage != "" || n > math.MaxInt32 || !filled(cell) {
		s.refuse(colAgent, `is not a GPU, such as "Agent 2" or "GPU 0"`)
	}
	return trace.Agent{Number: int(n)}
}

func (s *rowReader) addRegion() {
	r := trace.Region{
		Marker: capture.Marker{
			PID: int(s.number(colProcess, math.MaxInt32)),
			TID: int(s.number(colThread, math.MaxInt32)),
		},
		Domain:      strings.ToUpper(strings.TrimSpace(s.text(colDomain))),
		Call:        s.text(colName), // some files have the marker's text here
		Correlation: s.number(colCorrelation, math.MaxInt64),
	}
	r.BeginNs, r.EndNs = s.times()
	s.file.AddRegion(&r)
}

func (s *rowReader) addCopy() {
	c := capture.MemoryCopy{Name: strings.TrimSpace(s.text(colName)), Bytes: s.number(colBytes, math.MaxInt64)}
	c.BeginNs, c.EndNs = s.times()
	from, _ := trace.ParseAgent(s.text(colSource)) // one of the two may be "CPU 0"
	to, _ := trace.ParseAgent(s.text(colAgent))
	s.file.AddTransfer(c, from, to)
}
