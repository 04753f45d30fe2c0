// Sending finished dispatches, and the pauses that wait for them. A thread looks now and then, which
// costs far less than a wake-up for each, and leaves little for the application's own threads.
#include "runtime.h"

#include <dlfcn.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

enum { BATCH = 64, BUSY_PERIOD_NS = 2000000, IDLE_PERIOD_NS = 10000000, RESUME_WAIT_NS = 1000000000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // It is held from collecting a dispatch to sending it.

// A pause waits until so many flights have ended. It is 0 if no pause is waiting.
static u64 pause_after;
// A pause waits for the queues' read indexes.
static bool pause_after_queues;
static bool tracing;

static pthread_t thread;
static int (*join)(pthread_t, void **);
static bool running;

// The runtime converts the times of a GPU that is not recorded. The end goes first: converting it may
// refresh the runtime's clock pair, which both must share.
static bool to_ns(struct timed *t) {
    u32 (*convert)(u64, u64, u64 *) = amd[hsa_amd_profiling_convert_tick_to_system_domain];
    struct dispatch *d = &t->dispatch;
    return !convert(t->agent, d->end, &d->end) && !convert(t->agent, d->begin, &d->begin);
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
    if (!body_send(c, SERVICE_RESOURCES, 0, &(struct usage){s->id, k->resources}, sizeof(struct usage))) return false;
    s->sent = k->resources;
    return true;
}

// The times of a recorded GPU are sent as ticks, which the recorder converts as it does the samples'.
static void report(struct channel *c, struct timed *t) {
    struct dispatch *d = &t->dispatch;
    enum dispatch_clock clock = recorded_gpu(c, d->gpu_id) ? GPU_TICKS : HOST_NS;
    d->symbol = t->kernel.symbol->id;
    bool has_times = d->end && d->begin <= d->end && (clock == GPU_TICKS || to_ns(t));
    if (has_times && describe(c, &t->kernel) && body_send(c, SERVICE_DISPATCH, clock, d, sizeof *d)) return;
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
// When kernels are not traced, the queues' read indexes are the only sign of the GPU's progress.
void sampling_pause(void) {
    bool queued = LOAD(&running) && !tracing && queues_note_pending();
    pthread_mutex_lock(&lock);
    struct backlog backlog = flights_backlog();
    pause_after = backlog.symbol ? backlog.launched : 0;
    STORE(&pause_after_queues, queued);
    control_send(PAUSE, pause_after || queued);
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
    STORE(&pause_after_queues, false);
    u32 resume = ++c->resumes;
    control_send(RESUME, resume);
    pthread_mutex_unlock(&lock);
    struct header *h = c->header;
    if (LOAD(&h->resumed) < LOAD(&given_up)) return;
    u64 deadline = boot_ns() + RESUME_WAIT_NS;
    while (LOAD(&h->resumed) < resume && !LOAD(&h->closed) && boot_ns() < deadline) sleep_ns(50000);
    STORE(&given_up, LOAD(&h->resumed) < resume ? resume : 0);
}

static void end_pause_if_queues_are_done(void) {
    if (!LOAD(&pause_after_queues) || queues_pending()) return;
    pthread_mutex_lock(&lock);
    if (pause_after_queues) control_send(KERNELS_DONE, 0);
    STORE(&pause_after_queues, false);
    pthread_mutex_unlock(&lock);
}

// One round of the reporter's thread. Returns whether kernels are still in flight.
static bool poll_once(void) {
    struct channel *c = channel_get();
    u32 asked = c ? LOAD(&c->header->reports_asked) : 0;
    queues_poll();
    end_pause_if_queues_are_done();
    report_finished();
    struct backlog backlog = flights_backlog();
    if (c && asked != c->header->reports_done) {
        if (backlog.symbol) message_send(c, SERVICE_CONTROL, OLDEST_KERNEL, backlog.gpu_id, backlog.symbol->name);
        STORE(&c->header->reports_done, asked);
    }
    return backlog.symbol;
}

static void *run(void *unused) {
    prctl(PR_SET_NAME, "rocspm");
    while (LOAD(&running)) sleep_ns(poll_once() ? BUSY_PERIOD_NS : IDLE_PERIOD_NS);
    return unused;
}

// With an old glibc, the threads library may have come with the runtime, and be outside the global scope.
static void *thread_function(const char *name) {
    void *function = real_dlsym(RTLD_DEFAULT, name);
    return function ? function : library_function("libpthread.so.0", name);
}

// Signals are blocked in the thread, so that they still reach one of the application's.
bool reporter_start(bool trace_too) {
    tracing = trace_too;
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

static void reset_after_fork(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    pause_after = 0;
    pause_after_queues = running = false;
}

__attribute__((constructor)) static void watch_forks(void) { in_forked_child(reset_after_fork); }
