// Registering this process's buffer with the recorder. A process that has nothing to report never
// gets here, and so has no buffer, socket or thread of ours.
#include "channel.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

enum { BUFFER_SIZE = PACKET_COUNT * sizeof(struct packet), SETTINGS_WAIT_NS = 1000000000 };

static pthread_mutex_t connecting = PTHREAD_MUTEX_INITIALIZER;
static struct channel *current;
static bool no_recorder; // There is no recorder, or it has hung up.
static THREAD_LOCAL u32 tid;
// The address that channel_open was given, which takes the place of ROCSPM_CHANNEL.
static char given[sizeof(struct sockaddr_un)];

u32 thread_id(void) {
    if (!tid) tid = syscall(SYS_gettid);
    return tid;
}

u64 boot_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

// The address is an abstract socket, written with @ for its leading zero. Anyone may take such a
// name once the recorder has gone, hence the check of its owner.
static int dial(void) {
    const char *name = *given ? given : getenv("ROCSPM_CHANNEL");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = name ? strlen(name) : 0;
    if (length < 2 || length > sizeof address.sun_path) return -1;
    memcpy(address.sun_path + 1, name + 1, length - 1);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0) return -1;
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (!connect(fd, (struct sockaddr *)&address, offsetof(struct sockaddr_un, sun_path) + length) &&
        !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) && peer.uid == geteuid())
        return fd;
    close(fd);
    return -1;
}

// The seals promise the recorder that the pages cannot vanish under it.
static int make_buffer(void) {
    struct rlimit limit;
    if (!getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur < BUFFER_SIZE) return -1; // It would raise SIGXFSZ.
    int fd = syscall(SYS_memfd_create, "rocspm", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0) return -1;
    if (!ftruncate(fd, BUFFER_SIZE) && !fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW)) return fd;
    close(fd);
    return -1;
}

static bool say_hello(int socket, int buffer) {
    u32 hello[] = {CHANNEL_MAGIC, CHANNEL_VERSION};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof buffer)] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){hello, sizeof hello}, .msg_iovlen = 1,
                             .msg_control = control, .msg_controllen = sizeof control};
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    *rights = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof buffer), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &buffer, sizeof buffer);
    return sendmsg(socket, &message, MSG_NOSIGNAL) == sizeof hello;
}

// Returns 0 for what is no socket. Before glibc 2.33 there is no function fstat.
static ino_t socket_inode(int fd) {
    struct stat status;
    return !syscall(SYS_fstat, fd, &status) && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

static struct channel *open_channel(void) {
    int socket = dial();
    if (socket < 0) return NULL;
    int buffer = make_buffer();
    struct header *header = mmap(NULL, BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, buffer, 0);
    struct channel *c = mmap(NULL, sizeof *c, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    bool ok = header != MAP_FAILED && c != MAP_FAILED;
    if (ok) {
        header->fresh = FIRST_PACKET;
        c->header = header;
        c->socket = socket;
        c->inode = socket_inode(socket);
        ok = say_hello(socket, buffer);
    }
    if (buffer >= 0) close(buffer);
    if (ok) return c;
    if (header != MAP_FAILED) munmap(header, BUFFER_SIZE);
    if (c != MAP_FAILED) munmap(c, sizeof *c);
    close(socket);
    return NULL;
}

// Daemons close every descriptor, and then open others under the same numbers.
static bool has_socket(const struct channel *c) { return socket_inode(c->socket) == c->inode; }

// A closed channel stays mapped, since other threads may still be writing to it. It is replaced
// only if the application took the socket away: otherwise it was the recorder that hung up.
static struct channel *replace(struct channel *old) {
    int saved = errno;
    pthread_mutex_lock(&connecting);
    if (current == old && !no_recorder) {
        struct channel *c = old && has_socket(old) ? NULL : open_channel();
        if (c) STORE(&current, c);
        else STORE(&no_recorder, true);
    }
    struct channel *c = no_recorder ? NULL : current;
    pthread_mutex_unlock(&connecting);
    errno = saved;
    return c;
}

struct channel *channel_get(void) {
    struct channel *c = LOAD(&current);
    if (c && !LOAD(&c->header->closed)) return c;
    return LOAD(&no_recorder) ? NULL : replace(c);
}

// Frees the socket and most of the memory of a channel that was closed some time ago.
static void retire(struct channel *c) {
    enum { KEPT = 1 << 16 }; // The header must still say that it is closed. This is a whole number of pages.
    STORE(&c->header->closed, 1);
    if (has_socket(c)) close(c->socket);
    madvise((char *)c->header + KEPT, BUFFER_SIZE - KEPT, MADV_REMOVE);
}

// No other thread sees the channel before it has the recorder's settings.
struct channel *channel_open(const char *address) {
    if (strlen(address) >= sizeof given) return NULL;
    pthread_mutex_lock(&connecting);
    strcpy(given, address);
    struct channel *old = current, *c = open_channel();
    if (c) {
        channel_await_settings(c);
        STORE(&current, c);
        if (old) retire(old);
    }
    STORE(&no_recorder, !c);
    pthread_mutex_unlock(&connecting);
    return c;
}

void channel_close(void) {
    pthread_mutex_lock(&connecting);
    STORE(&no_recorder, true);
    if (current) STORE(&current->header->closed, 1);
    pthread_mutex_unlock(&connecting);
}

void channel_ring(struct channel *c) {
    int saved = errno;
    if (has_socket(c)) send(c->socket, "", 1, MSG_NOSIGNAL);
    errno = saved;
}

// The recorder answers a hello by writing its settings into the header, or by hanging up. If it is
// too busy to do either, the zeros in the header ask for everything, which loses nothing.
void channel_await_settings(struct channel *c) {
    int saved = errno;
    u64 deadline = boot_ns() + SETTINGS_WAIT_NS;
    while (!LOAD(&c->header->configured) && boot_ns() < deadline)
        if (poll(&(struct pollfd){.fd = c->socket}, 1, 1) > 0) break;
    errno = saved;
}

u32 recorded_gpu(const struct channel *c, u32 gpu_id) {
    for (u32 i = 0, entry; i < MAX_GPUS && (entry = LOAD(&c->header->gpus[i])); i++)
        if ((entry & ~GPU_LOCKED) == gpu_id) return entry;
    return 0;
}

// A child registers a buffer of its own, and must not keep its parent's socket open: its closing
// is how the recorder learns of the parent's end.
static void reset_after_fork(void) {
    connecting = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    tid = 0;
    if (!current) return;
    if (has_socket(current)) close(current->socket);
    munmap(current->header, BUFFER_SIZE);
    munmap(current, sizeof *current);
    current = NULL;
}

__attribute__((constructor)) static void watch_forks(void) { in_forked_child(reset_after_fork); }
