// The application's use of signals: it rings doorbells, reuses signals whose times we have yet to
// read, and learns that its kernels have finished.
#include "runtime.h"

static void store(enum core_entry entry, struct signal *signal, int64_t value) {
    if (signal && shadow_ring(signal)) return;
    signal_will_change(signal);
    CALL_FOR(void, core, entry, void *, int64_t)(signal, value);
}

static void store_relaxed(struct signal *s, int64_t v) { store(hsa_signal_store_relaxed, s, v); }
static void store_release(struct signal *s, int64_t v) { store(hsa_signal_store_screlease, s, v); }
static void silent_relaxed(struct signal *s, int64_t v) { store(hsa_signal_silent_store_relaxed, s, v); }
static void silent_release(struct signal *s, int64_t v) { store(hsa_signal_silent_store_screlease, s, v); }

static u32 destroy(struct signal *signal) {
    signal_will_change(signal);
    return CALL(core, hsa_signal_destroy, void *)(signal);
}

// A worker is often killed as soon as it has given its result. So finished kernels are sent to the recorder
// before the application learns that they have finished.
static int64_t report_if_done(int64_t value) {
    if (value <= 0) report_finished();
    return value;
}

static int64_t load(enum core_entry entry, struct signal *signal) {
    return report_if_done(CALL_FOR(int64_t, core, entry, void *)(signal));
}

static int64_t load_relaxed(struct signal *s) { return load(hsa_signal_load_relaxed, s); }
static int64_t load_acquire(struct signal *s) { return load(hsa_signal_load_scacquire, s); }

typedef int64_t wait_for(struct signal *signal, u32 condition, int64_t value, u64 timeout, u32 how);

static int64_t wait_relaxed(struct signal *signal, u32 condition, int64_t value, u64 timeout, u32 how) {
    wait_for *next = core[hsa_signal_wait_relaxed];
    return report_if_done(next(signal, condition, value, timeout, how));
}

static int64_t wait_acquire(struct signal *signal, u32 condition, int64_t value, u64 timeout, u32 how) {
    wait_for *next = core[hsa_signal_wait_scacquire];
    return report_if_done(next(signal, condition, value, timeout, how));
}

// Counting needs only the doorbells, which are rung by a store.
void signals_hook(void **table, bool tracing) {
    table[hsa_signal_store_relaxed] = store_relaxed;
    table[hsa_signal_store_screlease] = store_release;
    table[hsa_signal_silent_store_relaxed] = silent_relaxed;
    table[hsa_signal_silent_store_screlease] = silent_release;
    if (!tracing) return;
    table[hsa_signal_destroy] = destroy;
    table[hsa_signal_load_relaxed] = load_relaxed;
    table[hsa_signal_load_scacquire] = load_acquire;
    table[hsa_signal_wait_relaxed] = wait_relaxed;
    table[hsa_signal_wait_scacquire] = wait_acquire;
}
