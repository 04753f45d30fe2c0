// A library whose thread in rocspm aborts or faults once a file named after the signal exists.
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *watch(void *nowhere) {
	for (;; usleep(10000)) {
		if (access("SIGABRT", F_OK) == 0)
			abort();
		if (access("SIGSEGV", F_OK) == 0)
			*(volatile int *)nowhere = 1;
	}
	return NULL;
}

__attribute__((constructor)) static void begin(void) {
	pthread_t thread;
	if (strcmp(program_invocation_short_name, "rocspm") == 0)
		pthread_create(&thread, NULL, watch, NULL);
}
