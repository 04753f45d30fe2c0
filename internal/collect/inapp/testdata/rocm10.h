#include "program.h"

#include <stddef.h>

// hsa_amd_queue_create_desc_t, version 1.
struct descriptor {
    uint16_t version, flags;
    uint8_t engine;
    uint32_t ring_bytes, priority;
    void *on_error, *data, *queue, *cu_mask;
    uint32_t type, private_size, cu_mask_bits, reserved[3], traffic_class, more_reserved[5];
};

_Static_assert(sizeof(struct descriptor) == 96 && offsetof(struct descriptor, queue) == 32, "AMD's layout");
_Static_assert(offsetof(struct descriptor, type) == 48 && offsetof(struct descriptor, traffic_class) == 72, "too");

WEAK uint32_t hsa_amd_queue_create(uint64_t agent, struct descriptor *descriptors, uint32_t count);

enum { RING_IN_DEVICE_MEMORY = 1, INDEXES_IN_DEVICE_MEMORY = 2 };
enum { ENGINE_SDMA = 1 };

// This is not AMD's. It returns the flags with which the stand-in made this thread's last queue.
WEAK uint16_t rocm10_last_flags(void);
