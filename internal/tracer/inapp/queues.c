// The application's queues: making them, and seeing who launches what on them.
#include "runtime.h"

#include <pthread.h>
#include <stdlib.h>

enum { QUEUE_COOPERATIVE = 2, AGENT_GPU_ID = 0xA112 };

typedef u32 create_queue(u64 agent, u32 slots, u32 type, void *on_error, void *data, u32 private_size,
                         u32 group_size, struct hsa_queue **out);
typedef void write_packets(const struct aql *packets, u64 count);

struct queue queues[MAX_QUEUES];
u32 queue_count;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // for taking and freeing entries
static bool tracing;

static struct queue *find(const struct hsa_queue *hsa) {
    for (struct queue *q = queues, *end = q + LOAD(&queue_count); q < end; q++)
        if (LOAD(&q->hsa) == hsa) return q;
    return NULL;
}

// A packet may reach on_packets later and on another thread, when threads share a queue or it is
// full. So the launch is noted when its slot is reserved.
static u64 reserve(enum core_entry entry, struct hsa_queue *hsa, u64 count) {
    u64 first = ((u64(*)(void *, u64))core[entry])(hsa, count);
    struct queue *q = find(hsa);
    if (!q) return first;
    u64 ns = boot_ns();
    for (u64 i = 0; i < count && i <= q->launch_mask; i++) {
        struct launch *l = &q->launches[(first + i) & q->launch_mask];
        STORE(&l->ns, ns), STORE(&l->tid, thread_id()), STORE(&l->index, first + i);
    }
    return first;
}

static u64 reserve_both(struct hsa_queue *q, u64 n) { return reserve(hsa_queue_add_write_index_scacq_screl, q, n); }
static u64 reserve_acquire(struct hsa_queue *q, u64 n) { return reserve(hsa_queue_add_write_index_scacquire, q, n); }
static u64 reserve_relaxed(struct hsa_queue *q, u64 n) { return reserve(hsa_queue_add_write_index_relaxed, q, n); }
static u64 reserve_release(struct hsa_queue *q, u64 n) { return reserve(hsa_queue_add_write_index_screlease, q, n); }

static struct timed describe(const struct queue *q, const struct aql *packet, u64 index) {
    const struct launch *l = &q->launches[index & q->launch_mask];
    struct launch launch = {LOAD(&l->index), LOAD(&l->ns), LOAD(&l->tid)};
    if (launch.index != index || !launch.ns) launch = (struct launch){index, boot_ns(), thread_id()};
    struct timed t = {.dispatch = {.tid = launch.tid, .gpu_id = q->gpu_id, .queue = q->id, .launch_ns = launch.ns},
                      .symbol = symbol_find(packet->kernel_object), .agent = q->agent};
    for (int i = 0; i < 3; i++) {
        t.dispatch.grid[i] = packet->grid[i];
        t.dispatch.workgroup |= ((packet->workgroup[i] - 1) & 0x3FF) << 10 * i;
    }
    return t;
}

static void on_packets(const struct aql *packets, u64 count, u64 index, struct queue *q, write_packets *write) {
    for (const struct aql *p = packets; p < packets + count; p++, index++) {
        u16 header = LOAD(&p->header); // another thread may have written the packet
        struct aql out[2] = {*p, {.header = AQL_BARRIER_AND | AQL_IN_ORDER | (header & AQL_RELEASE), .signal = p->signal}};
        enum timing timing = AS_IT_IS;
        if (p->signal) signal_will_change(p->signal);
        if ((header & AQL_TYPE) == AQL_DISPATCH) {
            struct timed timed = describe(q, p, index);
            timing = flight_begin(q, &timed, out);
        }
        struct channel *c = timing == UNTIMED ? channel_get() : NULL;
        if (c) count_dropped(c);
        write(out, timing == OWN_SIGNAL && p->signal ? 2 : 1);
    }
}

static bool watch(u64 agent, struct hsa_queue *hsa) {
    u32 gpu_id = 0, size = 2 * hsa->slots + 1024; // threads reserve slots before there is room
    while (size & (size - 1)) size &= size - 1;
    struct launch *launches = calloc(size, sizeof *launches);
    CALL(core, hsa_agent_get_info, u64, u32, void *)(agent, AGENT_GPU_ID, &gpu_id);
    if (!launches || CALL(amd, hsa_amd_profiling_set_profiler_enabled, void *, int)(hsa, 1)) return free(launches), false;
    pthread_mutex_lock(&lock);
    struct queue *q = queues;
    while (q < queues + MAX_QUEUES && q->launches) q++;
    bool ok = q < queues + MAX_QUEUES && !CALL(amd, hsa_amd_queue_intercept_register, void *, void *, void *)(hsa, on_packets, q);
    if (ok) {
        q->agent = agent, q->gpu_id = gpu_id, q->id = hsa->id, q->launches = launches, q->launch_mask = size - 1;
        STORE(&q->hsa, hsa);
        if (q == queues + queue_count) STORE(&queue_count, queue_count + 1);
    }
    pthread_mutex_unlock(&lock);
    if (!ok) free(launches);
    return ok;
}

// The one cooperative queue of a GPU belongs to the runtime, and a wrapper would free it.
static u32 create(u64 agent, u32 slots, u32 type, void *on_error, void *data, u32 private_size, u32 group_size,
                  struct hsa_queue **out) {
    create_queue *wrapped = amd[hsa_amd_queue_intercept_create], *plain = core[hsa_queue_create];
    bool is_wrapped = tracing && type != QUEUE_COOPERATIVE && !wrapped(agent, slots, type, on_error, data, private_size, group_size, out);
    u32 status = is_wrapped ? 0 : plain(agent, slots, type, on_error, data, private_size, group_size, out);
    if (status) return status;
    bool counting = counting_switch_on(agent, *out);
    if (tracing && !(is_wrapped && watch(agent, *out))) control_send(UNTRACED_QUEUE, type == QUEUE_COOPERATIVE);
    struct channel *c = channel_get();
    if (c) ADD(&c->header->queues, 1), ADD(&c->header->counting_queues, counting);
    return 0;
}

static u32 destroy(struct hsa_queue *hsa) {
    struct queue *q = hsa ? find(hsa) : NULL;
    if (q) STORE(&q->hsa, NULL); // the next queue may get the same address
    u32 status = CALL(core, hsa_queue_destroy, void *)(hsa);
    if (!q) return status;
    flights_end(q);
    pthread_mutex_lock(&lock);
    free(q->launches);
    q->launches = NULL;
    pthread_mutex_unlock(&lock);
    return status;
}

void queues_hook(void **table, bool trace) {
    for (struct queue *q = queues; q < queues + queue_count; q++) { // left by a runtime that was shut down
        free(q->launches);
        q->launches = NULL, q->hsa = NULL;
    }
    table[hsa_queue_create] = create;
    if (!(tracing = trace)) return;
    table[hsa_queue_destroy] = destroy;
    table[hsa_queue_add_write_index_scacq_screl] = reserve_both;
    table[hsa_queue_add_write_index_scacquire] = reserve_acquire;
    table[hsa_queue_add_write_index_relaxed] = reserve_relaxed;
    table[hsa_queue_add_write_index_screlease] = reserve_release;
}
