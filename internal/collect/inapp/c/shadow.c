// Seeing each packet before the GPU does, by a shadow of the queue's write index.
//
// The application reserves slots by the shadow, and writes its packets into the real ring. When it
// rings, we give the new dispatches a signal, where they lie, and move the real index past them.
// No packet is copied, added or held back, and nothing here waits for the GPU.
#include "runtime.h"

#include <stdlib.h>

// A ring earns patience, and a packet that came without one costs it.
enum { MOST_PATIENCE = 400, RESCUE_COST = 100 };
enum { FORMAT_EXTENDED_DISPATCH = 3 };

static u64 load_real(const struct hsa_queue *hsa) {
    return CALL_FOR(u64, core, hsa_queue_load_write_index_scacquire, const void *)(hsa);
}

static void store_real(struct hsa_queue *hsa, u64 index) {
    CALL_FOR(void, core, hsa_queue_store_write_index_screlease, void *, u64)(hsa, index);
}

bool shadow_begin(struct queue *q) {
    u64 size = q->hsa->slots < 512 ? 1024 : 2 * q->hsa->slots; // threads reserve slots before there is room
    struct launch *launches = calloc(size, sizeof *launches);
    if (!launches || CALL(amd, hsa_amd_profiling_set_profiler_enabled, void *, int)(q->hsa, 1)) {
        free(launches);
        return false;
    }
    pthread_mutex_lock(&q->lock);
    q->launches = launches;
    q->launch_mask = size - 1;
    q->reserved = load_real(q->hsa);
    STORE(&q->published, q->reserved);
    q->patience = MOST_PATIENCE;
    pthread_mutex_unlock(&q->lock);
    return true;
}

void shadow_end(struct queue *q) {
    pthread_mutex_lock(&q->lock);
    free(q->launches);
    q->launches = NULL;
    pthread_mutex_unlock(&q->lock);
}

// Hands the write index back, for good.
static void give_up(struct queue *q) {
    if (q->reserved > load_real(q->hsa)) store_real(q->hsa, q->reserved);
    free(q->launches);
    q->launches = NULL;
    queue_trouble(BYPASSED);
}

// Locks a queue, if it is still shadowed. It is not once somebody else has moved the real index.
static bool enter(struct queue *q) {
    if (!q) return false;
    pthread_mutex_lock(&q->lock);
    if (q->launches && load_real(q->hsa) != q->published) give_up(q);
    if (q->launches) return true;
    pthread_mutex_unlock(&q->lock);
    return false;
}

static void leave(struct queue *q) { pthread_mutex_unlock(&q->lock); }

// Another thread may be the one to publish a packet, so its launch is noted when its slot is reserved.
static void reserve_until(struct queue *q, u64 end) {
    struct launch launch = {.index = q->reserved, .ns = boot_ns(), .tid = thread_id()};
    for (; launch.index < end && launch.index - q->reserved <= q->launch_mask; launch.index++)
        q->launches[launch.index & q->launch_mask] = launch;
    q->reserved = end;
}

// Each of these four serves all the memory orders of its call, with the strongest.
static u64 load_index(struct hsa_queue *hsa) {
    struct queue *q = queue_find(hsa);
    if (!enter(q)) return load_real(hsa);
    u64 index = q->reserved;
    leave(q);
    return index;
}

static void store_index(struct hsa_queue *hsa, u64 index) {
    struct queue *q = queue_find(hsa);
    if (!enter(q)) {
        store_real(hsa, index);
        return;
    }
    reserve_until(q, index);
    leave(q);
}

static u64 add_index(struct hsa_queue *hsa, u64 count) {
    struct queue *q = queue_find(hsa);
    if (!enter(q)) return CALL_FOR(u64, core, hsa_queue_add_write_index_scacq_screl, void *, u64)(hsa, count);
    u64 first = q->reserved;
    reserve_until(q, first + count);
    leave(q);
    return first;
}

static u64 swap_index(struct hsa_queue *hsa, u64 expected, u64 index) {
    u64 (*next)(void *, u64, u64) = core[hsa_queue_cas_write_index_scacq_screl];
    struct queue *q = queue_find(hsa);
    if (!enter(q)) return next(hsa, expected, index);
    u64 old = q->reserved;
    if (old == expected) reserve_until(q, index);
    leave(q);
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

static void trace(struct channel *c, struct queue *q, struct aql *packet, u64 index) {
    u8 type = packet->header & AQL_TYPE;
    if (packet->signal) signal_will_change(packet->signal);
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
    u64 room_ends = CALL_FOR(u64, core, hsa_queue_load_read_index_scacquire, void *)(hsa) + hsa->slots;
    u64 index = q->published;
    for (; index < q->reserved && index < room_ends; index++) {
        struct aql *packet = &hsa->ring[index & (hsa->slots - 1)];
        if ((LOAD(&packet->header) & AQL_TYPE) == AQL_INVALID) break;
        if (c) trace(c, q, packet, index);
    }
    if (index == q->published) return false;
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
    if (q == end && doorbell->kind == SIGNAL_DOORBELL) queue_trouble(UNSEEN_QUEUE);
    if (q == end || !enter(q)) return false;
    if (publish(q) && q->patience < MOST_PATIENCE) q->patience++;
    leave(q);
    ring_real(q);
    return true;
}

// A program may ring the hardware's doorbell itself, or finish a packet after it has rung. Its packets
// would wait for ever, so they are published here. If that keeps happening, the queue is let go.
void shadow_rescue(struct queue *q) {
    if (!enter(q)) return;
    bool rescued = q->published < q->reserved && publish(q);
    if (rescued) q->patience -= RESCUE_COST;
    if (q->patience <= 0) give_up(q);
    leave(q);
    if (rescued) ring_real(q);
}

void shadow_hook(void **table) {
    table[hsa_queue_load_write_index_scacquire] = load_index;
    table[hsa_queue_load_write_index_relaxed] = load_index;
    table[hsa_queue_store_write_index_relaxed] = store_index;
    table[hsa_queue_store_write_index_screlease] = store_index;
    table[hsa_queue_cas_write_index_scacq_screl] = swap_index;
    table[hsa_queue_cas_write_index_scacquire] = swap_index;
    table[hsa_queue_cas_write_index_relaxed] = swap_index;
    table[hsa_queue_cas_write_index_screlease] = swap_index;
    table[hsa_queue_add_write_index_scacq_screl] = add_index;
    table[hsa_queue_add_write_index_scacquire] = add_index;
    table[hsa_queue_add_write_index_relaxed] = add_index;
    table[hsa_queue_add_write_index_screlease] = add_index;
}
