// The ROCTx functions. Being preloaded, they take the place of those in AMD's libraries.
//
// A range's beginning is sent at once, so that it outlives a crash, and a packet is put aside for
// its end, so that a full buffer cannot leave it open.
#include "channel.h"

enum { MAX_DEPTH = 128, MAX_STARTED = PACKET_COUNT / 4 };

static THREAD_LOCAL struct {
    u32 inode, end; // a range belongs to one channel, which a fork replaces
} nested[MAX_DEPTH];
static THREAD_LOCAL int depth;

// Returns the packet for the range's end, or 0.
static u32 begin_range(struct channel *c, enum marker_kind kind, const char *name) {
    u32 end = packet_take(c);
    if (end && message_send(c, SERVICE_MARKER, kind, end, name)) return end;
    if (end) packet_return(c, end);
    return 0;
}

static void end_range(struct channel *c, u32 end) {
    struct packet *p = &c->packets[end];
    p->service = SERVICE_MARKER, p->kind = RANGE_END, p->length = 0;
    p->message.id = end, p->message.ns = boot_ns();
    packet_send(c, end);
}

EXPORT void roctxMarkA(const char *name) {
    struct channel *c = channel_get();
    if (c && !message_send(c, SERVICE_MARKER, MARK, 0, name)) count_dropped(c);
}

EXPORT int roctxRangePushA(const char *name) {
    struct channel *c = channel_get();
    u32 end = c && depth < MAX_DEPTH ? begin_range(c, THREAD_RANGE, name) : 0;
    if (c && !end) count_dropped(c);
    if (depth < MAX_DEPTH) nested[depth].inode = c ? c->inode : 0, nested[depth].end = end;
    return depth++;
}

EXPORT int roctxRangePop(void) {
    if (!depth) return -1;
    struct channel *c = --depth < MAX_DEPTH && nested[depth].end ? channel_get() : NULL;
    if (c && nested[depth].inode == (u32)c->inode) end_range(c, nested[depth].end);
    return depth;
}

// The id is an odd serial number, and the packet for the range's end. The limit keeps a program
// that never stops its ranges from using up the buffer.
EXPORT u64 roctxRangeStartA(const char *name) {
    static u32 serials;
    u32 serial = ADD(&serials, 2) | 1, end = 0;
    struct channel *c = channel_get();
    if (c && ADD(&c->started, 1) <= MAX_STARTED) end = begin_range(c, PROCESS_RANGE, name);
    if (end) STORE(&c->range_serials[end], serial);
    else if (c) ADD(&c->started, -1), count_dropped(c);
    return (u64)serial << 32 | end;
}

// An id that is made up, used twice or inherited through fork matches no serial number.
EXPORT void roctxRangeStop(u64 id) {
    u32 end = id, serial = id >> 32;
    struct channel *c = end && end < PACKET_COUNT && serial ? channel_get() : NULL;
    if (!c || !CAS(&c->range_serials[end], &serial, 0)) return;
    end_range(c, end);
    ADD(&c->started, -1);
}

// Counters belong to the whole GPU, so these cannot single out a thread.
EXPORT int roctxProfilerPause(u64 thread) { return (void)thread, control_send(PAUSE, 0), 0; }
EXPORT int roctxProfilerResume(u64 thread) { return (void)thread, control_send(RESUME, 0), 0; }
