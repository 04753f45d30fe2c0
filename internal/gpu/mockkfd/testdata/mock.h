// A stand-in for the amdgpu kernel driver and its GPUs, loaded with LD_PRELOAD beneath AMD's
// runtime. Each process has its own; they share only the clock. Handlers return 0 or an errno.
#pragma once
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;

#define LOAD(p) __atomic_load_n(p, __ATOMIC_ACQUIRE)
#define STORE(p, v) __atomic_store_n(p, v, __ATOMIC_RELEASE)

enum { MAX_GPUS = 16, MAX_XCCS = 8, FIRST_GPU_ID = 4000, NS_PER_TICK = 10, CYCLES_PER_TICK = 21 };

// config.c
struct gpu {
    int xccs, ses;
    int device; // The partitions of one physical GPU have the same device.
};
extern struct gpu gpus[MAX_GPUS];
extern int gpu_count;
int gpu_index(u32 gpu_id);      // Returns -1 if there is no such GPU.
long setting(const char *name); // Returns the number in $MOCKKFD_<name>, or 0.
void log_event(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void fault(const char *format, ...) __attribute__((format(printf, 1, 2)));
u64 boot_ns(void);
u64 ticks_at(u64 ns);
u64 gpu_ticks(void);
void sleep_ns(long ns);

// memory.c
int memory_apertures(void *args);
int memory_allocate(void *args);
int memory_free(void *args);
int memory_map(void *args, bool mapped);
void *memory_for_gpu(int gpu, u64 address, size_t size, bool execute); // Faults if the GPU has no such right.

// events.c
int event_create(void *args);
int event_destroy(u32 id);
int event_set(u32 id);
int event_reset(u32 id);
int event_wait(void *args);

// queue.c
struct queue {
    int id, gpu;
    u32 *ring;
    u64 slots, *read_index, *write_index;
    u64 kernel_ticks, dispatches, barriers, hang_kernel;
    bool used, quit, counting;
    bool latched, profiling; // The profiling bit is read once, at the queue's first packet.
    bool log_kernels, known_kernels;
    pthread_t thread;
};
int queue_create(void *args);
int queue_destroy(u32 id);
void queue_mapped(u64 offset, void *address, size_t size);
void queue_unmapped(u64 address);
bool queue_idle(struct queue *q, unsigned *rounds); // Waits a little. Returns false once the queue is being destroyed.

// activity.c
enum { ACTIVITY_KINDS = 4 }; // Kind 0 is an idle GPU.
bool activity_enabled(void);
void activity_add(int gpu, u32 kind, u64 begin_ticks, u64 end_ticks);
void activity_during(int gpu, u64 begin_ticks, u64 end_ticks, u64 ticks_by_kind[ACTIVITY_KINDS]);
void activity_rates(u32 block, u32 event, double rates[ACTIVITY_KINDS]);

// pm4.c
bool pm4_run(struct queue *q, const u32 *ib, u32 dwords); // Returns false if the queue was destroyed first.

// sampler.c: the registers that shape a sample.
enum { MAX_LANES = 16 * 32 * 9 };
struct sampler {
    u32 interval, lanes;
    u16 base[MAX_XCCS][MAX_LANES];
    bool varies[MAX_LANES];

    // These are used only when the counts follow the kernels.
    bool follows_kernels;
    struct counter {
        int block, event, se, instance; // The block is -1 in a lane that holds no counter.
        bool high;                      // The lane holds the upper half of a 32-bit count.
        double rates[ACTIVITY_KINDS];   // The count in a cycle, for each kind of kernel.
        u64 total;                      // The sum of its counts in all samples that were taken, on all XCCs.
    } counters[MAX_LANES];
    // The latest sample, the time that each kind of kernel had in it, and how many like it the totals lack.
    u16 latest[MAX_LANES];
    u64 ticks_by_kind[ACTIVITY_KINDS], repeats;
};
void sampler_write(int gpu, u32 reg, u32 value);
void sampler_latch(int gpu, struct sampler *s);
void sampler_sample(struct sampler *s, int gpu, int xcc, u64 ticks, u16 *segment);
void sampler_log_totals(struct sampler *s, int gpu);

// spm.c
int spm_ioctl(void *args);
void spm_run(int gpu, bool running);

// profiler.c
int profiler_ioctl(unsigned number, void *args);
