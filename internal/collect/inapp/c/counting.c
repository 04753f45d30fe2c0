// Switching counting on in a queue, which otherwise takes the driver's lock and CAP_PERFMON.
#include "runtime.h"

#include <string.h>

enum { AGENT_NAME = 0, AGENT_DEVICE = 17, DEVICE_CPU = 0 };
enum { POOL_SEGMENT = 0, POOL_FLAGS = 1, KERNARG = 1, EXECUTABLE = 4 };
enum { MAX_AGENTS = 128, FORMAT_IB = 1 };

// SET_SH_REG COMPUTE_PERFCOUNT_ENABLE = 1, on gfx9.
static const u32 commands[] = {0xC0017600, 0x20B, 1};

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

// The queue is new, so it has room, and the packet runs ahead of the application's first.
// The fences are for a ring in device memory, where writes may pass each other.
bool counting_switch_on(u64 agent, struct hsa_queue *queue) {
    u64 address = commands_for(agent);
    if (!address) return false;
    u32 body[15] = {0xC0023F00, address, address >> 32, 0x10800000 | sizeof commands / 4, 10};
    u64 index = CALL_FOR(u64, core, hsa_queue_add_write_index_scacq_screl, void *, u64)(queue, 1);
    u32 *slot = (u32 *)&queue->ring[index % queue->slots];
    memcpy(slot + 1, body, sizeof body);
    __sync_synchronize();
    STORE(slot, AQL_VENDOR | AQL_IN_ORDER | FORMAT_IB << 16);
    __sync_synchronize();
    CALL_FOR(void, core, hsa_signal_store_screlease, void *, int64_t)(queue->doorbell, index);
    return true;
}

void counting_forget(void) { memset(copies, 0, sizeof copies); }
