// The entry points by which the HSA runtime loads a tool.
#include "runtime.h"

#include <string.h>

void *core[CORE_ENTRIES], *amd[AMD_ENTRIES];

// ApiTableVersion, with which each table begins.
struct table {
    u32 major, size, step, reserved;
};

// HsaApiTable
struct tables {
    struct table version, *core, *amd;
};

// The runtime takes any loaded library with this symbol for a tool, whatever HSA_TOOLS_LIB says. The
// section keeps AddressSanitizer from adding a longer name that hides this one from its search.
__attribute__((section(".rodata.tool"))) EXPORT const u32 HSA_AMD_TOOL_PRIORITY = 1000;

static u32 freeze(u64 executable, const char *options) {
    u32 status = CALL(core, hsa_executable_freeze, u64, const char *)(executable, options);
    if (!status) symbols_add(executable);
    return status;
}

static bool is_known(const struct tables *t) {
    return t->version.major <= 3 && t->core->major == 2 && t->core->size >= sizeof core &&
           t->amd->major == 2 && t->amd->size >= sizeof amd;
}

EXPORT bool OnLoad(struct tables *t, u64 version, u64 failed_count, const char *const *failed) {
    (void)version, (void)failed_count, (void)failed;
    if (!is_known(t)) {
        control_send(UNKNOWN_TABLE, 0);
        return true; // otherwise the runtime complains on the application's stderr
    }
    memcpy(core, t->core, sizeof core);
    memcpy(amd, t->amd, sizeof amd);
    struct channel *c = channel_get();
    if (c) ADD(&c->header->runtimes, 1);
    void **table = (void **)t->core;
    bool tracing = c && reporter_start();
    queues_hook(table, tracing);
    if (tracing) {
        flights_hook(table);
        table[hsa_executable_freeze] = freeze;
    }
    return true;
}

// The runtime is shutting down, and may be started again.
EXPORT void OnUnload(void) {
    reporter_stop();
    counting_forget();
}
