// Recording parts of a process that no recorder started, such as a notebook. The Python package loads this library
// before the ROCm runtime starts, and calls these functions.
//
// The runtime takes tools only as it starts, so the library must watch the queues from then on. Between recordings it
// adds no packet to them, and no signal to a kernel.
#include "runtime.h"

static bool expected;

bool recorder_may_come(void) { return LOAD(&expected); }

// Says that recorders may come later. It has no effect on a runtime that has started.
EXPORT void rocspm_expect_recorders(void) { STORE(&expected, true); }

// Reports whether a runtime has loaded the library as a tool.
EXPORT bool rocspm_has_runtime(void) { return tool_loaded(); }

// Begins to report to the recorder at an address, and returns false if that cannot be reached.
EXPORT bool rocspm_attach(const char *address) {
    struct channel *c = channel_open(address);
    if (!c) return false;
    if (tool_loaded()) ADD(&c->header->runtimes, 1);
    queues_announce(c);
    return true;
}

// Ends the reports, even if the recorder was killed before it could say that it had gone.
EXPORT void rocspm_detach(void) { channel_close(); }

// The kernels that have been launched so far have all finished once the second count has reached the first.
EXPORT u64 rocspm_kernels_launched(void) { return flights_backlog().launched; }
EXPORT u64 rocspm_kernels_finished(void) { return flights_backlog().oldest; }
