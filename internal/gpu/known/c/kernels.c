// Kernels whose work is known exactly. Run .ci/kernels after changing them.
//
// They must be harmless on any node, so all keep to these rules:
//   - Each has one loop that is not unrolled, and no argument can make it run for more than MOST_ROUNDS.
//   - Every index into the buffer is masked, so no grid, argument or content of memory can lead outside it.
//   - No workgroup waits for another, or for the host. None uses scratch, atomics or calls.
#include <gpu.h>

enum { WORKGROUP = 256, WAVE = 64, MOST_ROUNDS = 1 << 16 };

// What the first work-item of a launch leaves for the host.
struct result {
    u64 begin_ticks, end_ticks;
    u32 value, done;
};

// Every kernel takes these. The buffer has mask + 1 elements, a power of two. The host always passes 1 as one,
// which the compiler cannot know, and so cannot work out any result in advance.
#define PARAMETERS GLOBAL u32x4 *buffer, GLOBAL struct result *result, u32 mask, u32 first, u32 rounds, u32 one

struct job {
    GLOBAL u32x4 *buffer;
    u32 mask, first, rounds, one;
    u64 begin_ticks;
};

// Returns the element that this work-item moves in step i of a round. A workgroup moves 16 KiB in each round,
// and the grid covers consecutive bytes, starting at round number first.
static inline GLOBAL u32x4 *element(struct job j, u32 round, u32 i) {
    return &j.buffer[(((j.first + group() * j.rounds + round) * 4 + i) * WORKGROUP + item()) & j.mask];
}

static inline u32 reads(struct job j) {
    u32x4 sum = {0};
#pragma nounroll
    for (u32 r = 0; r < j.rounds; r++)
        sum += load(element(j, r, 0)) + load(element(j, r, 1)) + load(element(j, r, 2)) + load(element(j, r, 3));
    return sum[0] + sum[1] + sum[2] + sum[3];
}

// Sets every word to one, which the kernels that read rely on for their results.
static inline u32 writes(struct job j) {
    const u32x4 ones = {j.one, j.one, j.one, j.one};
#pragma nounroll
    for (u32 r = 0; r < j.rounds; r++)
        for (u32 i = 0; i < 4; i++) store(element(j, r, i), ones);
    return j.rounds;
}

// Each lane loads from a cache line of its own, within 1 MiB that stays in L2, which crowds the address unit.
static inline u32 scatters(struct job j) {
    u32 sum = 0;
#pragma nounroll
    for (u32 r = 0; r < j.rounds; r++)
        for (u32 i = 0; i < 4; i++)
            sum += load_word(&j.buffer[((r * 4 + i) * WORKGROUP + item()) * 8 & 0xFFFF & j.mask]);
    return sum;
}

// Each load needs the one before it, so the waves do little but wait.
static inline u32 chases(struct job j) {
    u32 steps = 0;
#pragma nounroll
    for (u32 r = 0; r < j.rounds; r++)
        steps += load_word(&j.buffer[((group() * j.rounds + steps) * 4 + item() / WAVE) * 8 & j.mask]);
    return steps;
}

static inline u32 multiplies_matrices(struct job j) {
    const float start = j.one;
    f32x4 a = {start}, b = {start * 2}, c = {start * 3}, d = {start * 4};
#pragma nounroll
    for (u32 r = 0; r < j.rounds; r++) a = matrix_f16(a), b = matrix_bf16(b), c = matrix_f16(c), d = matrix_bf16(d);
    return a[0] + b[0] + c[0] + d[0];
}

static inline u32 multiplies_vectors(struct job j) {
    const float one = j.one;
    float x[8];
    for (u32 i = 0; i < 8; i++) x[i] = item() + i;
#pragma nounroll
    for (u32 r = 0; r < j.rounds; r++)
#pragma unroll
        for (u32 i = 0; i < 32; i++) x[i % 8] = multiply_add(x[i % 8], one, one);
    return x[0] + x[1] + x[2] + x[3] + x[4] + x[5] + x[6] + x[7];
}

// The lanes of a wave use words that lie 256 bytes apart, and so in one bank, whether there are 32 banks or 64.
static inline u32 conflicts(struct job j) {
    static LDS u32 words[WAVE * 64] UNINITIALIZED;
    LDS u32 *own = &words[item() % WAVE * 64 + item() / WAVE];
    u32 sum = 0;
    lds_store(own, j.one);
#pragma nounroll
    for (u32 r = 0; r < j.rounds; r++) sum += lds_load(own);
    return sum;
}

// Keeps the workgroup's waves resident for 16 ticks of the clock a round. At 100 MHz a nap is longer than that, so
// the count of rounds ends the loop only if the clock is slow. One wave reads the clock, and the others wait.
static inline u32 spins(struct job j) {
    if (item() < WAVE) {
#pragma nounroll
        for (u32 r = 0; r < j.rounds && now() - j.begin_ticks < 16 * j.rounds; r++) nap();
    }
    barrier();
    return j.rounds;
}

// No work gives the value ~0. But the compiler cannot tell, so it keeps the work of every work-item.
#define DEFINE(name, work)                                                                               \
    KERNEL name(PARAMETERS) {                                                                            \
        struct job j = {buffer, mask, first, rounds < MOST_ROUNDS ? rounds : MOST_ROUNDS, one, 0};       \
        if (work == spins) j.begin_ticks = now();                                                        \
        u32 value = work(j);                                                                             \
        if ((group() == 0 && item() == 0) || value == ~0u)                                               \
            *result = (struct result){j.begin_ticks, work == spins ? now() : 0, value, 1};               \
    }

// A report sums the calls of a name, so each use of some work has a name of its own.
DEFINE(rocspm_read, reads)
DEFINE(rocspm_short_read, reads)
DEFINE(rocspm_evict, reads)
DEFINE(rocspm_write, writes)
DEFINE(rocspm_short_write, writes)
DEFINE(rocspm_strided, scatters)
DEFINE(rocspm_chase, chases)
DEFINE(rocspm_matrix, multiplies_matrices)
DEFINE(rocspm_vector, multiplies_vectors)
DEFINE(rocspm_few_groups, multiplies_vectors)
DEFINE(rocspm_lds, conflicts)
DEFINE(rocspm_resident, spins)
DEFINE(rocspm_pulse, spins)
DEFINE(rocspm_timer, spins)
DEFINE(rocspm_pause, spins)
DEFINE(rocspm_empty, spins)
