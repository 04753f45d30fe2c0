// Switching counting on in a queue, which otherwise takes the driver's lock and CAP_PERFMON.
//
// That takes one packet ahead of the application's first. But hsa.h promises that a new queue's indexes
// are 0, and some programs count from there without asking. So the packet waits until the application
// first adds to the write index, and then takes a slot as another producer would. A program that picks
// its slots in any other way keeps them all, and the recorder learns that its queue is not counted.
//
// In a process that may be recorded later, each recording that needs the packet gets one.
#include "runtime.h"

#include <string.h>

enum { AGENT_NAME = 0, AGENT_DEVICE = 17, DEVICE_CPU = 0 };
enum { POOL_SEGMENT = 0, POOL_FLAGS = 1, KERNARG = 1, EXECUTABLE = 4 };
enum { MAX_AGENTS = 128, FORMAT_IB = 1 };

// SET_SH_REG COMPUTE_PERFCOUNT_ENABLE = 1, on gfx9.
static const u32 commands[] = {0xC0017600, 0x20B, 1};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

// Each GPU has its own copy: allowing one GPU access to memory withdraws it from the others.
// They are made under the lock of queues.c.
static struct copy {
    u64 agent;
    void *address;
} copies[MAX_AGENTS];

static u32 find_pool(u64 pool, u64 *found) {
    u32 segment = ~0u, flags = 0;
    CALL(amd, hsa_amd_memory_pool_get_info, u64, u32, void *)(pool, POOL_SEGMENT, &segment);
    if (!segment) CALL(amd, hsa_amd_memory_pool_get_info, u64, u32, void *)(pool, POOL_FLAGS, &flags);
    if (flags & KERNARG && !*found) *found = pool;
    return 0;
}

static u32 find_cpu_pool(u64 agent, u64 *found) {
    u32 device = ~0u;
    CALL(core, hsa_agent_get_info, u64, u32, void *)(agent, AGENT_DEVICE, &device);
    if (device == DEVICE_CPU)
        CALL(amd, hsa_amd_agent_iterate_memory_pools, u64, void *, void *)(agent, find_pool, found);
    return 0;
}

static void *make_copy(u64 agent) {
    char name[64] = "";
    u64 pool = 0;
    void *address;
    CALL(core, hsa_agent_get_info, u64, u32, void *)(agent, AGENT_NAME, name);
    if (strncmp(name, "gfx9", 4)) return NULL;
    CALL(core, hsa_iterate_agents, void *, void *)(find_cpu_pool, &pool);
    u32 (*allocate)(u64, size_t, u32, void **) = amd[hsa_amd_memory_pool_allocate];
    if (!pool || allocate(pool, sizeof commands, EXECUTABLE, &address)) return NULL;
    if (CALL(amd, hsa_amd_agents_allow_access, u32, u64 *, void *, void *)(1, &agent, NULL, address)) return NULL;
    return memcpy(address, commands, sizeof commands);
}

static u64 commands_for(u64 agent) {
    struct copy *c = copies;
    while (c < copies + MAX_AGENTS - 1 && c->agent && c->agent != agent) c++;
    if (c->agent != agent) *c = (struct copy){agent, make_copy(agent)};
    return (u64)c->address;
}

static u32 *counting_slot(const struct queue *q) { return (u32 *)&q->hsa->ring[q->counting_index % q->hsa->slots]; }

bool counts_by_lock(const struct channel *c, const struct queue *q) {
    return c && recorded_gpu(c, q->gpu_id) & GPU_LOCKED;
}

void counting_prepare(struct queue *q) {
    q->counting_commands = commands_for(q->agent);
    if (!q->counting_commands) return;
    q->counting_index = write_index(q->hsa);
    STORE(&q->counting, COUNTING_OWED);
}

// Another profiler may have switched counting off since the last recording.
void counting_renew(struct queue *q) {
    pthread_mutex_lock(&lock);
    if (q->counting == COUNTING_SETTLED && q->counting_commands) STORE(&q->counting, COUNTING_DEFERRED);
    pthread_mutex_unlock(&lock);
}

static bool is_needed_now(const struct queue *q) {
    struct channel *c = channel_get();
    return c && recorded_gpu(c, q->gpu_id) && !counts_by_lock(c, q);
}

// Returns whether the packet may take the slot at counting_index. A deferred one takes the next that the ring has
// room for, and so never waits for the GPU.
static bool is_due(struct queue *q) {
    if (q->counting == COUNTING_OWED && recorder_may_come()) STORE(&q->counting, COUNTING_DEFERRED);
    if (q->counting != COUNTING_DEFERRED) return q->counting == COUNTING_OWED;
    q->counting_index = write_index(q->hsa);
    return is_needed_now(q) && q->counting_index < read_index(q->hsa) + q->hsa->slots;
}

// The packet is not rung: the application's first ring takes it along. The fences are for a ring in
// device memory, where writes may pass each other.
void counting_insert(struct queue *q) {
    enum counting_step step = LOAD(&q->counting);
    if (step != COUNTING_OWED && (step != COUNTING_DEFERRED || !is_needed_now(q))) return;
    pthread_mutex_lock(&lock);
    bool due = is_due(q);
    u32 *slot = counting_slot(q);
    u64 index = q->counting_index, address = q->counting_commands;
    bool unused = due && (LOAD(slot) & AQL_TYPE) == AQL_INVALID;
    if (unused && write_index_swap(q->hsa, index, index + 1) == index) {
        u32 body[15] = {0xC0023F00, address, address >> 32, 0x10800000 | sizeof commands / 4, 10};
        memcpy(slot + 1, body, sizeof body);
        __sync_synchronize();
        STORE(slot, AQL_VENDOR | AQL_IN_ORDER | FORMAT_IB << 16);
        __sync_synchronize();
        STORE(&q->counting, COUNTING_WRITTEN);
    }
    pthread_mutex_unlock(&lock);
}

// A program may add to the index, ignore the result, and write its packet over ours. The slot that we
// took is then given back, or the GPU would wait for ever at a slot that nobody fills.
static bool give_back_if_overwritten(struct queue *q) {
    const u32 *slot = counting_slot(q);
    bool ours = (slot[2] | (u64)slot[3] << 32) == q->counting_commands;
    if (ours || read_index(q->hsa) > q->counting_index) return false;
    u64 index = write_index(q->hsa);
    write_index_swap(q->hsa, index, index - 1);
    return true;
}

void counting_settle(struct queue *q) {
    enum counting_step step = LOAD(&q->counting);
    if (step == COUNTING_SETTLED || step == COUNTING_DEFERRED) return;
    pthread_mutex_lock(&lock);
    bool missed = q->counting == COUNTING_OWED || (q->counting == COUNTING_WRITTEN && give_back_if_overwritten(q));
    if (q->counting != COUNTING_DEFERRED) STORE(&q->counting, COUNTING_SETTLED);
    if (missed) STORE(&q->counting_commands, 0);
    pthread_mutex_unlock(&lock);
    struct channel *c = missed ? channel_get() : NULL;
    if (c && !counts_by_lock(c, q)) ADD(&c->header->counting_queues, -1);
}

void counting_forget(void) { memset(copies, 0, sizeof copies); }
