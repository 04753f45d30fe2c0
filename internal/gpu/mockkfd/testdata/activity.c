// What the GPUs have run, so that counts can follow kernels. The application runs the kernels and the
// recorder takes the samples, so their two mocks share a list of kernels, in the file $MOCKKFD_ACTIVITY.
#include "mock.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_KERNELS = 1 << 16 };

// A GPU's kernels must not overlap, so only one queue of each GPU may run those that have a kind.
static struct history {
    u64 count;
    struct { u64 begin_ticks, end_ticks, kind; } kernels[MAX_KERNELS];
} *histories;

static void map_histories(void) {
    const char *path = getenv("MOCKKFD_ACTIVITY");
    if (!path) return;
    size_t size = MAX_GPUS * sizeof *histories;
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || ftruncate(fd, size)) fault("cannot make %s", path);
    histories = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (histories == MAP_FAILED) fault("cannot map %s", path);
    close(fd);
}

bool activity_enabled(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, map_histories);
    return histories;
}

// A kernel is added as it begins, with the end that it will have.
void activity_add(int gpu, u32 kind, u64 begin_ticks, u64 end_ticks) {
    struct history *h = &histories[gpu];
    if (h->count == MAX_KERNELS) fault("too many kernels with a kind");
    h->kernels[h->count].begin_ticks = begin_ticks;
    h->kernels[h->count].end_ticks = end_ticks;
    h->kernels[h->count].kind = kind;
    STORE(&h->count, h->count + 1);
}

// Splits a window among the kinds of kernel that ran in it. A GPU's windows must come in order.
void activity_during(int gpu, u64 begin_ticks, u64 end_ticks, u64 ticks_by_kind[ACTIVITY_KINDS]) {
    static u64 first[MAX_GPUS];
    const struct history *h = &histories[gpu];
    u64 count = LOAD(&h->count);
    memset(ticks_by_kind, 0, ACTIVITY_KINDS * sizeof *ticks_by_kind);
    ticks_by_kind[0] = end_ticks - begin_ticks;
    while (first[gpu] < count && h->kernels[first[gpu]].end_ticks <= begin_ticks) first[gpu]++;
    for (u64 i = first[gpu]; i < count && h->kernels[i].begin_ticks < end_ticks; i++) {
        u64 from = h->kernels[i].begin_ticks > begin_ticks ? h->kernels[i].begin_ticks : begin_ticks;
        u64 to = h->kernels[i].end_ticks < end_ticks ? h->kernels[i].end_ticks : end_ticks;
        ticks_by_kind[h->kernels[i].kind] += to - from;
        ticks_by_kind[0] -= to - from;
    }
}

// $MOCKKFD_RATES is a list of KIND:BLOCK:EVENT:RATE. Whatever it leaves out counts nothing.
void activity_rates(u32 block, u32 event, double rates[ACTIVITY_KINDS]) {
    const char *list = getenv("MOCKKFD_RATES");
    u32 kind, b, e;
    double rate;
    for (int used; list && sscanf(list, "%u:%u:%u:%lf%n", &kind, &b, &e, &rate, &used) == 4; list += used)
        if (b == block && e == event && kind < ACTIVITY_KINDS) rates[kind] = rate;
}
