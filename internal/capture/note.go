package capture

// Note is something that the reader of a recording should be told.
type Note struct {
	GPU  int    `json:"gpu"`  // -1 if it concerns none in particular
	Code string `json:"code"` // stable, for programs: one of those below
	Text string `json:"text"` // cause and cure, for people
	// Warning is set when the data may be wrong or incomplete.
	Warning bool `json:"warning"`
}

// The codes of notes. Captures hold them, so none may change.
const (
	// Of the plan for a recording.
	NotePlan       = "plan" // any warning of the plan's, such as that a counter can wrap
	NoteJobFile    = "job_file"
	NoteGPUSkipped = "gpu_skipped"

	// Of the application.
	NoteNoTrace       = "no_trace"
	NoteCountingOff   = "counting_off"
	NoteEventsDropped = "events_dropped"

	// Of why a recording, or a snapshot of one, begins or ends where it does.
	NoteDeviceFailed = "device_failed"
	NoteOutputFailed = "output_failed"
	NoteMaxSize      = "max_size"
	NoteTrigger      = "trigger"
	NoteRingShort    = "ring_short"

	// Of samples from rocprofv3's JSON.
	NoteGPUClockOnly     = "gpu_clock_only"
	NoteProcessesSkipped = "processes_skipped"
	NoteUnknownTarget    = "unknown_target"
	NoteCounterSkipped   = "counter_skipped"
	NoteInstancesMissing = "instances_missing"
	NoteRaggedSamples    = "ragged_samples"
)
