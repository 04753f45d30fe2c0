// The packet processor: a thread for each AQL queue. Kernels take time but compute nothing.
#include "mock.h"

#include <sched.h>
#include <signal.h>

enum { MAX_QUEUES = 256, QUEUE_AQL = 2 };
enum { VENDOR = 0, INVALID = 1, DISPATCH = 2, BARRIER_AND = 3, BARRIER_OR = 5 };
enum { FORMAT_IB = 1, FORMAT_BARRIER_VALUE = 2 };

// amd_signal_t
struct signal {
    int64_t kind, value;
    u64 mailbox;
    u32 event, pad;
    u64 begin_ticks, end_ticks;
};

// When a packet began and ended. The end is 0 until it is known.
struct times {
    u64 begin_ticks, end_ticks;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct queue queues[MAX_QUEUES];
static u64 *doorbells[MAX_GPUS];

static u64 doorbell_offset(int gpu) { return 1ull << 42 | (u64)gpu << 20; }

// A doorbell starts as all ones, because the first ring writes 0.
void queue_mapped(u64 offset, void *address, size_t size) {
    for (int gpu = 0; gpu < gpu_count; gpu++)
        if (offset == doorbell_offset(gpu)) STORE(&doorbells[gpu], memset(address, 0xFF, size));
}

void queue_unmapped(u64 address) {
    for (int gpu = 0; gpu < gpu_count; gpu++)
        if (address == (u64)LOAD(&doorbells[gpu])) STORE(&doorbells[gpu], NULL);
}

bool queue_idle(struct queue *q, unsigned *rounds) {
    if (++*rounds < 20) sched_yield();
    else sleep_ns(*rounds < 200 ? 50000 : 500000);
    return !LOAD(&q->quit);
}

static int64_t value_of(u64 signal) { return LOAD(&((struct signal *)signal)->value); }

static bool is_blocked(const u32 *packet) {
    const u64 *fields = (const u64 *)packet;
    if ((packet[0] & 0xFF) == VENDOR) {
        if (!fields[1]) return false;
        int64_t value = value_of(fields[1]) & fields[3], wanted = fields[2];
        bool met[] = {value == wanted, value != wanted, value < wanted, value >= wanted};
        return !met[packet[8] & 3];
    }
    int named = 0, done = 0;
    for (int i = 1; i <= 5; i++) named += fields[i] != 0, done += fields[i] && !value_of(fields[i]);
    return (packet[0] & 0xFF) == BARRIER_AND ? done < named : named && !done;
}

// A kernel with a grid of x by y by SEQUENCE_Z is number x of sequence y, which starts again after
// SEQUENCE_LENGTH. Whatever queue it comes on, it must be the next.
static void check_sequence(const u32 *grid) {
    enum { SEQUENCE_Z = 77, SEQUENCE_LENGTH = 1000, SEQUENCES = 64 };
    static u32 last[SEQUENCES];
    if (grid[2] != SEQUENCE_Z || grid[1] >= SEQUENCES) return;
    u32 before = __atomic_exchange_n(&last[grid[1]], grid[0], __ATOMIC_ACQ_REL);
    if (grid[0] != before % SEQUENCE_LENGTH + 1) fault("kernel %u of sequence %u follows %u", grid[0], grid[1], before);
    if (grid[0] == SEQUENCE_LENGTH) log_event("sequence number=%u", grid[1]);
}

// Faults on a dispatch that breaks the ABI, or whose code or arguments the GPU could not reach. A kernel of
// package known begins its arguments with a buffer, a result and the mask of the buffer's 16-byte elements.
static void check_known_kernel(struct queue *q, const u32 *packet) {
    struct arguments { u64 buffer, result; u32 mask; };
    const u64 *fields = (const u64 *)packet;
    if (fields[4] % 64 || fields[5] % 16 || packet[0] >> 16 != 1 || packet[2] != 1 || packet[1] >> 16 != 1 ||
        packet[3] % (packet[1] & 0xFFFF) || packet[4] != 1 || packet[5] != 1 || fields[6])
        fault("malformed dispatch packet");
    memory_for_gpu(q->gpu, fields[4], 64, true); // It holds nothing, since the runtime copies it with a kernel.
    const struct arguments *a = memory_for_gpu(q->gpu, fields[5], 32, false);
    memory_for_gpu(q->gpu, a->buffer, (a->mask + 1ull) * 16, false);
    memory_for_gpu(q->gpu, a->result, 24, false);
}

// A kernel with ENDLESS_Z in its grid never ends. One with KIND_Z + n is of kind n, and the counters follow
// it. Its end is fixed in advance, so that a late wake-up of this thread cannot put it at odds with them.
static bool run_kernel(struct queue *q, const u32 *packet, struct times *times) {
    enum { ENDLESS_Z = 99, KIND_Z = 100 };
    u32 kind = packet[5] - KIND_Z;
    if (kind && kind < ACTIVITY_KINDS && activity_enabled()) {
        times->end_ticks = times->begin_ticks + q->kernel_ticks;
        activity_add(q->gpu, kind, times->begin_ticks, times->end_ticks);
    }
    check_sequence(packet + 3);
    // The runtime's own queues, on which it copies code, are smaller than that of a launcher.
    bool known = q->known_kernels && q->slots == 4096;
    if (known) check_known_kernel(q, packet);
    if (!q->dispatches++)
        log_event("dispatch gpu=%d queue=%d counting=%d grid=%u", q->gpu, q->id, q->counting, packet[3]);
    for (u64 end = gpu_ticks() + 1 + q->kernel_ticks, now; (now = gpu_ticks()) < end;)
        if (end - now > 100000 / NS_PER_TICK) sleep_ns(50000);
    for (unsigned rounds = 0; packet[5] == ENDLESS_Z || (known && q->dispatches == q->hang_kernel);)
        if (!queue_idle(q, &rounds)) return false;
    return true;
}

static bool execute(struct queue *q, const u32 *packet, struct times *times) {
    u32 type = packet[0] & 0xFF, format = packet[0] >> 16 & 0xFF;
    if (type == DISPATCH) return run_kernel(q, packet, times);
    if (type == VENDOR && format == FORMAT_IB) {
        u32 dwords = packet[4] & 0xFFFFF;
        if (packet[1] != 0xC0023F00 || !(packet[4] >> 23 & 1) || packet[5] != 10) fault("malformed IB packet");
        return pm4_run(q, memory_for_gpu(q->gpu, packet[2] | (u64)packet[3] << 32, dwords * 4, true), dwords);
    }
    if (type != BARRIER_AND && type != BARRIER_OR && !(type == VENDOR && format == FORMAT_BARRIER_VALUE))
        fault("unknown AQL header %#x", packet[0]);
    q->barriers++;
    for (unsigned rounds = 0; is_blocked(packet);)
        if (!queue_idle(q, &rounds)) return false;
    return true;
}

static void complete(struct queue *q, u32 *packet, struct signal *signal, struct times times) {
    if (!times.end_ticks) times.end_ticks = gpu_ticks();
    if (signal && q->profiling) signal->begin_ticks = times.begin_ticks, signal->end_ticks = times.end_ticks;
    if (q->log_kernels && (packet[0] & 0xFF) == DISPATCH)
        log_event("kernel gpu=%d grid=%u workgroup=%u signal=%d begin=%lu end=%lu", q->gpu, packet[3],
                  packet[1] & 0xFFFF, signal != NULL, times.begin_ticks, times.end_ticks);
    STORE(packet, INVALID);
    STORE(q->read_index, *q->read_index + 1);
    if (!signal) return;
    u32 event = signal->mailbox ? signal->event : 0; // its owner may free it once it changes
    __atomic_fetch_sub(&signal->value, 1, __ATOMIC_ACQ_REL);
    if (event) event_set(event);
}

// The firmware reads the queue's profiling bit at its first packet, and not again.
static void latch_profiling(struct queue *q) {
    const u32 *properties = (const u32 *)((char *)q->read_index + 52);
    if (!q->latched) q->profiling = LOAD(properties) >> 3 & 1;
    q->latched = true;
}

// A ring wakes the queue, whatever its value, and it then runs until it has reached the write index.
static bool has_work(struct queue *q, bool *awake) {
    u64 *page = LOAD(&doorbells[q->gpu]);
    if (!*awake && page && LOAD(&page[q->id]) != UINT64_MAX)
        *awake = __atomic_exchange_n(&page[q->id], UINT64_MAX, __ATOMIC_SEQ_CST) != UINT64_MAX;
    *awake = *awake && *q->read_index < LOAD(q->write_index);
    return *awake;
}

static void *process(void *arg) {
    struct queue *q = arg;
    pthread_setname_np(pthread_self(), "mockgpu");
    bool awake = false;
    for (unsigned rounds = 0;;) {
        u32 *packet = q->ring + *q->read_index % q->slots * 16;
        if (!has_work(q, &awake) || (LOAD(packet) & 0xFF) == INVALID) {
            if (!queue_idle(q, &rounds)) return NULL;
            continue;
        }
        latch_profiling(q);
        struct times times = {.begin_ticks = gpu_ticks()};
        struct signal *signal = (struct signal *)((u64 *)packet)[7]; // a later change comes too late
        if (!execute(q, packet, &times)) return NULL;
        complete(q, packet, signal, times);
        rounds = 0;
    }
}

int queue_create(void *raw) {
    struct { u32 *ring; u64 *write, *read, doorbell; u32 ring_size, gpu_id, type, share, priority, id; } *args = raw;
    int gpu = gpu_index(args->gpu_id), id = 0;
    if (gpu < 0 || args->type != QUEUE_AQL) return EINVAL; // without SDMA the runtime copies with kernels
    pthread_mutex_lock(&lock);
    while (queues[id].used)
        if (++id == MAX_QUEUES) fault("too many queues");
    struct queue *q = &queues[id];
    *q = (struct queue){.id = id, .gpu = gpu, .ring = args->ring, .slots = args->ring_size / 64,
                        .read_index = args->read, .write_index = args->write, .used = true};
    q->kernel_ticks = setting("KERNEL_NS") / NS_PER_TICK;
    q->log_kernels = setting("LOG_KERNELS");
    q->known_kernels = setting("KNOWN_KERNELS");
    q->hang_kernel = setting("HANG_KERNEL");
    if (LOAD(&doorbells[gpu])) STORE(&doorbells[gpu][id], UINT64_MAX);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&q->thread, NULL, process, q);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_mutex_unlock(&lock);
    args->id = id;
    args->doorbell = doorbell_offset(gpu) + 8 * id;
    return error;
}

int queue_destroy(u32 id) {
    if (id >= MAX_QUEUES) return EINVAL;
    STORE(&queues[id].quit, true);
    pthread_join(queues[id].thread, NULL);
    log_event("destroy-queue gpu=%d queue=%u dispatches=%lu barriers=%lu", queues[id].gpu, id,
              queues[id].dispatches, queues[id].barriers);
    pthread_mutex_lock(&lock);
    queues[id].used = false;
    pthread_mutex_unlock(&lock);
    return 0;
}
