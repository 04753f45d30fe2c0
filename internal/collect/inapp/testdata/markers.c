// A program that uses ROCTx and no GPU. Its first argument picks what it does.
#include "program.h"

#include <errno.h>
#include <sys/socket.h>

static long count;

static void *stop_range(void *id) { return roctxRangeStop((uint64_t)id), NULL; }

static void api(void) {
    errno = ENOTTY;
    CHECK(roctxRangePop() == -1 && roctxRangePushA("outer") == 0 && roctxRangePushA("inner") == 1 && errno == ENOTTY);
    roctxMarkA(NULL);
    CHECK(roctxRangePop() == 1);
    uint64_t id = roctxRangeStartA("handed over");
    pthread_t thread;
    OK(pthread_create(&thread, NULL, stop_range, (void *)id) || pthread_join(thread, NULL));
    roctxRangeStop(id), roctxRangeStop(0), roctxRangeStop(5), roctxRangeStop(-1);
    OK(roctxProfilerPause(0) || roctxProfilerResume(0));
    CHECK(roctxRangePop() == 0);
    roctxRangeStartA("never stopped");
}

// Each line of the input is a marker.
static void lines(void) {
    char *line = NULL;
    size_t room;
    for (ssize_t size; (size = getline(&line, &room, stdin)) > 0; roctxMarkA(line)) line[size - 1] = 0;
    free(line);
}

static void deep(void) {
    for (int i = 0; i < count; i++) CHECK(roctxRangePushA("level") == i);
    for (int i = count; i-- > 0;) CHECK(roctxRangePop() == i);
}

static void *numbered(void *unused) {
    char name[200];
    for (long i = 0; i < count; i++) {
        snprintf(name, sizeof name, "%0*ld", (int)(i % 150), i);
        if (i % 2) roctxMarkA(name);
        else roctxRangePushA(name), roctxRangePop();
    }
    return unused;
}

static void threads(void) { on_threads(4, numbered); }

static void forks(void) {
    roctxRangePushA("parent");
    pid_t child = fork();
    if (!child) {
        roctxRangePop();
        roctxMarkA("child");
        execl("/bin/sh", "sh", "-c", "echo exec | \"$0\" lines", program_invocation_name, NULL);
    }
    OK(wait_for(child));
    roctxRangePop();
}

static void flood(void) {
    roctxRangePushA("around");
    meet_test();
    for (long i = 0; i < count; i++) roctxMarkA("flood");
    roctxRangePop();
}

// Closes every descriptor, and puts sockets of its own under their numbers.
static void daemonize(void) {
    roctxMarkA("before");
    for (int fd = 3; fd < 64; fd++) close(fd);
    int pair[2];
    char byte;
    OK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair));
    roctxProfilerResume(0);
    roctxRangePushA("ends with the first channel");
    meet_test();
    roctxMarkA("after");
    CHECK(read(pair[0], &byte, 1) < 0 && read(pair[1], &byte, 1) < 0 && errno == EAGAIN);
}

// Prints the CPU time that count calls take, made at 1.1 million a second.
static void paced(void) {
    uint64_t cpu = 0, start = now(CLOCK_MONOTONIC);
    int ranges = getenv("RANGES") != NULL;
    for (long done = 0; done < count; done += 1000) {
        uint64_t due = start + done * 909, before;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){due / 1000000000, due % 1000000000}, NULL);
        before = now(CLOCK_THREAD_CPUTIME_ID);
        for (int i = 0; i < 1000; i++)
            if (ranges) roctxRangePushA("aten::scaled_dot_product_attention"), roctxRangePop();
            else roctxMarkA("aten::scaled_dot_product_attention");
        cpu += now(CLOCK_THREAD_CPUTIME_ID) - before;
    }
    printf("%lu\n", cpu);
}

int main(int argc, char **argv) {
    static const struct { const char *name; void (*run)(void); } modes[] = {
        {"api", api}, {"lines", lines}, {"deep", deep}, {"threads", threads}, {"forks", forks},
        {"kill", kill_a_writer}, {"flood", flood}, {"daemonize", daemonize}, {"paced", paced},
    };
    count = argc > 2 ? atol(argv[2]) : 0;
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
        if (!strcmp(argv[1], modes[i].name)) return modes[i].run(), 0;
    return 2;
}
