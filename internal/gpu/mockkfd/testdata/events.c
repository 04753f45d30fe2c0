// The events on which the runtime sleeps until a signal changes.
#include "mock.h"

#include <time.h>

enum { MAX_EVENTS = 4096, TYPE_SIGNAL = 0, WAIT_COMPLETE = 0, WAIT_TIMEOUT = 1 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct event {
    bool used, set, auto_reset, is_signal;
    u64 age; // grows each time that it is set
} events[MAX_EVENTS];

// struct kfd_event_data
struct waited {
    u64 age, unused[4];
    u32 id, pad;
};

int event_create(void *raw) {
    struct { u64 page_offset; u32 trigger, type, auto_reset, node, id, slot; } *args = raw;
    pthread_mutex_lock(&lock);
    u32 id = 1;
    while (id < MAX_EVENTS && events[id].used) id++;
    if (id < MAX_EVENTS) events[id] = (struct event){true, false, args->auto_reset, args->type == TYPE_SIGNAL, 1};
    pthread_mutex_unlock(&lock);
    args->page_offset = 1ull << 41;
    args->trigger = args->id = args->slot = id;
    return id < MAX_EVENTS ? 0 : ENOMEM;
}

static int change(u32 id, bool used, bool set) {
    if (id >= MAX_EVENTS) return EINVAL;
    pthread_mutex_lock(&lock);
    events[id].used &= used;
    events[id].set = set;
    events[id].age += set;
    pthread_mutex_unlock(&lock);
    pthread_cond_broadcast(&changed);
    return 0;
}

int event_destroy(u32 id) { return change(id, false, false); }
int event_set(u32 id) { return change(id, true, true); }
int event_reset(u32 id) { return change(id, true, false); }

static bool has_fired(const struct waited *w) {
    const struct event *e = &events[w->id % MAX_EVENTS];
    return e->set || (e->is_signal && w->age && w->age != e->age);
}

int event_wait(void *raw) {
    struct { struct waited *list; u32 count, all, timeout_ms, result; } *args = raw;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    u64 ns = deadline.tv_nsec + args->timeout_ms * 1000000ull;
    deadline = (struct timespec){deadline.tv_sec + ns / 1000000000, ns % 1000000000};

    pthread_mutex_lock(&lock);
    args->result = WAIT_TIMEOUT;
    do {
        u32 fired = 0;
        for (u32 i = 0; i < args->count; i++) fired += has_fired(&args->list[i]);
        if (args->all ? fired == args->count : fired > 0) args->result = WAIT_COMPLETE;
    } while (args->result == WAIT_TIMEOUT && !pthread_cond_timedwait(&changed, &lock, &deadline));

    for (struct waited *w = args->list; args->result == WAIT_COMPLETE && w < args->list + args->count; w++) {
        struct event *e = &events[w->id % MAX_EVENTS];
        if (!has_fired(w)) continue;
        if (e->auto_reset) e->set = false;
        if (e->is_signal && w->age) w->age = e->age;
    }
    pthread_mutex_unlock(&lock);
    return 0;
}
