// Another tool. It has the runtime intercept every queue, and passes each packet on untouched.
// It is loaded before rocspm's library or after it, by PRIORITY, and prints how many dispatches it saw.
#include "program.h"

typedef uint32_t create_queue(uint64_t, uint32_t, uint32_t, void *, void *, uint32_t, uint32_t, void **);
typedef void write_packets(const void *packets, uint64_t count);

const uint32_t HSA_AMD_TOOL_PRIORITY = PRIORITY;
static void **amd;
static long dispatches;

static void on_packets(const uint8_t *packets, uint64_t count, uint64_t index, void *data, write_packets *write) {
    (void)index, (void)data;
    for (uint64_t i = 0; i < count; i++) __atomic_add_fetch(&dispatches, packets[64 * i] == 2, __ATOMIC_RELAXED);
    write(packets, count);
}

static uint32_t create(uint64_t agent, uint32_t slots, uint32_t type, void *on_error, void *data, uint32_t a,
                       uint32_t b, void **out) {
    uint32_t status = ((create_queue *)amd[39])(agent, slots, type, on_error, data, a, b, out);
    return status ? status : ((uint32_t(*)(void *, void *, void *))amd[40])(*out, on_packets, 0);
}

_Bool OnLoad(void ***tables) {
    amd = tables[3];
    tables[2][9] = create;
    return 1;
}

void OnUnload(void) { printf("%ld\n", dispatches); }
