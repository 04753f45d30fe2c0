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

enum kind { COMPUTE, COMPUTE_IN_DEVICE_MEMORY, OTHER_ENGINE };

typedef u32 create_queue(u64 agent, u32 slots, u32 type, void *on_error, void *data, u32 private_size,
                         u32 group_size, struct hsa_queue **out);

struct queue queues[MAX_QUEUES];
u32 queue_count;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // for taking and freeing entries
static bool tracing;
static THREAD_LOCAL int creating; // another tool, beneath us, may serve one of our calls with another

struct queue *queue_find(const struct hsa_queue *hsa) {
    for (struct queue *q = queues, *end = q + LOAD(&queue_count); hsa && q < end; q++)
        if (LOAD(&q->hsa) == hsa) return q;
    return NULL;
}

// Each kind of trouble is told once.
void queue_trouble(enum trouble trouble) {
    static u32 told;
    if (LOAD(&told) >> trouble & 1) return;
    __atomic_fetch_or(&told, 1 << trouble, __ATOMIC_RELAXED);
    control_send(QUEUE_TROUBLE, trouble);
}

static struct queue *take_entry(u64 agent, struct hsa_queue *hsa) {
    struct queue *q = queues;
    while (q < queues + MAX_QUEUES && q->agent) q++;
    if (q == queues + MAX_QUEUES) return NULL;
    q->agent = agent;
    CALL(core, hsa_agent_get_info, u64, u32, void *)(agent, AGENT_GPU_ID, &q->gpu_id);
    STORE(&q->doorbell, hsa->doorbell);
    STORE(&q->hsa, hsa);
    if (q == queues + queue_count) STORE(&queue_count, queue_count + 1);
    return q;
}

// Packets in device memory are slow to read back, and the order of writes to them is the writer's secret.
static void trace(struct queue *q, enum kind kind) {
    if (kind == COMPUTE_IN_DEVICE_MEMORY) queue_trouble(DEVICE_RING);
    else if (!q || !shadow_begin(q)) queue_trouble(NO_ROOM);
    else if (q->doorbell->kind != SIGNAL_DOORBELL) queue_trouble(WRAPPED);
}

// A GPU has one cooperative queue, which is handed out to each who asks, and ends with its last user.
static void adopt(u64 agent, struct hsa_queue *hsa, enum kind kind) {
    if (creating) return;
    pthread_mutex_lock(&lock);
    struct queue *q = queue_find(hsa);
    bool is_new = !q;
    if (is_new) q = take_entry(agent, hsa);
    if (q) q->users++;
    if (is_new && kind != OTHER_ENGINE) {
        bool counting = counting_switch_on(agent, hsa);
        struct channel *c = channel_get();
        if (c) ADD(&c->header->queues, 1);
        if (c && counting) ADD(&c->header->counting_queues, 1);
        if (tracing) trace(q, kind);
    }
    pthread_mutex_unlock(&lock);
}

static u32 create(u64 agent, u32 slots, u32 type, void *on_error, void *data, u32 private_size, u32 group_size,
                  struct hsa_queue **out) {
    create_queue *next = core[hsa_queue_create];
    creating++;
    u32 status = next(agent, slots, type, on_error, data, private_size, group_size, out);
    creating--;
    if (!status) adopt(agent, *out, COMPUTE);
    return status;
}

// A tool that is loaded after us may make the application's queues in this way.
static u32 create_wrapped(u64 agent, u32 slots, u32 type, void *on_error, void *data, u32 private_size,
                          u32 group_size, struct hsa_queue **out) {
    create_queue *next = amd[hsa_amd_queue_intercept_create];
    creating++;
    u32 status = next(agent, slots, type, on_error, data, private_size, group_size, out);
    creating--;
    if (!status) adopt(agent, *out, COMPUTE);
    return status;
}

// Some queues may be made though the call fails. Descriptors of another version are left alone, and
// their queues are noticed when they are rung.
static u32 create_described(u64 agent, struct descriptor *descriptors, u32 count) {
    u32 known = 0;
    while (descriptors && known < count && descriptors[known].version == DESCRIPTOR_VERSION)
        descriptors[known++].queue = NULL;
    creating++;
    u32 status = CALL(amd, hsa_amd_queue_create, u64, void *, u32)(agent, descriptors, count);
    creating--;
    for (u32 i = 0; i < known; i++) {
        const struct descriptor *d = &descriptors[i];
        enum kind compute = d->flags ? COMPUTE_IN_DEVICE_MEMORY : COMPUTE;
        if (d->queue) adopt(agent, d->queue, d->engine == ENGINE_COMPUTE ? compute : OTHER_ENGINE);
    }
    return status;
}

static void forget(struct queue *q) {
    shadow_end(q);
    q->users = 0;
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

void queues_rescue(void) {
    pthread_mutex_lock(&lock);
    for (struct queue *q = queues; q < queues + queue_count; q++) shadow_rescue(q);
    pthread_mutex_unlock(&lock);
}

// A forked child cannot use its parent's GPU, but its exit handlers may still call the runtime.
static void forget_parent(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (; queue_count; queue_count--) queues[queue_count - 1] = (struct queue){0};
}

__attribute__((constructor)) static void watch_forks(void) { in_forked_child(forget_parent); }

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
