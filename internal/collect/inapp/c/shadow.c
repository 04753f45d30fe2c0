// Seeing each packet before the GPU does, by a shadow of the queue's write index.
//
// The application reserves slots by the shadow, and writes its packets into the real ring. When it
// rings, we give the new dispatches a signal, where they lie, and move the real index past them.
// No packet is copied, added or held back, and nothing here waits for the GPU.
#include "runtime.h"

#include <stdlib.h>

// Each ring of the doorbell earns a queue one credit, and packets that came without a ring cost UNRUNG_COST.
enum { MOST_CREDIT = 400, UNRUNG_COST = 100 };
enum { FORMAT_EXTENDED_DISPATCH = 3 };
enum { LEAST_LEAD_NS = 1000000 };
static const double WAIT_FADES_NS = 2e9;

static u64 load_real(const struct hsa_queue *hsa) {
    return CALL_FOR(u64, core, hsa_queue_load_write_index_scacquire, const void *)(hsa);
}

static void store_real(struct hsa_queue *hsa, u64 index) {
    CALL_FOR(void, core, hsa_queue_store_write_index_screlease, void *, u64)(hsa, index);
}

u64 read_index(const struct hsa_queue *hsa) {
    return CALL_FOR(u64, core, hsa_queue_load_read_index_scacquire, const void *)(hsa);
}

bool shadow_begin(struct queue *q) {
    u64 size = q->hsa->slots < 512 ? 1024 : 2 * q->hsa->slots; // threads reserve slots before there is room
    struct launch *launches = calloc(size, sizeof *launches);
    if (!launches) return false;
    pthread_mutex_lock(&q->lock);
    q->launches = launches;
    q->launch_mask = size - 1;
    q->reserved = load_real(q->hsa);
    STORE(&q->published, q->reserved);
    q->credit = MOST_CREDIT;
    q->untimed_end = q->wait_ns = 0;
    pthread_mutex_unlock(&q->lock);
    return true;
}

void shadow_end(struct queue *q) {
    pthread_mutex_lock(&q->lock);
    free(q->launches);
    q->launches = NULL;
    pthread_mutex_unlock(&q->lock);
}

// Hands the write index back to the application, for good.
static void stop_shadowing(struct queue *q) {
    if (q->reserved > load_real(q->hsa)) store_real(q->hsa, q->reserved);
    free(q->launches);
    q->launches = NULL;
    report_problem(BYPASSED);
}

// Locks a queue, if it is still shadowed. It is not once somebody else has moved the real index.
static bool lock_shadow(struct queue *q) {
    if (!q) return false;
    pthread_mutex_lock(&q->lock);
    if (q->launches && load_real(q->hsa) != q->published) stop_shadowing(q);
    if (q->launches) return true;
    pthread_mutex_unlock(&q->lock);
    return false;
}

static void unlock_shadow(struct queue *q) { pthread_mutex_unlock(&q->lock); }

// Another thread may be the one to publish a packet, so its launch is noted when its slot is reserved.
static void reserve_until(struct queue *q, u64 end) {
    struct launch launch = {.index = q->reserved, .ns = boot_ns(), .tid = thread_id()};
    for (; launch.index < end && launch.index - q->reserved <= q->launch_mask; launch.index++)
        q->launches[launch.index & q->launch_mask] = launch;
    q->reserved = end;
}

// The next four functions replace the runtime's calls on the write index. Each serves all the memory orders
// of its call, with the strongest.
u64 write_index(struct hsa_queue *hsa) {
    struct queue *q = queue_find(hsa);
    if (!lock_shadow(q)) return load_real(hsa);
    u64 index = q->reserved;
    unlock_shadow(q);
    return index;
}

static void store_index(struct hsa_queue *hsa, u64 index) {
    struct queue *q = queue_find(hsa);
    if (!lock_shadow(q)) {
        store_real(hsa, index);
        return;
    }
    reserve_until(q, index);
    unlock_shadow(q);
}

static u64 add_index(struct hsa_queue *hsa, u64 count) {
    struct queue *q = queue_find(hsa);
    if (q && count) counting_insert(q);
    if (!lock_shadow(q)) return CALL_FOR(u64, core, hsa_queue_add_write_index_scacq_screl, void *, u64)(hsa, count);
    u64 first = q->reserved;
    reserve_until(q, first + count);
    unlock_shadow(q);
    return first;
}

u64 write_index_swap(struct hsa_queue *hsa, u64 expected, u64 index) {
    u64 (*next)(void *, u64, u64) = core[hsa_queue_cas_write_index_scacq_screl];
    struct queue *q = queue_find(hsa);
    if (!lock_shadow(q)) return next(hsa, expected, index);
    u64 old = q->reserved;
    if (old == expected) reserve_until(q, index);
    unlock_shadow(q);
    return old;
}

static struct timed describe(const struct queue *q, const struct aql *packet, u64 index) {
    struct launch launch = q->launches[index & q->launch_mask];
    if (launch.index != index || !launch.ns) launch = (struct launch){index, boot_ns(), thread_id()};
    struct timed t = {
        .dispatch = {.tid = launch.tid, .gpu_id = q->gpu_id, .queue = q->hsa->id, .launch_ns = launch.ns},
        .kernel = kernel_find(packet->kernel_object),
        .agent = q->agent,
    };
    t.kernel.resources.lds_bytes = packet->lds_bytes;
    t.kernel.resources.scratch_bytes = packet->scratch_bytes;
    for (int i = 0; i < 3; i++) {
        t.dispatch.grid[i] = packet->grid[i];
        t.dispatch.workgroup |= ((packet->workgroup[i] - 1) & 0x3FF) << 10 * i;
    }
    return t;
}

// Updates the estimate of how long a packet waits in the ring: the longest wait seen, fading over seconds.
static void watch_wait(struct queue *q, u64 read, u64 now) {
    const struct launch *oldest = &q->launches[read & q->launch_mask];
    u64 waited = read < q->published && oldest->index == read && oldest->ns ? now - oldest->ns : 0;
    u64 faded = q->wait_ns / (1 + (now - q->watched_ns) / WAIT_FADES_NS);
    q->wait_ns = waited > faded ? waited : faded;
    q->watched_ns = now;
}

// A completion signal costs the GPU time, so a kernel gets one only if it may run while the GPU is sampled.
// When the recorder knows that moment in advance, timing begins early enough for the kernels that will
// still be queued then. If some were missed all the same, the recorder is told.
static bool is_timed(const struct channel *c, struct queue *q, u64 read) {
    if (LOAD(&c->header->no_kernels)) return false;
    u64 from = LOAD(&c->header->timed_from_ns);
    if (!from && read < q->untimed_end) report_problem(QUEUED_EARLY);
    if (!from) return true;
    u64 now = boot_ns();
    watch_wait(q, read, now);
    return now + 2 * q->wait_ns + LEAST_LEAD_NS >= from;
}

// The channel is NULL only if the packet is not timed.
static void trace(struct channel *c, struct queue *q, struct aql *packet, u64 index, bool timed_now) {
    u8 type = packet->header & AQL_TYPE;
    if (packet->signal) signal_will_change(packet->signal);
    if (!timed_now) {
        if (type == AQL_DISPATCH) q->untimed_end = index + 1;
        return;
    }
    if (type == AQL_VENDOR && (packet->setup & 0xFF) == FORMAT_EXTENDED_DISPATCH) count_dropped(c);
    if (type != AQL_DISPATCH) return;
    struct timed timed = describe(q, packet, index);
    if (flight_begin(q, &timed, packet)) ADD(&c->header->launched, 1);
    else count_dropped(c);
}

// Shows the GPU the packets that are whole, and reports whether there were any. It stops at one that
// is still being written, whose writer will ring. A slot a whole ring ahead of the GPU holds an old packet.
static bool publish(struct queue *q) {
    struct hsa_queue *hsa = q->hsa;
    struct channel *c = channel_get();
    u64 read = read_index(hsa), index = q->published;
    bool timed_now = c && is_timed(c, q, read);
    for (; index < q->reserved && index < read + hsa->slots; index++) {
        struct aql *packet = &hsa->ring[index & (hsa->slots - 1)];
        if ((LOAD(&packet->header) & AQL_TYPE) == AQL_INVALID) break;
        trace(c, q, packet, index, timed_now);
    }
    if (index == q->published) return false;
    __sync_synchronize(); // HSA_ALLOCATE_QUEUE_DEV_MEM puts the ring where writes are not ordered.
    store_real(hsa, index);
    STORE(&q->published, index);
    return true;
}

// No lock is held, since another tool may do anything in a ring. Threads may therefore ring out of
// order, as they do without us, but the last ring is of the last packet.
static void ring_real(struct queue *q) {
    for (u64 rung = 0; rung != LOAD(&q->published);) {
        rung = LOAD(&q->published);
        CALL_FOR(void, core, hsa_signal_store_screlease, void *, int64_t)(q->doorbell, rung - 1);
    }
}

bool shadow_ring(struct signal *doorbell) {
    struct queue *q = queues, *end = q + LOAD(&queue_count);
    while (q < end && LOAD(&q->doorbell) != doorbell) q++;
    if (q == end && doorbell->kind == SIGNAL_DOORBELL) report_problem(UNSEEN_QUEUE);
    if (q == end) return false;
    counting_settle(q);
    if (!lock_shadow(q)) return false;
    if (publish(q) && q->credit < MOST_CREDIT) q->credit++;
    unlock_shadow(q);
    ring_real(q);
    return true;
}

// A program may ring the hardware's doorbell itself, or finish a packet after it has rung. Its packets
// would wait for ever, so they are published here. If that keeps happening, shadowing ends.
void shadow_poll(struct queue *q) {
    if (!lock_shadow(q)) return;
    watch_wait(q, read_index(q->hsa), boot_ns());
    bool unrung = publish(q);
    if (unrung) q->credit -= UNRUNG_COST;
    if (q->credit <= 0) stop_shadowing(q);
    unlock_shadow(q);
    if (unrung) ring_real(q);
}

void shadow_hook(void **table) {
    table[hsa_queue_load_write_index_scacquire] = write_index;
    table[hsa_queue_load_write_index_relaxed] = write_index;
    table[hsa_queue_store_write_index_relaxed] = store_index;
    table[hsa_queue_store_write_index_screlease] = store_index;
    table[hsa_queue_cas_write_index_scacq_screl] = write_index_swap;
    table[hsa_queue_cas_write_index_scacquire] = write_index_swap;
    table[hsa_queue_cas_write_index_relaxed] = write_index_swap;
    table[hsa_queue_cas_write_index_screlease] = write_index_swap;
    table[hsa_queue_add_write_index_scacq_screl] = add_index;
    table[hsa_queue_add_write_index_scacquire] = add_index;
    table[hsa_queue_add_write_index_relaxed] = add_index;
    table[hsa_queue_add_write_index_screlease] = add_index;
}
