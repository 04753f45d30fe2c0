//go:build cgo

package inherit

/*
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct {
	uint64_t mask;
	struct rlimit open_files;
	int64_t streams[3];
	uint64_t actions[64][4];
} atStartup;

__attribute__((constructor)) static void save_startup_state(void) {
	syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &atStartup.mask, 8);
	getrlimit(RLIMIT_NOFILE, &atStartup.open_files);
	for (int fd = 0; fd < 3; fd++)
		atStartup.streams[fd] = fcntl(fd, F_GETFD);
	for (int sig = 1; sig <= 64; sig++)
		syscall(SYS_rt_sigaction, sig, NULL, atStartup.actions[sig - 1], 8);
}

static void *saved(void) { return &atStartup; }
*/
import "C"

var atStartup = *(*state)(C.saved())
