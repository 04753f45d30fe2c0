// Dispatches in flight. The GPU writes a kernel's begin and end into its completion signal.
//
// A dispatch without a signal gets one of ours, which raises no interrupt. One that has a signal
// keeps it, and we borrow it: the times are read before the application next sets, submits or
// destroys it. Either way the GPU sees the same packets as without us, so kernels still overlap
// and the application's own timings hold.
#include "runtime.h"

#include <stdlib.h>
#include <string.h>

enum { BUCKETS = 1 << 12, SIGNAL_NO_INTERRUPT = 1 };

struct flight {
    struct flight *next, *next_borrowed;
    struct signal *signal; // The times will appear here. It is NULL once they have been read.
    struct signal *own;    // Our own signal is made when it is first needed, and kept for reuse.
    u64 stale_end;         // The end that the signal held before this dispatch.
    u64 number;
    bool in_order;
    struct timed timed;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct flight *spare, *borrowed[BUCKETS];
static u64 launched;

static struct flight **bucket(const struct signal *signal) { return &borrowed[(u64)signal / 64 % BUCKETS]; }

// A kernel that has not run is left with an end of 0.
static void read_times(struct flight *f) {
    u64 end = LOAD(&f->signal->end_ticks);
    f->timed.dispatch.begin = LOAD(&f->signal->begin_ticks);
    f->timed.dispatch.end = end == f->stale_end ? 0 : end;
    if (f->signal != f->own) {
        struct flight **link = bucket(f->signal);
        while (*link != f) link = &(*link)->next_borrowed;
        STORE(link, f->next_borrowed);
    }
    f->signal = NULL;
}

// The application is about to reuse or destroy a signal, so any times that we await in it are read now.
void signal_will_change(struct signal *signal) {
    if (!LOAD(bucket(signal))) return;
    pthread_mutex_lock(&lock);
    struct flight *f = *bucket(signal);
    while (f && f->signal != signal) f = f->next_borrowed;
    if (f) read_times(f);
    pthread_mutex_unlock(&lock);
}

static bool use_own_signal(struct flight *f, struct aql *packet) {
    u32 (*create)(int64_t, u32, void *, u64, void *) = amd[hsa_amd_signal_create];
    if (!f->own && create(1, 0, NULL, SIGNAL_NO_INTERRUPT, &f->own)) return false;
    STORE(&f->own->value, 1);
    f->signal = f->own;
    packet->signal = f->own;
    return true;
}

// A signal that counts several packets down holds the times of only the last.
static bool borrow_signal(struct flight *f, struct signal *signal) {
    if (LOAD(&signal->value) != 1) return false;
    f->signal = signal;
    f->next_borrowed = *bucket(signal);
    STORE(bucket(signal), f);
    return true;
}

bool flight_begin(struct queue *q, const struct timed *timed, struct aql *packet) {
    pthread_mutex_lock(&lock);
    if (!spare) spare = calloc(1, sizeof *spare);
    struct flight *f = spare;
    bool ok = f && (packet->signal ? borrow_signal(f, packet->signal) : use_own_signal(f, packet));
    if (ok) {
        spare = f->next;
        f->next = NULL;
        f->stale_end = LOAD(&f->signal->end_ticks);
        f->number = launched++;
        f->in_order = packet->header & AQL_IN_ORDER;
        f->timed = *timed;
        *(q->flights ? q->last_link : &q->flights) = f;
        q->last_link = &f->next;
    }
    pthread_mutex_unlock(&lock);
    return ok;
}

// Moves a queue's finished flights to out.
// The search ends at a kernel that has to wait for an unfinished one.
static size_t collect_from(struct queue *q, struct timed *out, size_t room) {
    size_t count = 0;
    bool behind = false;
    for (struct flight **link = &q->flights; *link && count < room;) {
        struct flight *f = *link;
        if (f->signal && LOAD(&f->signal->value) > 0) {
            if (behind && f->in_order) break;
            behind = true;
            link = &f->next;
            continue;
        }
        if (f->signal) read_times(f);
        out[count++] = f->timed;
        *link = f->next;
        if (!f->next) q->last_link = link;
        f->next = spare;
        spare = f;
    }
    return count;
}

// The queues take turns at being first, so that a busy one cannot starve the rest.
size_t flights_collect(struct timed *out, size_t room) {
    static u32 turn;
    size_t count = 0;
    pthread_mutex_lock(&lock);
    turn++;
    for (u32 i = 0, n = LOAD(&queue_count); i < n; i++)
        count += collect_from(&queues[(turn + i) % n], out + count, room - count);
    pthread_mutex_unlock(&lock);
    return count;
}

struct backlog flights_backlog(void) {
    pthread_mutex_lock(&lock);
    struct backlog backlog = {.launched = launched, .oldest = launched};
    for (u32 i = 0; i < LOAD(&queue_count); i++) {
        const struct flight *f = queues[i].flights;
        if (f && f->number < backlog.oldest)
            backlog = (struct backlog){launched, f->number, f->timed.kernel.symbol, f->timed.dispatch.gpu_id};
    }
    pthread_mutex_unlock(&lock);
    return backlog;
}

// Nothing more will run on the queue, so its flights get whatever times they have.
void flights_end(struct queue *q) {
    pthread_mutex_lock(&lock);
    for (struct flight *f = q->flights; f; f = f->next)
        if (f->signal) read_times(f);
    pthread_mutex_unlock(&lock);
}

// Frees the signals that are not in use.
void flights_forget(void) {
    pthread_mutex_lock(&lock);
    while (spare) {
        struct flight *f = spare;
        spare = f->next;
        if (f->own) CALL(core, hsa_signal_destroy, void *)(f->own);
        free(f);
    }
    pthread_mutex_unlock(&lock);
}

static void reset_after_fork(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    spare = NULL;
    if (launched) memset(borrowed, 0, sizeof borrowed);
}

__attribute__((constructor)) static void watch_forks(void) { in_forked_child(reset_after_fork); }
