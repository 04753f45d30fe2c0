// A tool that has the runtime intercept every queue, and passes each packet on untouched.
#include <stdint.h>

typedef uint32_t create_queue(uint64_t, uint32_t, uint32_t, void *, void *, uint32_t, uint32_t, void **);

const uint32_t HSA_AMD_TOOL_PRIORITY = 1;
static void **amd;

static void on_packets(const void *packets, uint64_t count, uint64_t index, void *data, void (*write)(const void *, uint64_t)) {
    (void)index, (void)data;
    write(packets, count);
}

static uint32_t create(uint64_t agent, uint32_t slots, uint32_t type, void *on_error, void *data, uint32_t a, uint32_t b, void **out) {
    uint32_t status = ((create_queue *)amd[39])(agent, slots, type, on_error, data, a, b, out);
    return status ? status : ((uint32_t(*)(void *, void *, void *))amd[40])(*out, on_packets, 0);
}

_Bool OnLoad(void ***tables) {
    amd = tables[3];
    tables[2][9] = create;
    return 1;
}
