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

enum { MAX_GPUS = 16, MAX_XCCS = 8, FIRST_GPU_ID = 4000, NS_PER_TICK = 10 };

// config.c
struct gpu {
    int xccs, ses;
    int device; // partitions of one physical GPU have the same
};
extern struct gpu gpus[MAX_GPUS];
extern int gpu_count;
int gpu_index(u32 gpu_id);  // -1 if there is none
long knob(const char *name); // $MOCKKFD_<name>, or 0
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void fault(const char *format, ...) __attribute__((format(printf, 1, 2)));
u64 boot_ns(void);
u64 ticks_at(u64 ns);
u64 gpu_ticks(void);
void nap(long ns);

// memory.c
int memory_apertures(void *args);
int memory_allocate(void *args);
int memory_free(void *args);
int memory_map(void *args, bool mapped);
void *memory_for_gpu(int gpu, u64 address, size_t size, bool execute); // or a fault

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
    u64 kernel_ticks, dispatches, barriers;
    bool used, quit, counting;
    pthread_t thread;
};
int queue_create(void *args);
int queue_destroy(u32 id);
void queue_mapped(u64 offset, void *address, size_t size);
void queue_unmapped(u64 address);
bool queue_idle(struct queue *q, unsigned *rounds); // false once the queue is being destroyed

// pm4.c
bool pm4_run(struct queue *q, const u32 *ib, u32 dwords); // false if the queue was destroyed first

// sampler.c: the registers that shape a sample.
enum { MAX_LANES = 16 * 32 * 9 };
struct sampler {
    u32 interval, lanes;
    u16 base[MAX_XCCS][MAX_LANES];
    bool varies[MAX_LANES];
};
void sampler_write(int gpu, u32 reg, u32 value);
void sampler_latch(int gpu, struct sampler *s);
void sampler_sample(const struct sampler *s, int xcc, u64 ticks, u16 *segment);

// spm.c
int spm_ioctl(void *args);
void spm_run(int gpu, bool running);

// profiler.c
int profiler_ioctl(unsigned number, void *args);
