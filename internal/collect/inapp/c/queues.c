// The application's queues: learning of each as it is made, whoever makes it, and of its end.
#include "runtime.h"

enum { AGENT_GPU_ID = 0xA112 };

// hsa_amd_queue_create_desc_t
struct descriptor {
    u16 version, flags; // without flags, the queue is in system memory
    u8 engine, unused[27];
    struct hsa_queue *queue;
    u8 parameters[56];
};

_Static_assert(sizeof(struct descriptor) == 96, "AMD's layout");
enum { DESCRIPTOR_VERSION = 1, ENGINE_COMPUTE = 0 };
enum { RING_IN_DEVICE_MEMORY = 1, INDEXES_IN_DEVICE_MEMORY = 2 };

enum kind { COMPUTE, COMPUTE_WITH_UNKNOWN_FLAGS, OTHER_ENGINE };

typedef u32 create_queue(u64 agent, u32 slots, u32 type, void *on_error, void *data, u32 private_size,
                         u32 group_size, struct hsa_queue **out);

struct queue queues[MAX_QUEUES];
u32 queue_count;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // It is held to take or free an entry.
static bool tracing;
static THREAD_LOCAL int creating; // A tool beneath us may serve one call that makes a queue with another.

struct queue *queue_find(const struct hsa_queue *hsa) {
    for (struct queue *q = queues, *end = q + LOAD(&queue_count); hsa && q < end; q++)
        if (LOAD(&q->hsa) == hsa) return q;
    return NULL;
}

// The problems that have been reported, as a bit for each.
static u32 told;

// Each kind of problem is reported once.
void report_problem(enum queue_problem problem) {
    if (LOAD(&told) >> problem & 1) return;
    __atomic_fetch_or(&told, 1 << problem, __ATOMIC_RELAXED);
    control_send(QUEUE_PROBLEM, problem);
}

static struct queue *take_entry(u64 agent, struct hsa_queue *hsa) {
    struct queue *q = queues;
    while (q < queues + MAX_QUEUES && q->agent) q++;
    if (q == queues + MAX_QUEUES) return NULL;
    q->agent = agent;
    q->is_compute = false;
    CALL(core, hsa_agent_get_info, u64, u32, void *)(agent, AGENT_GPU_ID, &q->gpu_id);
    STORE(&q->doorbell, hsa->doorbell);
    STORE(&q->hsa, hsa);
    if (q == queues + queue_count) STORE(&queue_count, queue_count + 1);
    return q;
}

static void trace(struct queue *q, enum kind kind) {
    if (kind == COMPUTE_WITH_UNKNOWN_FLAGS) report_problem(UNKNOWN_FLAGS);
    else if (!q || !shadow_begin(q)) report_problem(NO_ROOM);
    else if (q->doorbell->kind != SIGNAL_DOORBELL) report_problem(WRAPPED);
}

// A queue for which there was no entry is NULL.
static void count_queue(struct channel *c, const struct queue *q) {
    ADD(&c->header->queues, 1);
    if (q && (counts_by_lock(c, q) || LOAD(&q->counting_commands))) ADD(&c->header->counting_queues, 1);
}

// Kernels that were queued too early concern one recording. The other problems last.
void queues_announce(struct channel *c) {
    pthread_mutex_lock(&lock);
    for (struct queue *q = queues; q < queues + queue_count; q++) {
        if (!q->hsa || !q->is_compute) continue;
        counting_renew(q);
        count_queue(c, q);
    }
    pthread_mutex_unlock(&lock);
    u32 lasting = __atomic_and_fetch(&told, ~(1u << QUEUED_EARLY), __ATOMIC_RELAXED);
    for (u32 problem = 0; lasting >> problem; problem++)
        if (lasting >> problem & 1) control_send(QUEUE_PROBLEM, problem);
}

// The firmware may latch the queue's profiling bit at its first packet, which may be ours. So the bit
// is set now, even when we only count: the application may set it later, and expect times.
static void set_up(struct queue *q, enum kind kind) {
    struct channel *c = channel_get();
    if (q) q->is_compute = true;
    bool locked = q && counts_by_lock(c, q);
    if (q && (tracing || !locked)) CALL(amd, hsa_amd_profiling_set_profiler_enabled, void *, int)(q->hsa, 1);
    if (q) q->counting_commands = 0;
    if (q && (!locked || recorder_may_come())) counting_prepare(q);
    if (c) count_queue(c, q);
    if (tracing) trace(q, kind);
}

// Takes note of a queue that the application has been given. That need not be a new one: a GPU has one
// cooperative queue, which is handed out to each who asks, and ends with its last user.
static void track(u64 agent, struct hsa_queue *hsa, enum kind kind) {
    if (creating) return;
    pthread_mutex_lock(&lock);
    struct queue *q = queue_find(hsa);
    bool is_new = !q;
    if (is_new) q = take_entry(agent, hsa);
    if (q) q->users++;
    if (is_new && kind != OTHER_ENGINE) set_up(q, kind);
    pthread_mutex_unlock(&lock);
}

static u32 create(u64 agent, u32 slots, u32 type, void *on_error, void *data, u32 private_size, u32 group_size,
                  struct hsa_queue **out) {
    create_queue *next = core[hsa_queue_create];
    creating++;
    u32 status = next(agent, slots, type, on_error, data, private_size, group_size, out);
    creating--;
    if (!status) track(agent, *out, COMPUTE);
    return status;
}

// A tool that is loaded after us may make the application's queues in this way.
static u32 create_wrapped(u64 agent, u32 slots, u32 type, void *on_error, void *data, u32 private_size,
                          u32 group_size, struct hsa_queue **out) {
    create_queue *next = amd[hsa_amd_queue_intercept_create];
    creating++;
    u32 status = next(agent, slots, type, on_error, data, private_size, group_size, out);
    creating--;
    if (!status) track(agent, *out, COMPUTE);
    return status;
}

// From ROCm 10.2, HIP asks for queues in device memory, where packets are slow to read back. A queue that
// will be traced is made in host memory instead. The flags stay cleared, because HIP reads them back to
// learn how to write its packets.
static void place_in_host_memory(struct descriptor *d) {
    bool only_placement = !(d->flags & ~(RING_IN_DEVICE_MEMORY | INDEXES_IN_DEVICE_MEMORY));
    if (tracing && d->engine == ENGINE_COMPUTE && only_placement && (recorder_may_come() || channel_get()))
        d->flags = 0;
}

// Some queues may be made though the call fails. Descriptors of another version are left alone, and
// their queues are noticed when they are rung.
static u32 create_described(u64 agent, struct descriptor *descriptors, u32 count) {
    u32 known = 0;
    for (; descriptors && known < count && descriptors[known].version == DESCRIPTOR_VERSION; known++) {
        descriptors[known].queue = NULL;
        place_in_host_memory(&descriptors[known]);
    }
    creating++;
    u32 status = CALL(amd, hsa_amd_queue_create, u64, void *, u32)(agent, descriptors, count);
    creating--;
    for (u32 i = 0; i < known; i++) {
        const struct descriptor *d = &descriptors[i];
        enum kind compute = d->flags ? COMPUTE_WITH_UNKNOWN_FLAGS : COMPUTE;
        if (d->queue) track(agent, d->queue, d->engine == ENGINE_COMPUTE ? compute : OTHER_ENGINE);
    }
    return status;
}

static void forget(struct queue *q) {
    shadow_end(q);
    q->users = 0;
    q->pause_index = 0;
    STORE(&q->counting, COUNTING_SETTLED);
    STORE(&q->hsa, NULL);
    STORE(&q->doorbell, NULL);
}

// The entry is emptied first, since the next queue may get the same address. It is freed last, when
// no kernel can finish any more.
static u32 destroy(struct hsa_queue *hsa) {
    pthread_mutex_lock(&lock);
    struct queue *q = queue_find(hsa);
    bool ends = q && !--q->users;
    if (ends) forget(q);
    pthread_mutex_unlock(&lock);
    u32 status = CALL(core, hsa_queue_destroy, void *)(hsa);
    if (!ends) return status;
    flights_end(q);
    pthread_mutex_lock(&lock);
    q->agent = 0;
    pthread_mutex_unlock(&lock);
    return status;
}

void queues_poll(void) {
    pthread_mutex_lock(&lock);
    for (struct queue *q = queues; q < queues + queue_count; q++) {
        // A program that goes around the runtime altogether is noticed only by the GPU's progress.
        if (LOAD(&q->counting) == COUNTING_OWED && read_index(q->hsa) > q->counting_index) counting_settle(q);
        shadow_poll(q);
    }
    pthread_mutex_unlock(&lock);
}

bool queues_pending(void) {
    bool pending = false;
    pthread_mutex_lock(&lock);
    for (struct queue *q = queues; q < queues + queue_count; q++)
        pending = pending || (q->pause_index && read_index(q->hsa) < q->pause_index);
    pthread_mutex_unlock(&lock);
    return pending;
}

bool queues_note_pending(void) {
    pthread_mutex_lock(&lock);
    for (struct queue *q = queues; q < queues + queue_count; q++)
        if (q->hsa && q->is_compute) q->pause_index = write_index(q->hsa);
    pthread_mutex_unlock(&lock);
    return queues_pending();
}

// A forked child cannot use its parent's GPU, but its exit handlers may still call the runtime.
static void reset_after_fork(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (; queue_count; queue_count--) queues[queue_count - 1] = (struct queue){0};
}

__attribute__((constructor)) static void watch_forks(void) { in_forked_child(reset_after_fork); }

// The runtime is shutting down, and takes the queues that are left with it.
void queues_forget(void) {
    for (struct queue *q = queues; q < queues + queue_count; q++) {
        forget(q);
        q->agent = 0;
    }
}

void queues_hook(void **core_table, void **amd_table, bool trace_too) {
    tracing = trace_too;
    core_table[hsa_queue_create] = create;
    core_table[hsa_queue_destroy] = destroy;
    amd_table[hsa_amd_queue_intercept_create] = create_wrapped;
    if (amd[hsa_amd_queue_create]) amd_table[hsa_amd_queue_create] = create_described;
}
