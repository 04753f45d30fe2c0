// The ROCTx functions. Being preloaded, they take the place of those in AMD's libraries.
#include "channel.h"

enum { MAX_DEPTH = 128, MAX_OPEN_RANGES = PACKET_COUNT / 4 };

static THREAD_LOCAL u64 nested[MAX_DEPTH];
static THREAD_LOCAL int depth;

// A range's beginning is sent at once, so that it outlives a crash, and a packet is put aside for
// its end, so that a full buffer cannot leave it open. Its id is a serial number and that packet.
static u64 begin_range(enum marker_kind kind, const char *name) {
    static u32 serials;
    u32 serial = ADD(&serials, 2) | 1;
    struct channel *c = channel_get();
    if (!c) return (u64)serial << 32;
    u32 end = ADD(&c->open_ranges, 1) <= MAX_OPEN_RANGES ? packet_take(c) : 0;
    if (end && message_send(c, SERVICE_MARKER, kind, end, name)) {
        STORE(&c->range_serials[end], serial);
        return (u64)serial << 32 | end;
    }
    if (end) packet_return(c, end);
    ADD(&c->open_ranges, -1);
    count_dropped(c);
    return (u64)serial << 32;
}

// An id that is made up, used twice or inherited through fork matches no serial number.
static void end_range(u64 id) {
    u32 end = id, serial = id >> 32;
    struct channel *c = end && end < PACKET_COUNT && serial ? channel_get() : NULL;
    if (!c || !CAS(&c->range_serials[end], &serial, 0)) return;
    struct packet *p = &c->packets[end];
    p->service = SERVICE_MARKER, p->kind = RANGE_END, p->length = 0;
    p->message.id = end, p->message.ns = boot_ns();
    packet_send(c, end);
    ADD(&c->open_ranges, -1);
}

EXPORT void roctxMarkA(const char *name) {
    struct channel *c = channel_get();
    if (c && !message_send(c, SERVICE_MARKER, MARK, 0, name)) count_dropped(c);
}

EXPORT int roctxRangePushA(const char *name) {
    struct channel *c;
    if (depth < MAX_DEPTH) nested[depth] = begin_range(THREAD_RANGE, name);
    else if ((c = channel_get())) count_dropped(c);
    return depth++;
}

EXPORT int roctxRangePop(void) {
    if (!depth) return -1;
    if (--depth < MAX_DEPTH) end_range(nested[depth]);
    return depth;
}

EXPORT u64 roctxRangeStartA(const char *name) { return begin_range(PROCESS_RANGE, name); }
EXPORT void roctxRangeStop(u64 id) { end_range(id); }

// Counters belong to the whole GPU, so these cannot single out a thread.
EXPORT int roctxProfilerPause(u64 thread) { return (void)thread, control_send(PAUSE, 0), 0; }
EXPORT int roctxProfilerResume(u64 thread) { return (void)thread, control_send(RESUME, 0), 0; }
