// The driver's SPM ioctl, revision 0.4. No thread samples: each call first makes up what the
// hardware and the driver's polling thread would have done since the one before.
#include "mock.h"

enum { ACQUIRE, RELEASE, SET_BUFFER };
enum { RING_SIZE = 4 << 20, HEADER_SIZE = 32 };

struct stream {
    char *ring, *slice;
    u64 head, tail; // bytes ever written to the ring and read from it
    u32 copied, loss;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct unit {
    bool acquired, running, used; // used: started since it was acquired
    u32 slice_size;
    u64 cycles, until_cycles; // Samples have been taken up to the first, and are due up to the second.
    u64 samples, dropped;
    long acquires, swaps;
    struct sampler sampler;
    struct stream streams[MAX_XCCS];
} units[MAX_GPUS];

static u64 smaller(u64 a, u64 b) { return a < b ? a : b; }

// The copy is cut at the slice's end with no regard to samples.
static void copy_out(struct unit *u, struct stream *s) {
    while (s->slice && s->tail < s->head) {
        u64 at = s->tail % RING_SIZE, room = u->slice_size - HEADER_SIZE - s->copied;
        u64 size = smaller(smaller(s->head - s->tail, RING_SIZE - at), room);
        if (!size) {
            s->loss = 1;
            return;
        }
        memcpy(s->slice + HEADER_SIZE + s->copied, s->ring + at, size);
        s->copied += size, s->tail += size;
    }
}

static bool make_room(struct unit *u, struct stream *s) {
    if (s->head - s->tail > RING_SIZE / 2) copy_out(u, s);
    return s->head - s->tail + 2 * u->sampler.lanes <= RING_SIZE;
}

static void take_sample(struct unit *u, int xcc) {
    struct stream *s = &u->streams[xcc];
    u64 size = 2 * u->sampler.lanes, at = s->head % RING_SIZE, first = smaller(size, RING_SIZE - at);
    if (!make_room(u, s)) {
        s->loss = 1, u->dropped++;
        return;
    }
    u16 segment[MAX_LANES];
    sampler_sample(&u->sampler, u - units, xcc, u->cycles / CYCLES_PER_TICK, segment);
    memcpy(s->ring + at, segment, first);
    memcpy(s->ring, (char *)segment + first, size - first);
    s->head += size, u->samples++;
}

// With NO_LOSS, samples for which the rings have no room are made by a later call, which no hardware can do.
// All the rings fill alike, so the first stands for the others.
static void catch_up(int gpu) {
    struct unit *u = &units[gpu];
    bool no_loss = setting("NO_LOSS");
    if (u->running) u->until_cycles = gpu_ticks() * CYCLES_PER_TICK;
    while (u->until_cycles && u->cycles + u->sampler.interval <= u->until_cycles) {
        if (no_loss && !make_room(u, u->streams)) return;
        u->cycles += u->sampler.interval;
        for (int xcc = 0; xcc < gpus[gpu].xccs; xcc++) take_sample(u, xcc);
    }
}

void spm_run(int gpu, bool running) {
    struct unit *u = &units[gpu];
    pthread_mutex_lock(&lock);
    catch_up(gpu);
    if (running) {
        if (!u->streams[0].slice) fault("gpu=%d started before it had a buffer", gpu);
        if (u->used) fault("gpu=%d started again with no reset", gpu);
        u->used = true;
        sampler_latch(gpu, &u->sampler);
        u->cycles = gpu_ticks() * CYCLES_PER_TICK;
        log_event("start gpu=%d interval=%u segment=%u ticks=%lu", gpu, u->sampler.interval, 2 * u->sampler.lanes,
                  u->cycles / CYCLES_PER_TICK);
    } else if (u->running) {
        log_event("stop gpu=%d ticks=%lu", gpu, gpu_ticks());
    }
    u->running = running;
    pthread_mutex_unlock(&lock);
}

static int acquire(int gpu) {
    struct unit *u = &units[gpu];
    if (u->acquired || u->acquires++ < setting("BUSY_ACQUIRES")) return EBUSY;
    u->acquired = true;
    u->used = false;
    u->samples = u->dropped = 0;
    for (int xcc = 0; xcc < gpus[gpu].xccs; xcc++) u->streams[xcc] = (struct stream){.ring = malloc(RING_SIZE)};
    log_event("acquire gpu=%d", gpu);
    return 0;
}

static int release(int gpu) {
    struct unit *u = &units[gpu];
    u64 left = 0;
    for (struct stream *s = u->streams; s < u->streams + gpus[gpu].xccs; s++) {
        left += s->head - s->tail + s->copied;
        free(s->ring);
        *s = (struct stream){0};
    }
    if (u->used) sampler_log_totals(&u->sampler, gpu);
    u->acquired = u->running = false;
    u->until_cycles = 0;
    log_event("release gpu=%d samples=%lu dropped=%lu left=%lu", gpu, u->samples, u->dropped, left);
    return 0;
}

// Like one real driver, this leaves the counts in the arguments alone.
static int set_buffer(int gpu, char *buffer, u32 size, u32 timeout_ms) {
    struct unit *u = &units[gpu];
    u32 slice_size = size / gpus[gpu].xccs & ~31u;
    if (slice_size <= HEADER_SIZE) return EINVAL;
    if (timeout_ms || !buffer) fault("a swap that waits, or that resets the stream, can lose samples");
    if (++u->swaps == setting("FAIL_SWAP")) return EIO;
    struct stream *end = u->streams + gpus[gpu].xccs;
    for (struct stream *s = u->streams; s < end && s->slice; s++) {
        copy_out(u, s);
        memcpy(s->slice, (u32[8]){4, s->copied, s->loss}, HEADER_SIZE);
    }
    u->slice_size = slice_size;
    for (struct stream *s = u->streams; s < end; s++, buffer += slice_size) {
        s->slice = buffer, s->copied = s->loss = 0;
        copy_out(u, s);
    }
    log_event("swap gpu=%d", gpu);
    return 0;
}

int spm_ioctl(void *raw) {
    struct { char *buffer; u32 size, op, timeout_ms, gpu_id, copied, loss; } *args = raw;
    int gpu = gpu_index(args->gpu_id), error = EINVAL;
    if (gpu < 0 || setting("NO_SPM")) return EINVAL;
    pthread_mutex_lock(&lock);
    catch_up(gpu);
    if (args->op == ACQUIRE) error = acquire(gpu);
    if (args->op == RELEASE && units[gpu].acquired) error = release(gpu);
    if (args->op == SET_BUFFER && units[gpu].acquired)
        error = set_buffer(gpu, args->buffer, args->size, args->timeout_ms);
    pthread_mutex_unlock(&lock);
    return error;
}
