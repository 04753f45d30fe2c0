// The functions of libc and libdrm through which the runtime reaches the driver.
#undef _FORTIFY_SOURCE // it would define open itself
#include "mock.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

// The process that has opened each descriptor of a device. A child of vfork, such as Python's subprocess makes, shares
// this memory while it closes its own descriptors.
enum { MAX_DESCRIPTORS = 65536 };
static pid_t ours[MAX_DESCRIPTORS];

static bool is_ours(int fd) { return fd >= 0 && fd < MAX_DESCRIPTORS && LOAD(&ours[fd]) && LOAD(&ours[fd]) == getpid(); }

static int open_device(void) {
    int fd = memfd_create("mockkfd", MFD_CLOEXEC);
    if (fd >= 0 && fd < MAX_DESCRIPTORS) STORE(&ours[fd], getpid());
    return fd;
}

EXPORT int open(const char *path, int flags, ...) {
    if (!strcmp(path, "/dev/kfd") || !strncmp(path, "/dev/dri/renderD", 16)) {
        errno = setting("OPEN_ERRNO");
        return errno ? -1 : open_device();
    }
    va_list args;
    va_start(args, flags);
    int mode = va_arg(args, int);
    va_end(args);
    return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

EXPORT int close(int fd) {
    if (is_ours(fd)) STORE(&ours[fd], 0);
    return syscall(SYS_close, fd);
}

static const char *redirect(const char *path, char *buffer) {
    static const char topology[] = "/sys/devices/virtual/kfd/kfd/topology";
    const char *root = getenv("ROCSPM_SYSFS");
    if (!root || strncmp(path, topology, strlen(topology))) return path;
    snprintf(buffer, PATH_MAX, "%s%s", root, path + strlen("/sys"));
    return buffer;
}

EXPORT FILE *fopen(const char *path, const char *mode) {
    char buffer[PATH_MAX];
    FILE *(*real)(const char *, const char *) = dlsym(RTLD_NEXT, "fopen");
    return real(redirect(path, buffer), mode);
}

EXPORT DIR *opendir(const char *path) {
    char buffer[PATH_MAX];
    DIR *(*real)(const char *) = dlsym(RTLD_NEXT, "opendir");
    return real(redirect(path, buffer));
}

EXPORT void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset) {
    if (!is_ours(fd)) return (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
    flags = (flags & MAP_FIXED) | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    address = (void *)syscall(SYS_mmap, address, size, protection, flags, -1, 0);
    if (address != MAP_FAILED) queue_mapped(offset, address, size);
    return address;
}

static void spin(u64 ns) {
    for (u64 end = boot_ns() + ns; boot_ns() < end;) {}
}

// The driver reads the GPU's clock over the bus, and then the host's. With SLOW_CLOCKS that takes 4 us, and
// every eighth time 300 us, as when an interrupt comes between them.
static int read_clocks(void *raw) {
    struct { u64 gpu, cpu, system, system_hz; u32 gpu_id; } *args = raw;
    static u32 readings;
    bool slow = setting("SLOW_CLOCKS");
    args->cpu = args->system = boot_ns();
    args->gpu = gpu_index(args->gpu_id) < 0 ? 0 : ticks_at(args->system);
    if (slow) {
        spin(__atomic_add_fetch(&readings, 1, __ATOMIC_RELAXED) % 8 ? 4000 : 300000);
        args->cpu = args->system = boot_ns();
    }
    args->system_hz = 1000000000;
    return 0;
}

// Like the driver, this goes by the request's number alone.
static int dispatch(unsigned number, void *args) {
    u32 *words = args;
    switch (number) {
    case 0x01: words[0] = 1, words[1] = setting("MAINLINE_REQUEST") ? 23 : 16; return 0;
    case 0x02: return queue_create(args);
    case 0x03: return queue_destroy(words[0]);
    case 0x05: return read_clocks(args);
    case 0x08: return event_create(args);
    case 0x09: return event_destroy(words[0]);
    case 0x0A: return event_set(words[0]);
    case 0x0B: return event_reset(words[0]);
    case 0x0C: return event_wait(args);
    case 0x14: return memory_apertures(args);
    case 0x16: return memory_allocate(args);
    case 0x17: return memory_free(args);
    case 0x18: return memory_map(args, true);
    case 0x19: return memory_map(args, false);
    case 0x21: words[0] = 0; return 0;              // XNACK is off
    case 0x23: *(u64 *)args = 1ull << 37; return 0; // free memory
    case 0x84: return spm_ioctl(args);
    case 0x28:
    case 0x86: return profiler_ioctl(number, args);
    // Memory policy, queue update, scratch, trap handler, VM, CU mask, GWS and debugger need nothing.
    case 0x04: case 0x07: case 0x11: case 0x13: case 0x15: case 0x1A: case 0x1E: case 0x25: return 0;
    }
    return EINVAL;
}

EXPORT int ioctl(int fd, unsigned long request, ...) {
    va_list list;
    va_start(list, request);
    void *args = va_arg(list, void *);
    va_end(list);
    if (!is_ours(fd)) return syscall(SYS_ioctl, fd, request, args);
    int error = dispatch(request & 0xFF, args);
    if (error) errno = error;
    return error ? -1 : 0;
}

EXPORT int drmOpenRender(int minor) { return (void)minor, open_device(); }
EXPORT int drmClose(int fd) { return close(fd); }

// A device's handle is a descriptor of its own, as in libdrm.
EXPORT int amdgpu_device_initialize(int fd, u32 *major, u32 *minor, intptr_t *device) {
    (void)fd;
    *major = 3, *minor = 57, *device = open_device();
    return 0;
}

EXPORT int amdgpu_device_deinitialize(intptr_t device) { return close(device); }
EXPORT int amdgpu_device_get_fd(intptr_t device) { return device; }
EXPORT const char *amdgpu_get_marketing_name(intptr_t device) { return (void)device, "Mock GPU"; }

EXPORT int amdgpu_query_gpu_info(intptr_t device, u32 *info) {
    (void)device;
    memset(info, 0, 19 * sizeof *info);
    info[3] = 141;                    // family
    info[18] = 1000000 / NS_PER_TICK; // kHz
    return 0;
}
