// The ROCTx functions. Being preloaded, they take the place of those in AMD's libraries.
//
// A range's beginning is sent at once, so that it outlives a crash, and a packet is put aside for
// its end, so that a full buffer cannot leave it open.
#include "channel.h"

enum { MAX_DEPTH = 128, MAX_STARTED = PACKET_COUNT / 4 };

static THREAD_LOCAL struct nested {
    u32 inode, end; // The inode tells the channel of the range, which a fork replaces.
} nested[MAX_DEPTH];
static THREAD_LOCAL int depth;

static u64 original_ids[PACKET_COUNT]; // AMD's ids of started ranges, by the packet for their end.

// Returns the packet for the range's end, or 0.
static u32 begin_range(struct channel *c, enum marker_kind kind, const char *name) {
    u32 end = packet_take(c);
    if (end && message_send(c, SERVICE_MARKER, kind, end, name)) return end;
    if (end) packet_return(c, end);
    return 0;
}

static void end_range(struct channel *c, u32 end) {
    struct packet *p = &c->packets[end];
    p->service = SERVICE_MARKER;
    p->kind = RANGE_END;
    p->length = 0;
    p->message.id = end;
    p->message.ns = boot_ns();
    packet_send(c, end);
}

EXPORT void roctxMarkA(const char *name) {
    void (*original)(const char *) = roctx_original(ROCTX_MARK);
    if (original) original(name);
    struct channel *c = channel_get();
    if (c && !message_send(c, SERVICE_MARKER, MARK, 0, name)) count_dropped(c);
}

EXPORT int roctxRangePushA(const char *name) {
    int (*original)(const char *) = roctx_original(ROCTX_PUSH);
    if (original) original(name);
    struct channel *c = channel_get();
    u32 end = c && depth < MAX_DEPTH ? begin_range(c, THREAD_RANGE, name) : 0;
    if (c && !end) count_dropped(c);
    if (depth < MAX_DEPTH) nested[depth] = (struct nested){c ? c->inode : 0, end};
    return depth++;
}

EXPORT int roctxRangePop(void) {
    int (*original)(void) = roctx_original(ROCTX_POP);
    if (original) original();
    if (!depth) return -1;
    depth--;
    struct channel *c = depth < MAX_DEPTH && nested[depth].end ? channel_get() : NULL;
    if (c && nested[depth].inode == (u32)c->inode) end_range(c, nested[depth].end);
    return depth;
}

// The id is an odd serial number above the packet for the range's end. A range that we do not keep
// has AMD's id, which is small. The limit keeps a program that never stops its ranges from using up
// the buffer.
EXPORT u64 roctxRangeStartA(const char *name) {
    static u32 serials;
    u64 (*original)(const char *) = roctx_original(ROCTX_START);
    u64 original_id = original ? original(name) : 0;
    u32 serial = ADD(&serials, 2) | 1;
    struct channel *c = channel_get();
    u32 end = c && ADD(&c->started, 1) <= MAX_STARTED ? begin_range(c, PROCESS_RANGE, name) : 0;
    if (end) {
        STORE(&original_ids[end], original_id);
        STORE(&c->range_serials[end], serial);
    } else if (c) {
        ADD(&c->started, -1);
        count_dropped(c);
    }
    return end || !original ? (u64)serial << 32 | end : original_id;
}

// An id that is made up, used twice or inherited through fork matches no serial number.
EXPORT void roctxRangeStop(u64 id) {
    u32 end = id, serial = id >> 32;
    bool ours = serial && end && end < PACKET_COUNT;
    void (*original)(u64) = roctx_original(ROCTX_STOP);
    if (original) original(ours ? LOAD(&original_ids[end]) : id);
    struct channel *c = ours ? channel_get() : NULL;
    if (!c || !CAS(&c->range_serials[end], &serial, 0)) return;
    end_range(c, end);
    ADD(&c->started, -1);
}

// Counters belong to the whole GPU, so these two cannot single out a thread.
EXPORT int roctxProfilerPause(u64 thread) {
    int (*original)(u64) = roctx_original(ROCTX_PAUSE);
    sampling_pause();
    return original ? original(thread) : 0;
}

EXPORT int roctxProfilerResume(u64 thread) {
    int (*original)(u64) = roctx_original(ROCTX_RESUME);
    sampling_resume();
    return original ? original(thread) : 0;
}

void *const roctx_ours[ROCTX_FUNCTIONS] = {
    [ROCTX_MARK] = roctxMarkA,
    [ROCTX_PUSH] = roctxRangePushA,
    [ROCTX_POP] = roctxRangePop,
    [ROCTX_START] = roctxRangeStartA,
    [ROCTX_STOP] = roctxRangeStop,
    [ROCTX_PAUSE] = roctxProfilerPause,
    [ROCTX_RESUME] = roctxProfilerResume,
};
