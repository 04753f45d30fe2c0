// The thread that sends finished dispatches. Looking for them now and then costs far less than a
// wake-up for each, and keeps the work off the application's threads.
#include "runtime.h"

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { BATCH = 64, PERIOD_NS = 10000000, FLUSH_NS = 2000000000 };

static pthread_t thread;
static pid_t owner; // the process in which the thread runs, or 0
static sem_t wake;
static u32 flushes_asked, flushes_done;
static bool stopping;

// The end goes first: converting it may refresh the runtime's clock pair, which both must share.
static bool to_ns(struct timed *t) {
    u32 (*convert)(u64, u64, u64 *) = amd[hsa_amd_profiling_convert_tick_to_system_domain];
    struct dispatch *d = &t->dispatch;
    return d->end_ns && d->begin_ns <= d->end_ns && !convert(t->agent, d->end_ns, &d->end_ns) &&
           !convert(t->agent, d->begin_ns, &d->begin_ns);
}

// A name is sent with the first dispatch that needs it: most kernels of a library never run.
static bool report(struct channel *c, struct timed *t) {
    struct symbol *s = t->symbol;
    if (!to_ns(t) || (s && s->sent_on != c->inode && !message_send(c, SERVICE_SYMBOL, 0, s->id, s->name))) return false;
    if (s) s->sent_on = c->inode, t->dispatch.symbol = s->id;
    u32 index = packet_take(c);
    if (!index) return false;
    c->packets[index].service = SERVICE_DISPATCH, c->packets[index].length = 0;
    c->packets[index].dispatch = t->dispatch;
    packet_send(c, index);
    return true;
}

static void report_finished(void) {
    struct timed batch[BATCH];
    for (size_t count = BATCH; count == BATCH;) {
        count = flights_collect(batch, BATCH);
        struct channel *c = count ? channel_get() : NULL;
        for (size_t i = 0; c && i < count; i++)
            if (!report(c, &batch[i])) count_dropped(c);
    }
}

static void *run(void *unused) {
    pthread_setname_np(pthread_self(), "rocspm");
    for (bool last = false; !last;) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        if ((until.tv_nsec += PERIOD_NS) >= 1000000000) until.tv_sec++, until.tv_nsec -= 1000000000;
        sem_timedwait(&wake, &until);
        u32 asked = LOAD(&flushes_asked);
        last = LOAD(&stopping);
        report_finished();
        STORE(&flushes_done, asked);
    }
    return unused;
}

// This may run in a signal handler, so it takes no lock, and it gives up if the thread is stuck
// behind one that the interrupted code holds.
static void flush(void) {
    if (!LOAD(&owner) || LOAD(&owner) != getpid()) return;
    u32 asked = __atomic_add_fetch(&flushes_asked, 1, __ATOMIC_ACQ_REL);
    sem_post(&wake);
    for (u64 until = boot_ns() + FLUSH_NS; LOAD(&flushes_done) < asked && boot_ns() < until;)
        nanosleep(&(struct timespec){0, 100000}, NULL);
}

// Worker processes, Python's among them, leave through _exit, which runs no exit handlers.
static void (*next_exit)(int);

__attribute__((constructor)) static void find_exit(void) { next_exit = dlsym(RTLD_NEXT, "_exit"); }

EXPORT void _exit(int status) {
    flush();
    if (next_exit) next_exit(status);
    for (;;) syscall(SYS_exit_group, status);
}

EXPORT void _Exit(int status) { _exit(status); }

// Signals are blocked in the thread, so that they still reach one of the application's.
bool reporter_start(void) {
    sigset_t all, before;
    sigfillset(&all);
    sem_init(&wake, 0, 0);
    stopping = false;
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool ok = !pthread_create(&thread, NULL, run, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (ok) STORE(&owner, getpid()), atexit(flush);
    return ok;
}

// The runtime is shutting down. What is still running is counted as dropped.
void reporter_stop(void) {
    pid_t self = getpid();
    if (!CAS(&owner, &self, 0)) return;
    for (u32 i = 0; i < LOAD(&queue_count); i++) flights_end(&queues[i]);
    STORE(&stopping, true);
    sem_post(&wake);
    pthread_join(thread, NULL);
    flights_forget();
}
