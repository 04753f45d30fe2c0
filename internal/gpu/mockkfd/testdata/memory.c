// GPU memory is host memory at the same address. Only the rights are tracked.
#include "mock.h"

enum { MAX_ALLOCATIONS = 1 << 16, EXECUTABLE = 1 << 30 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct allocation {
    u64 address, size; // size 0 marks a free entry
    u32 flags, mapped; // a bit for each GPU
} allocations[MAX_ALLOCATIONS];
static u64 allocation_count;

int memory_apertures(void *raw) {
    struct aperture { u64 lds[2], scratch[2], vm[2]; u32 gpu_id, pad; };
    struct { struct aperture *list; u32 count; } *args = raw;
    for (u32 i = 0; i < args->count && i < (u32)gpu_count; i++)
        args->list[i] = (struct aperture){{1ull << 48, 1ull << 48 | UINT32_MAX}, {2ull << 48, 2ull << 48 | UINT32_MAX},
                                          {0x10000, (1ull << 47) - 1}, FIRST_GPU_ID + i, 0};
    args->count = gpu_count;
    return 0;
}

int memory_allocate(void *raw) {
    struct { u64 address, size, handle, offset; u32 gpu_id, flags; } *args = raw;
    pthread_mutex_lock(&lock);
    u64 i = 0;
    while (i < allocation_count && allocations[i].size) i++;
    if (i == MAX_ALLOCATIONS) fault("too many allocations");
    if (i == allocation_count) allocation_count++;
    allocations[i] = (struct allocation){args->address, args->size, args->flags, 0};
    args->handle = i + 1;
    args->offset = args->handle << 12;
    pthread_mutex_unlock(&lock);
    return 0;
}

int memory_free(void *raw) {
    u64 i = *(u64 *)raw - 1;
    if (i >= MAX_ALLOCATIONS) return EINVAL;
    pthread_mutex_lock(&lock);
    allocations[i].size = 0;
    queue_unmapped(allocations[i].address);
    pthread_mutex_unlock(&lock);
    return 0;
}

int memory_map(void *raw, bool mapped) {
    struct { u64 handle; u32 *gpu_ids, count, done; } *args = raw;
    if (args->handle - 1 >= MAX_ALLOCATIONS) return EINVAL;
    u32 *bits = &allocations[args->handle - 1].mapped;
    pthread_mutex_lock(&lock);
    for (; args->done < args->count; args->done++) {
        int gpu = gpu_index(args->gpu_ids[args->done]);
        if (gpu >= 0) *bits = mapped ? *bits | 1u << gpu : *bits & ~(1u << gpu);
    }
    pthread_mutex_unlock(&lock);
    return 0;
}

void *memory_for_gpu(int gpu, u64 address, size_t size, bool execute) {
    bool allowed = false;
    pthread_mutex_lock(&lock);
    for (struct allocation *a = allocations; a < allocations + allocation_count && !allowed; a++)
        allowed = address >= a->address && address + size <= a->address + a->size && a->mapped >> gpu & 1 &&
                  (!execute || a->flags & EXECUTABLE);
    pthread_mutex_unlock(&lock);
    if (!allowed) fault("gpu=%d may not %s %zu bytes at %#lx", gpu, execute ? "execute" : "access", size, address);
    return (void *)address;
}
