// The entry points by which the HSA runtime loads a tool.
#include "runtime.h"

#include <string.h>

void *core[CORE_ENTRIES], *amd[AMD_ENTRIES];

static bool loaded;

bool tool_loaded(void) { return LOAD(&loaded); }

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

// By the time of OnUnload, ROCm 7 answers no call, and it then complains of signals that are left.
static u32 shut_down(void) {
    report_finished();
    flights_forget();
    return CALL(core, hsa_shut_down, void)();
}

static bool is_known(const struct tables *t) {
    return t->version.major <= 3 && t->core->major == 2 && t->core->size >= sizeof core &&
           t->amd->major == 2 && t->amd->size >= AMD_ENTRIES_NEEDED * sizeof *amd;
}

EXPORT bool OnLoad(struct tables *t, u64 version, u64 failed_count, const char *const *failed) {
    (void)version, (void)failed_count, (void)failed;
    if (!is_known(t)) {
        control_send(UNKNOWN_TABLE, 0);
        return true; // otherwise the runtime complains on the application's stderr
    }
    memcpy(core, t->core, sizeof core);
    memcpy(amd, t->amd, t->amd->size < sizeof amd ? t->amd->size : sizeof amd);
    struct channel *c = channel_get();
    if (c) ADD(&c->header->runtimes, 1);
    if (c) channel_await_settings(c);
    void **table = (void **)t->core;
    bool wanted = recorder_may_come() || (c && !LOAD(&c->header->no_kernels));
    bool tracing = (c || wanted) && reporter_start(wanted) && wanted;
    queues_hook(table, (void **)t->amd, tracing);
    shadow_hook(table);
    signals_hook(table, tracing);
    if (tracing) {
        symbols_hook(table);
        table[hsa_shut_down] = shut_down;
    }
    STORE(&loaded, true);
    return true;
}

// The runtime is shutting down, and may be started again.
EXPORT void OnUnload(void) {
    reporter_stop();
    queues_forget();
    counting_forget();
}
