// A tool that makes the runtime look like ROCm 10's to the tools after it: its AMD table has 712 bytes,
// and ends with hsa_amd_queue_create. The descriptor follows hsa_ext_amd.h, field by field.
#include "rocm10.h"

typedef uint32_t create_queue(uint64_t, uint32_t, uint32_t, void *, void *, uint32_t, uint32_t, void **);

const uint32_t HSA_AMD_TOOL_PRIORITY = 1;
static create_queue *create_old;
static void *amd[89];
static __thread uint16_t last_flags;

uint16_t rocm10_last_flags(void) { return last_flags; }

// As in ROCm 10, this does not go through the table's hsa_queue_create, and goes on after a failure.
static uint32_t create(uint64_t agent, struct descriptor *d, uint32_t count) {
    uint32_t failure = 0;
    for (; count--; d++) {
        d->queue = NULL;
        last_flags = d->flags;
        uint32_t slots = d->ring_bytes / 64;
        failure |= create_old(agent, slots, d->type, d->on_error, d->data, d->private_size, ~0u, &d->queue);
    }
    return failure;
}

uint32_t hsa_amd_queue_create(uint64_t agent, struct descriptor *descriptors, uint32_t count) {
    return ((__typeof__(create) *)amd[88])(agent, descriptors, count);
}

_Bool OnLoad(void ***tables) {
    uint32_t size = ((uint32_t *)tables[3])[1];
    CHECK(size < sizeof amd);
    memcpy(amd, tables[3], size);
    ((uint32_t *)amd)[1] = sizeof amd;
    amd[88] = create;
    create_old = tables[2][9];
    tables[3] = amd;
    return 1;
}
