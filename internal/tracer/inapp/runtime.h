// What the library needs of the HSA runtime, declared here so that it builds without ROCm.
#pragma once
#include "channel.h"

// Positions in CoreApiTable and AmdExtTable (hsa_api_trace.h), in words. The tables only grow.
enum core_entry {
    hsa_iterate_agents = 7,
    hsa_agent_get_info = 8,
    hsa_queue_create = 9,
    hsa_queue_destroy = 11,
    hsa_queue_add_write_index_scacq_screl = 23,
    hsa_queue_add_write_index_scacquire = 24,
    hsa_queue_add_write_index_relaxed = 25,
    hsa_queue_add_write_index_screlease = 26,
    hsa_signal_destroy = 40,
    hsa_signal_store_relaxed = 43,
    hsa_signal_store_screlease = 44,
    hsa_executable_freeze = 88,
    hsa_executable_symbol_get_info = 95,
    hsa_executable_iterate_symbols = 96,
    hsa_signal_silent_store_relaxed = 104,
    hsa_signal_silent_store_screlease = 105,
    CORE_ENTRIES
};

enum amd_entry {
    hsa_amd_profiling_set_profiler_enabled = 4,
    hsa_amd_profiling_convert_tick_to_system_domain = 8,
    hsa_amd_memory_pool_get_info = 13,
    hsa_amd_agent_iterate_memory_pools = 14,
    hsa_amd_memory_pool_allocate = 15,
    hsa_amd_agents_allow_access = 21,
    hsa_amd_signal_create = 35,
    hsa_amd_queue_intercept_create = 39,
    hsa_amd_queue_intercept_register = 40,
    AMD_ENTRIES
};

// The entries as they were before ours went in. Handles are u64, and a status of 0 is success.
extern void *core[CORE_ENTRIES], *amd[AMD_ENTRIES];
#define CALL(table, entry, ...) ((u32(*)(__VA_ARGS__))table[entry])

// amd_signal_t, to which a signal's handle points.
struct signal {
    int64_t kind, value;
    u64 unused[2], begin_ticks, end_ticks;
};

// hsa_kernel_dispatch_packet_t. Every kind of packet has the header and the signal.
struct aql {
    u16 header, setup, workgroup[3], reserved;
    u32 grid[3], segment_sizes[2];
    u64 kernel_object, unused[2];
    struct signal *signal;
};

enum { AQL_TYPE = 0xFF, AQL_VENDOR = 0, AQL_DISPATCH = 2, AQL_BARRIER_AND = 3, AQL_IN_ORDER = 1 << 8, AQL_RELEASE = 3 << 11 };

// hsa_queue_t
struct hsa_queue {
    u32 type, features;
    struct aql *ring;
    struct signal *doorbell;
    u32 slots, reserved;
    u64 id;
};

// counting.c
bool counting_switch_on(u64 agent, struct hsa_queue *queue);
void counting_forget(void);

// symbols.c
struct symbol {
    struct symbol *next;
    u32 id;
    ino_t sent_on; // the inode of the channel that has the name
    char name[];
};
void symbols_add(u64 executable);
struct symbol *symbol_find(u64 kernel_object); // NULL if unknown; a symbol is never freed

// queues.c
struct queue {
    struct hsa_queue *hsa; // NULL marks a free entry
    u64 agent;
    u32 gpu_id, id, launch_mask;
    struct launch { u64 index, ns; u32 tid; } *launches;
    struct flight *flights, **last_link; // oldest first, under the lock of flights.c
};
enum { MAX_QUEUES = 1024 };
extern struct queue queues[MAX_QUEUES];
extern u32 queue_count; // no entry beyond it was ever used
void queues_hook(void **table, bool tracing);

// flights.c
struct timed {
    struct dispatch dispatch; // without its symbol, and with ticks for begin and end
    struct symbol *symbol;
    u64 agent;
};
enum timing { AS_IT_IS, OWN_SIGNAL, UNTIMED };
void flights_hook(void **table);
enum timing flight_begin(struct queue *q, const struct timed *timed, struct aql *packet);
void signal_will_change(struct signal *signal);
void flights_end(struct queue *q);
size_t flights_collect(struct timed *out, size_t room);
void flights_forget(void);

// reporter.c
bool reporter_start(void);
void reporter_stop(void);
