// What the library needs of the HSA runtime, declared here so that it builds without ROCm.
#pragma once
#include "channel.h"

#include <pthread.h>

// Positions in CoreApiTable and AmdExtTable (hsa_api_trace.h), in words. The tables only grow.
enum core_entry {
    hsa_shut_down = 3,
    hsa_iterate_agents = 7,
    hsa_agent_get_info = 8,
    hsa_queue_create = 9,
    hsa_queue_destroy = 11,
    hsa_queue_load_read_index_scacquire = 13,
    hsa_queue_load_write_index_scacquire = 15,
    hsa_queue_load_write_index_relaxed = 16,
    hsa_queue_store_write_index_relaxed = 17,
    hsa_queue_store_write_index_screlease = 18,
    hsa_queue_cas_write_index_scacq_screl = 19,
    hsa_queue_cas_write_index_scacquire = 20,
    hsa_queue_cas_write_index_relaxed = 21,
    hsa_queue_cas_write_index_screlease = 22,
    hsa_queue_add_write_index_scacq_screl = 23,
    hsa_queue_add_write_index_scacquire = 24,
    hsa_queue_add_write_index_relaxed = 25,
    hsa_queue_add_write_index_screlease = 26,
    hsa_signal_destroy = 40,
    hsa_signal_load_relaxed = 41,
    hsa_signal_load_scacquire = 42,
    hsa_signal_store_relaxed = 43,
    hsa_signal_store_screlease = 44,
    hsa_signal_wait_relaxed = 45,
    hsa_signal_wait_scacquire = 46,
    hsa_executable_freeze = 88,
    hsa_executable_symbol_get_info = 95,
    hsa_executable_iterate_symbols = 96,
    hsa_system_get_major_extension_table = 100,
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
    AMD_ENTRIES_NEEDED,
    hsa_amd_queue_create = 88, // from ROCm 10
    AMD_ENTRIES
};

// The entries as they were before ours went in: the runtime's, or another tool's. Handles are u64,
// and a status of 0 is success.
extern void *core[CORE_ENTRIES], *amd[AMD_ENTRIES];
#define CALL_FOR(result, table, entry, ...) ((result(*)(__VA_ARGS__))table[entry])
#define CALL(table, entry, ...) CALL_FOR(u32, table, entry, __VA_ARGS__)

// amd_signal_t, to which a signal's handle points.
struct signal {
    int64_t kind, value;
    u64 unused[2], begin_ticks, end_ticks;
};

enum { SIGNAL_DOORBELL = -1 };

// hsa_kernel_dispatch_packet_t. Every kind of packet has the header and the signal.
struct aql {
    u16 header, setup, workgroup[3], reserved;
    u32 grid[3], scratch_bytes, lds_bytes;
    u64 kernel_object, unused[2];
    struct signal *signal;
};

enum { AQL_TYPE = 0xFF, AQL_VENDOR = 0, AQL_INVALID = 1, AQL_DISPATCH = 2, AQL_IN_ORDER = 1 << 8 };

// hsa_queue_t
struct hsa_queue {
    u32 type, features;
    struct aql *ring;
    struct signal *doorbell;
    u32 slots, reserved; // slots is a power of two
    u64 id;
};

// symbols.c

// A kernel's name. Each is kept once, and never freed.
struct symbol {
    struct symbol *next;
    u32 id;
    ino_t sent_on;         // The inode of the channel on which the name has been sent.
    struct resources sent; // The resources that were last sent there.
    char name[];
};
struct kernel {
    struct symbol *symbol; // It is never NULL: an unknown kernel has an empty name.
    struct resources resources;
};
void symbols_hook(void **table);
struct kernel kernel_find(u64 kernel_object); // Only the registers are filled in among the resources.

// queues.c

// Which thread reserved a slot, and when.
struct launch {
    u64 index, ns;
    u32 tid;
};

// How far a queue is with the packet that switches counting on.
enum counting_step { COUNTING_SETTLED, COUNTING_OWED, COUNTING_DEFERRED, COUNTING_WRITTEN };

// One of the application's queues.
struct queue {
    struct hsa_queue *hsa; // It is NULL in an entry that is not in use.
    struct signal *doorbell;
    u64 agent;
    u32 gpu_id, users;
    bool is_compute;
    u64 pause_index; // The write index when the application last asked for a pause.

    // These belong to counting.c, and change under its lock.
    enum counting_step counting;
    u64 counting_index;    // The slot that the counting packet takes.
    u64 counting_commands; // The address of the PM4 commands to which that packet points.

    // These belong to shadow.c, and change under this lock.
    pthread_mutex_t lock;
    struct launch *launches; // Indexed by a slot's index and launch_mask. It is NULL unless the queue is shadowed.
    u64 launch_mask;
    u64 reserved;            // The write index as the application sees it.
    u64 published;           // The write index as the GPU sees it.
    int credit;              // When it runs out, the queue is no longer shadowed. See shadow_poll.
    u64 untimed_end;         // The index after the last dispatch that was not timed because nothing was sampled.
    u64 wait_ns, watched_ns; // How long packets have lately waited in the ring, and when that was last measured.

    // The dispatches in flight, oldest first. They belong to flights.c, and change under its lock.
    struct flight *flights, **last_link;
};
enum { MAX_QUEUES = 1024 };
extern struct queue queues[MAX_QUEUES];
extern u32 queue_count; // No entry from this one on was ever used.
void queues_hook(void **core_table, void **amd_table, bool tracing);
struct queue *queue_find(const struct hsa_queue *hsa);
void queues_announce(struct channel *c); // Tells a new recorder of the queues that there are already.
void queues_poll(void);
bool queues_note_pending(void); // Remembers each queue's write index, and returns queues_pending.
bool queues_pending(void);      // Reports whether the GPU has yet to reach one of the remembered indexes.
void queues_forget(void);
void report_problem(enum queue_problem problem);

// attach.c and tool.c
bool recorder_may_come(void); // The process may be recorded later, whether or not it is now.
bool tool_loaded(void);       // A runtime has loaded the library as a tool.

// counting.c
bool counts_by_lock(const struct channel *c, const struct queue *q); // The channel may be NULL.
void counting_prepare(struct queue *q); // Leaves counting_commands 0 if counting cannot be switched on in this queue.
void counting_renew(struct queue *q);   // A new recorder has come.
void counting_insert(struct queue *q);  // The application is about to add to the write index.
void counting_settle(struct queue *q);  // The application has submitted packets.
void counting_forget(void);

// shadow.c. The index functions give the application's view, whether or not the queue is shadowed.
void shadow_hook(void **table);
u64 read_index(const struct hsa_queue *hsa);
u64 write_index(struct hsa_queue *hsa);
u64 write_index_swap(struct hsa_queue *hsa, u64 expected, u64 index);
bool shadow_begin(struct queue *q);
void shadow_end(struct queue *q);
bool shadow_ring(struct signal *doorbell); // Returns false if that is not the doorbell of a shadowed queue.
void shadow_poll(struct queue *q);

// flights.c. A flight is a dispatch from its submission until its times have been collected.

// A dispatch with all that is reported of it. Its symbol is in kernel, and its begin and end are in ticks.
struct timed {
    struct dispatch dispatch;
    struct kernel kernel;
    u64 agent;
};

// Flights are numbered in the order of their submission.
struct backlog {
    u64 launched;          // The number of flights so far.
    u64 oldest;            // The number of the first that has not been collected, or launched if there is none.
    struct symbol *symbol; // The name of that kernel, or NULL.
    u32 gpu_id;            // The GPU of that kernel.
};
bool flight_begin(struct queue *q, const struct timed *timed, struct aql *packet); // False if it cannot be timed.
void signal_will_change(struct signal *signal);
void flights_end(struct queue *q);
size_t flights_collect(struct timed *out, size_t room);
struct backlog flights_backlog(void);
void flights_forget(void);

// signals.c
void signals_hook(void **table, bool tracing);

// reporter.c
bool reporter_start(bool tracing);
void reporter_stop(void);
void report_finished(void);
