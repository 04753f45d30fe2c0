// What the test programs share. The ROCTx functions are weak, so that they link without a library.
#pragma once
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define WEAK __attribute__((weak))
WEAK void roctxMarkA(const char *);
WEAK int roctxRangePushA(const char *);
WEAK int roctxRangePop(void);
WEAK uint64_t roctxRangeStartA(const char *);
WEAK void roctxRangeStop(uint64_t);
WEAK int roctxProfilerPause(uint64_t);
WEAK int roctxProfilerResume(uint64_t);

#define CHECK(ok) ((ok) ? (void)0 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #ok), exit(1)))
#define OK(call) CHECK((call) == 0)

enum { LONG_NAME = 5000 };

static inline const char *long_name(void) {
    static char name[LONG_NAME + 1];
    return memset(name, 'k', LONG_NAME);
}

static inline uint64_t now(clockid_t clock) {
    struct timespec t;
    clock_gettime(clock, &t);
    return t.tv_sec * 1000000000ull + t.tv_nsec;
}

// Says that it has come this far, and waits until the test closes its input.
static inline void meet_test(void) {
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF) {}
}

static inline void on_threads(long count, void *(*run)(void *)) {
    pthread_t threads[16];
    for (long i = 0; i < count; i++) OK(pthread_create(&threads[i], NULL, run, (void *)i));
    for (long i = 0; i < count; i++) OK(pthread_join(threads[i], NULL));
}

static inline int wait_for(pid_t child) {
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    return status;
}

// Starts a worker that sends long markers without pause, and kills it while it does.
static inline void kill_a_writer(void) {
    int started[2];
    char name[1000] = "";
    OK(pipe(started));
    pid_t child = fork();
    if (!child) {
        roctxRangePushA("doomed");
        for (int i = 0;; i++) {
            roctxMarkA(memset(name, 'a' + i % 26, sizeof name - 1));
            if (i == 100) CHECK(write(started[1], "", 1) == 1);
        }
    }
    CHECK(read(started[0], name, 1) == 1);
    OK(kill(child, SIGKILL));
    CHECK(WIFSIGNALED(wait_for(child)));
}

static inline void *read_file(const char *path, size_t *size) {
    static char data[1 << 20];
    FILE *file = fopen(path, "rb");
    CHECK(file && (*size = fread(data, 1, sizeof data, file)) && !fclose(file));
    return data;
}
