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
	NotePlan            = "plan" // any warning of the plan's, such as that a counter can wrap
	NoteJobFile         = "job_file"
	NoteGPUSkipped      = "gpu_skipped"
	NoteVirtualFunction = "virtual_function"

	// Of a GPU whose sensors cannot be read, or not all of them.
	NoteSensors = "sensors"

	// Of the application.
	NoteNoTrace           = "no_trace"
	NoteNoKernels         = "no_kernels"
	NoteCountingOff       = "counting_off"
	NoteEventsDropped     = "events_dropped"
	NoteKernelsUnfinished = "kernels_unfinished"
	NoteNoQueues          = "no_queues"

	// Of a process that the in-app library could not trace, or not all of.
	NoteTraceRefused  = "trace_refused"
	NoteTraceUser     = "trace_user"
	NoteTraceVersion  = "trace_version"
	NoteTraceRuntime  = "trace_runtime"
	NoteTraceNames    = "trace_names"
	NoteTraceDamaged  = "trace_damaged"
	NoteTraceBypassed = "trace_bypassed"
	NoteTraceQueue    = "trace_queue"
	NoteTraceRing     = "trace_ring"
	NoteTraceUnseen   = "trace_unseen"
	NoteTraceWrapped  = "trace_wrapped"
	// The process used a recorded GPU without the library.
	NoteTraceAbsent = "trace_absent"
	// The process launched kernels while nothing was sampled, and they ran after sampling began.
	NoteTraceQueuedEarly = "trace_queued_early"

	// Of an imported trace that contradicts itself or the capture.
	NoteMisnamedKernels = "misnamed_kernels"
	NoteLateEnd         = "late_end"
	NoteMisaligned      = "trace_misaligned"
	NoteOtherHost       = "other_host"
	NoteSwappedLaunch   = "swapped_launch_size"
	NoteImpossibleSize  = "impossible_launch_size"

	// Of work that the counters saw and no traced kernel explains: between kernels, and before or after them all.
	NoteUntracedWork = "untraced_work"
	NoteOutsideTrace = "outside_trace"

	// Of why a recording, or a snapshot of one, begins or ends where it does.
	NoteDeviceFailed = "device_failed"
	NoteOutputFailed = "output_failed"
	NoteMaxSize      = "max_size"
	NoteDiskLow      = "disk_low"
	NoteTrigger      = "trigger"
	NoteRingShort    = "ring_short"
	NoteCrashed      = "crashed"

	// Of samples that are not kept one by one.
	NoteSummed  = "summed"
	NoteReduced = "reduced"

	// Of samples from rocprofv3's JSON.
	NoteGPUClockOnly     = "gpu_clock_only"
	NoteProcessesSkipped = "processes_skipped"
	NoteUnknownTarget    = "unknown_target"
	NoteCounterSkipped   = "counter_skipped"
	NoteInstancesMissing = "instances_missing"
	NoteRaggedSamples    = "ragged_samples"
)
