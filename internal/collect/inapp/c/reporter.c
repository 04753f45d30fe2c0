// Sending finished dispatches, and the pauses that wait for them. A thread looks now and then, which
// costs far less than a wake-up for each, and leaves little for the application's own threads.
#include "runtime.h"

#include <dlfcn.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

enum { BATCH = 64, BUSY_PERIOD_NS = 2000000, IDLE_PERIOD_NS = 10000000, RESUME_WAIT_NS = 1000000000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // held from collecting a dispatch to sending it
static u64 pause_after;                                  // so many flights; 0 if no pause is waiting

static pthread_t thread;
static int (*join)(pthread_t, void **);
static bool running;

// The end goes first: converting it may refresh the runtime's clock pair, which both must share.
static bool to_ns(struct timed *t) {
    u32 (*convert)(u64, u64, u64 *) = amd[hsa_amd_profiling_convert_tick_to_system_domain];
    struct dispatch *d = &t->dispatch;
    return d->end_ns && d->begin_ns <= d->end_ns && !convert(t->agent, d->end_ns, &d->end_ns) &&
           !convert(t->agent, d->begin_ns, &d->begin_ns);
}

// A name is sent with the first dispatch that needs it: most kernels of a library never run.
// Resources are sent when they change.
static bool describe(struct channel *c, const struct kernel *k) {
    struct symbol *s = k->symbol;
    if (s->sent_on != c->inode) {
        if (!message_send(c, SERVICE_SYMBOL, 0, s->id, s->name)) return false;
        s->sent_on = c->inode;
        s->sent = (struct resources){0};
    }
    if (!memcmp(&s->sent, &k->resources, sizeof s->sent)) return true;
    if (!body_send(c, SERVICE_RESOURCES, &(struct usage){s->id, k->resources}, sizeof(struct usage))) return false;
    s->sent = k->resources;
    return true;
}

static void report(struct channel *c, struct timed *t) {
    t->dispatch.symbol = t->kernel.symbol->id;
    if (to_ns(t) && describe(c, &t->kernel) && body_send(c, SERVICE_DISPATCH, &t->dispatch, sizeof t->dispatch)) return;
    count_dropped(c);
    ADD(&c->header->launched, -1);
}

void report_finished(void) {
    struct timed batch[BATCH];
    pthread_mutex_lock(&lock);
    for (size_t count = BATCH; count == BATCH;) {
        count = flights_collect(batch, BATCH);
        struct channel *c = count ? channel_get() : NULL;
        for (size_t i = 0; c && i < count; i++) report(c, &batch[i]);
    }
    if (pause_after && flights_backlog().oldest >= pause_after) {
        pause_after = 0;
        control_send(KERNELS_DONE, 0);
    }
    pthread_mutex_unlock(&lock);
}

// The recorder samples on until the kernels that were launched before are done. The caller does not wait.
void sampling_pause(void) {
    pthread_mutex_lock(&lock);
    struct backlog backlog = flights_backlog();
    pause_after = backlog.symbol ? backlog.launched : 0;
    control_send(PAUSE, pause_after != 0);
    pthread_mutex_unlock(&lock);
}

// The caller waits until the GPU is sampled, or its first kernels would not be. A recorder that has
// not answered the last time is not waited for again.
void sampling_resume(void) {
    static u32 given_up;
    struct channel *c = channel_get();
    if (!c) return;
    pthread_mutex_lock(&lock);
    pause_after = 0;
    u32 resume = ++c->resumes;
    control_send(RESUME, resume);
    pthread_mutex_unlock(&lock);
    struct header *h = c->header;
    if (LOAD(&h->resumed) < LOAD(&given_up)) return;
    u64 deadline = boot_ns() + RESUME_WAIT_NS;
    while (LOAD(&h->resumed) < resume && !LOAD(&h->closed) && boot_ns() < deadline) nap(50000);
    STORE(&given_up, LOAD(&h->resumed) < resume ? resume : 0);
}

// Returns whether kernels are still in flight.
static bool look(void) {
    struct channel *c = channel_get();
    u32 asked = c ? LOAD(&c->header->reports_asked) : 0;
    queues_rescue();
    report_finished();
    struct symbol *oldest = flights_backlog().symbol;
    if (c && asked != c->header->reports_done) {
        if (oldest) message_send(c, SERVICE_CONTROL, OLDEST_KERNEL, 0, oldest->name);
        STORE(&c->header->reports_done, asked);
    }
    return oldest;
}

static void *run(void *unused) {
    prctl(PR_SET_NAME, "rocspm");
    while (LOAD(&running)) nap(look() ? BUSY_PERIOD_NS : IDLE_PERIOD_NS);
    return unused;
}

// With an old glibc, the threads library may have come with the runtime, and be outside the global scope.
static void *thread_function(const char *name) {
    void *function = real_dlsym(RTLD_DEFAULT, name);
    return function ? function : library_function("libpthread.so.0", name);
}

// Signals are blocked in the thread, so that they still reach one of the application's.
bool reporter_start(void) {
    int (*create)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *) = thread_function("pthread_create");
    join = thread_function("pthread_join");
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    STORE(&running, true);
    bool started = create && join && !create(&thread, NULL, run, NULL);
    STORE(&running, started);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return started;
}

// The runtime is shutting down. What is still running is counted as dropped.
void reporter_stop(void) {
    if (!__atomic_exchange_n(&running, false, __ATOMIC_ACQ_REL)) return;
    join(thread, NULL);
    for (u32 i = 0; i < LOAD(&queue_count); i++) flights_end(&queues[i]);
    report_finished();
    flights_forget();
}

static void forget_parent(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    pause_after = 0;
    running = false;
}

__attribute__((constructor)) static void watch_forks(void) { in_forked_child(forget_parent); }
