// The driver's profiler ioctl: its version, the lock and PTL.
#include "mock.h"

enum { LOCK = 0, VERSION = 2, PTL = 3 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static bool locked[MAX_GPUS]; // by physical device
static long tries;

static int set_lock(int gpu, bool lock, u32 counting) {
    bool *held = &locked[gpus[gpu].device];
    if (setting("REFUSE_LOCK")) return EPERM;
    if (lock && tries++ < setting("BUSY_LOCKS")) return EBUSY;
    if (lock == *held) return lock ? EALREADY : EINVAL;
    *held = lock;
    log_event("%s gpu=%d counting=%u", lock ? "lock" : "unlock", gpu, counting);
    return 0;
}

int profiler_ioctl(unsigned number, void *args) {
    if (setting("NO_PROFILER") || number != (setting("MAINLINE_REQUEST") ? 0x28u : 0x86u)) return EINVAL;
    u32 op = *(u32 *)args, *fields = (u32 *)args + (setting("MAINLINE_LAYOUT") ? 1 : 2);
    if (op == VERSION) return fields[0] = 1, 0;
    int gpu = gpu_index(fields[0]);
    if (gpu < 0 || (op != LOCK && op != PTL)) return EINVAL;
    if (op == PTL) return log_event("ptl-%s gpu=%d", fields[1] ? "on" : "off", gpu), 0;
    pthread_mutex_lock(&mutex);
    int error = set_lock(gpu, fields[1], fields[2]);
    pthread_mutex_unlock(&mutex);
    return error;
}
