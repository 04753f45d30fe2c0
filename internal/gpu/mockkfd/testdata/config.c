// What the test asked for, and the log that it reads back.
#include "mock.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

struct gpu gpus[MAX_GPUS];
int gpu_count;

__attribute__((constructor)) static void read_gpus(void) {
    const char *list = getenv("MOCKKFD_GPUS");
    for (int used; list && gpu_count < MAX_GPUS; list += used, gpu_count++) {
        struct gpu *g = &gpus[gpu_count];
        if (sscanf(list, "%d:%d:%d%n", &g->xccs, &g->ses, &g->device, &used) != 3) break;
    }
}

int gpu_index(u32 gpu_id) {
    u32 index = gpu_id - FIRST_GPU_ID;
    return index < (u32)gpu_count ? (int)index : -1;
}

long setting(const char *name) {
    char variable[64];
    snprintf(variable, sizeof variable, "MOCKKFD_%s", name);
    const char *value = getenv(variable);
    return value ? atol(value) : 0;
}

// One write a line keeps the lines of several processes apart.
static void append(const char *prefix, const char *format, va_list args) {
    const char *path = getenv("MOCKKFD_LOG");
    char text[200], line[256];
    vsnprintf(text, sizeof text, format, args);
    int size = snprintf(line, sizeof line, "%d %s%s\n", getpid(), prefix, text);
    int fd = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (fd < 0 || write(fd, line, size) != size) fputs(line, stderr);
    if (fd >= 0) close(fd);
}

void log_event(const char *format, ...) {
    va_list args;
    va_start(args, format);
    append("", format, args);
    va_end(args);
}

// A fault is what would hang a real GPU or raise a page fault on it.
void fault(const char *format, ...) {
    va_list args;
    va_start(args, format);
    append("fault ", format, args);
    va_end(args);
    _exit(70);
}

u64 boot_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

// The offset shows up any code that takes ticks for scaled host time.
u64 ticks_at(u64 ns) { return ns / NS_PER_TICK + (1ull << 40); }

u64 gpu_ticks(void) { return ticks_at(boot_ns()); }

void sleep_ns(long ns) { nanosleep(&(struct timespec){0, ns}, NULL); }
