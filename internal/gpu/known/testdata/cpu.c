// Runs one launch on the CPU, and prints what it did as JSON.
//
// Usage: cpu KERNEL GROUPS BUFFER_BYTES TICKS_PER_NAP < SLOT
//
// The slot is as the host prepares it for a GPU, with its two addresses counted from the buffer and from itself.
// The buffer is full of ones.
#define _GNU_SOURCE
#include "../c/kernels.c"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static u32x4 *buffer;
static u64 elements, distinct;
static char *used;

static void touch(const u32x4 *p) {
    u64 i = p - buffer;
    if (i >= elements) abort();
    distinct += !used[i], used[i] = 1;
}

// LDS has 32 banks, and serves half a wave at a time. That takes as many cycles as its busiest bank has words.
static u64 conflict_cycles_in_group(void) {
    u64 cycles = 0;
    for (u32 half = 0; half < 256; half += 32) {
        u32 words[32] = {0}, most = 1;
        for (u32 i = half; i < half + 32; i++) {
            u32 earlier = half;
            while (lds_words[earlier] != lds_words[i]) earlier++;
            u32 *bank = &words[(u64)lds_words[i] / 4 % 32];
            if (earlier == i && ++*bank > most) most = *bank;
        }
        cycles += most - 1;
    }
    return cycles;
}

int main(int argc, char **argv) {
    union {
        struct { u64 buffer, result; u32 mask, first, rounds, one; };
        unsigned char bytes[64];
    } slot;
    if (argc != 5 || fread(&slot, sizeof slot, 1, stdin) != 1) return 2;
    void (*kernel)(u32x4 *, struct result *, u32, u32, u32, u32) = dlsym(RTLD_DEFAULT, argv[1]);
    u32 groups = atol(argv[2]);
    elements = atol(argv[3]) / 16, ticks_per_nap = atol(argv[4]);
    buffer = malloc(elements * 16), used = calloc(elements, 1);
    for (u64 i = 0; i < elements; i++) buffer[i] = (u32x4){1, 1, 1, 1};

    struct result *result = (struct result *)(slot.bytes + slot.result);
    for (this_group = 0; this_group < groups; this_group++)
        for (this_item = 0; this_item < 256; this_item++)
            ticks = 1000, kernel(buffer + slot.buffer, result, slot.mask, slot.first, slot.rounds, slot.one);
    for (u64 i = 0; i < elements; i++)
        if (buffer[i][0] != 1 || buffer[i][3] != 1) abort();

    printf("{\"ReadBytes\": %lu, \"WriteBytes\": %lu, \"MatrixFLOPs\": %lu, \"VectorFLOPs\": %lu, ", 16 * loads,
           16 * stores, matrix_lanes * 4 * 16 * 2, multiply_adds * 2);
    printf("\"ConflictCycles\": %lu, \"DistinctBytes\": %lu, \"Naps\": %lu, \"Slot\": [",
           lds_accesses / 256 * conflict_cycles_in_group(), 16 * distinct, naps);
    for (u32 i = 0; i < sizeof slot; i++) printf("%u%s", slot.bytes[i], i + 1 < sizeof slot ? "," : "]}\n");
}
