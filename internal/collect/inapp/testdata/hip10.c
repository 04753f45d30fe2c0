// A tool that makes an older HIP create its queues as the HIP of ROCm 10.2 does. It is loaded last, so it lies
// between HIP and the other tools, and it needs rocm10.c beneath them.
//
// That HIP calls hsa_amd_queue_create, and asks for the ring in device memory unless DEBUG_CLR_AQL_DEV_QUEUE
// is 0. It then reads the flags back, to learn how it must write its packets.
#include "rocm10.h"

const uint32_t HSA_AMD_TOOL_PRIORITY = 5000;

static uint32_t create(uint64_t agent, uint32_t slots, uint32_t type, void *on_error, void *data,
                       uint32_t private_size, uint32_t group_size, void **out) {
    (void)group_size;
    const char *setting = getenv("DEBUG_CLR_AQL_DEV_QUEUE");
    struct descriptor d = {
        .version = 1, .flags = setting && !atoi(setting) ? 0 : RING_IN_DEVICE_MEMORY, .ring_bytes = 64 * slots,
        .on_error = on_error, .data = data, .type = type, .private_size = private_size,
    };
    uint32_t status = hsa_amd_queue_create(agent, &d, 1);
    CHECK(status || d.flags == rocm10_last_flags());
    *out = d.queue;
    return status;
}

_Bool OnLoad(void ***tables) {
    tables[2][9] = create;
    return 1;
}
