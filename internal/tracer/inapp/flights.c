// Dispatches in flight. The GPU writes a kernel's begin and end into its completion signal.
//
// A dispatch without a signal gets one of ours, which raises no interrupt. One that has a signal
// keeps it, and we borrow it: the times are read before the application next sets, submits or
// destroys it. Either way the GPU sees the same packets as without us, so kernels still overlap
// and the application's own timings hold.
#include "runtime.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { BUCKETS = 1 << 12, SIGNAL_NO_INTERRUPT = 1 };

struct flight {
    struct flight *next, *next_borrowed;
    struct signal *signal; // where the times will appear; NULL once they are read
    struct signal *own;    // made on first need, and kept
    u64 stale_end;         // what the signal held beforehand
    bool in_order;
    struct timed timed;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct flight *spare, *borrowed[BUCKETS];

static struct flight **bucket(const struct signal *signal) { return &borrowed[(u64)signal / 64 % BUCKETS]; }

// A kernel that has not run is left with an end of 0.
static void read_times(struct flight *f) {
    u64 end = LOAD(&f->signal->end_ticks);
    f->timed.dispatch.begin_ns = LOAD(&f->signal->begin_ticks);
    f->timed.dispatch.end_ns = end == f->stale_end ? 0 : end;
    if (f->signal != f->own) {
        struct flight **link = bucket(f->signal);
        while (*link != f) link = &(*link)->next_borrowed;
        STORE(link, f->next_borrowed);
    }
    f->signal = NULL;
}

void signal_will_change(struct signal *signal) {
    if (!LOAD(bucket(signal))) return;
    pthread_mutex_lock(&lock);
    struct flight *f = *bucket(signal);
    while (f && f->signal != signal) f = f->next_borrowed;
    if (f) read_times(f);
    pthread_mutex_unlock(&lock);
}

static bool use_own_signal(struct flight *f) {
    if (!f->own && CALL(amd, hsa_amd_signal_create, int64_t, u32, void *, u64, void *)(1, 0, NULL, SIGNAL_NO_INTERRUPT, &f->own))
        return false;
    STORE(&f->own->value, 1);
    f->signal = f->own;
    return true;
}

// A signal that counts several packets down holds the times of only the last, so it cannot be
// borrowed. The caller moves it to a barrier, but that is only done among packets that run in order.
enum timing flight_begin(struct queue *q, const struct timed *timed, struct aql *packet) {
    bool borrow = packet->signal && LOAD(&packet->signal->value) == 1, in_order = packet->header & AQL_IN_ORDER;
    if (packet->signal && !borrow && !in_order) return UNTIMED;
    pthread_mutex_lock(&lock);
    if (!spare) spare = calloc(1, sizeof *spare);
    struct flight *f = spare;
    if (!f || !(borrow || use_own_signal(f))) return pthread_mutex_unlock(&lock), UNTIMED;
    spare = f->next;
    if (borrow) {
        f->signal = packet->signal, f->next_borrowed = *bucket(f->signal);
        STORE(bucket(f->signal), f);
    }
    packet->signal = f->signal;
    f->next = NULL, f->stale_end = LOAD(&f->signal->end_ticks), f->in_order = in_order, f->timed = *timed;
    *(q->flights ? q->last_link : &q->flights) = f;
    q->last_link = &f->next;
    pthread_mutex_unlock(&lock);
    return borrow ? AS_IT_IS : OWN_SIGNAL;
}

// The search ends at a kernel that has to wait for an unfinished one.
static size_t collect_from(struct queue *q, struct timed *out, size_t room) {
    size_t count = 0;
    bool behind = false;
    for (struct flight **link = &q->flights, *f; (f = *link) && count < room;) {
        if (f->signal && LOAD(&f->signal->value) > 0) {
            if (behind && f->in_order) break;
            behind = true, link = &f->next;
            continue;
        }
        if (f->signal) read_times(f);
        out[count++] = f->timed;
        if (!(*link = f->next)) q->last_link = link;
        f->next = spare, spare = f;
    }
    return count;
}

// The queues take turns at being first, so that a busy one cannot starve the rest.
size_t flights_collect(struct timed *out, size_t room) {
    static u32 turn;
    size_t count = 0;
    pthread_mutex_lock(&lock);
    turn++;
    for (u32 i = 0, n = LOAD(&queue_count); i < n; i++) count += collect_from(&queues[(turn + i) % n], out + count, room - count);
    pthread_mutex_unlock(&lock);
    return count;
}

// Nothing more will run on the queue.
void flights_end(struct queue *q) {
    pthread_mutex_lock(&lock);
    for (struct flight *f = q->flights; f; f = f->next)
        if (f->signal) read_times(f);
    pthread_mutex_unlock(&lock);
}

// The runtime is shutting down, and frees our signals with all others.
void flights_forget(void) {
    pthread_mutex_lock(&lock);
    for (struct flight *f; (f = spare); free(f)) spare = f->next;
    pthread_mutex_unlock(&lock);
}

static void store(enum core_entry entry, struct signal *signal, int64_t value) {
    signal_will_change(signal);
    ((void (*)(void *, int64_t))core[entry])(signal, value);
}

static void store_relaxed(struct signal *s, int64_t v) { store(hsa_signal_store_relaxed, s, v); }
static void store_release(struct signal *s, int64_t v) { store(hsa_signal_store_screlease, s, v); }
static void silent_relaxed(struct signal *s, int64_t v) { store(hsa_signal_silent_store_relaxed, s, v); }
static void silent_release(struct signal *s, int64_t v) { store(hsa_signal_silent_store_screlease, s, v); }

static u32 destroy(struct signal *signal) {
    signal_will_change(signal);
    return CALL(core, hsa_signal_destroy, void *)(signal);
}

// A forked child cannot use its parent's GPU, but its exit handlers may still call the runtime.
static void forget_parent(void) {
    pthread_mutex_init(&lock, NULL);
    memset(borrowed, 0, sizeof borrowed);
    queue_count = 0;
}

void flights_hook(void **table) {
    pthread_atfork(NULL, NULL, forget_parent);
    table[hsa_signal_destroy] = destroy;
    table[hsa_signal_store_relaxed] = store_relaxed;
    table[hsa_signal_store_screlease] = store_release;
    table[hsa_signal_silent_store_relaxed] = silent_relaxed;
    table[hsa_signal_silent_store_screlease] = silent_release;
}
