// An application that tells what it was given, and a parent that gives it unusual things.
//
//   probe show                        prints what it inherited
//   probe listen                      logs each signal and its value to "heard", until "go" exists
//   probe give IGNORE BLOCK CLOSE ... runs a command with those signals and streams, as hexadecimal masks
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int show(char **argv) {
	int flags[64];
	for (int fd = 0; fd < 64; fd++)
		flags[fd] = fcntl(fd, F_GETFL);
	FILE *out = fopen("shown", "w"), *status = fopen("/proc/self/status", "r");
	for (int fd = 0; fd < 64; fd++)
		if (flags[fd] >= 0)
			fprintf(out, "fd %d: %o\n", fd, flags[fd]);
	for (char line[4096]; fgets(line, sizeof line, status);)
		if (!strncmp(line, "SigIgn", 6) || !strncmp(line, "SigBlk", 6) || !strncmp(line, "Umask", 5))
			fputs(line, out);
	struct rlimit limit;
	for (int i = 0; getrlimit(i, &limit) == 0; i++)
		fprintf(out, "limit %d: %lu %lu\n", i, limit.rlim_cur, limit.rlim_max);
	for (char **word = argv; *word; word++)
		fprintf(out, "argument %s\n", *word);
	for (char **entry = environ; *entry; entry++)
		fprintf(out, "%s\n", *entry);
	return fclose(out) ? 1 : 7;
}

// System calls are made directly, because glibc keeps signals 32 and 33 from its callers.
static int hear(void) {
	uint64_t all = ~0ull;
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, 8);
	int signals = syscall(SYS_signalfd4, -1, &all, 8, SFD_NONBLOCK);
	int log = open("heard", O_WRONLY | O_CREAT, 0644);
	dprintf(log, "ready\n");
	for (struct signalfd_siginfo info; access("go", F_OK) != 0; usleep(1000))
		while (read(signals, &info, sizeof info) > 0)
			dprintf(log, "%u:%d\n", info.ssi_signo, info.ssi_int);
	return 3;
}

static int give(char **argv) {
	uint64_t ignore = strtoull(argv[0], NULL, 16), block = strtoull(argv[1], NULL, 16);
	for (int sig = 1; sig <= 64; sig++) {
		uint64_t action[4] = {ignore >> (sig - 1) & 1};
		syscall(SYS_rt_sigaction, sig, action, NULL, 8);
	}
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &block, NULL, 8);
	struct rlimit files;
	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = 321;
	setrlimit(RLIMIT_NOFILE, &files);
	umask(027);
	int ends[2];
	if (pipe2(ends, O_NONBLOCK) || dup2(ends[1], 40) < 0)
		return 1;
	for (int fd = 0; fd < 3; fd++)
		if (strtoull(argv[2], NULL, 16) >> fd & 1)
			close(fd);
	execvp(argv[3], argv + 3);
	return 1;
}

int main(int argc, char **argv) {
	if (argc > 5 && !strcmp(argv[1], "give"))
		return give(argv + 2);
	return argc > 1 && !strcmp(argv[1], "listen") ? hear() : show(argv);
}
