// The channel to the recorder: a shared buffer of packets, a free stack, a ready stack and a
// doorbell. protocol.go mirrors the shared layout; a change to it needs a new CHANNEL_VERSION.
//
// The design follows ROCm's hostcall consumer.
// 1. On its first event a process makes sealed shared memory, and sends it to the recorder's abstract socket.
// 2. A thread pops a 64-byte packet from the lock-free free stack, fills it, and pushes it on the ready stack,
//    so a killed process leaves no half event. If none is free, the event is counted and dropped.
// 3. The consumer takes each whole ready stack, checks every index and length, and lets go of a damaged buffer.
//    It looks every 5 ms. After 100 ms without events it sleeps, and the next sender rings, with a byte on the socket.
// 4. When the socket closes, the process has ended, and its buffer is drained. A forked child registers its own.
#pragma once
#define _GNU_SOURCE
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;

#define EXPORT __attribute__((visibility("default")))
// The initial-exec model would be quicker. But when the library is loaded by dlopen, that takes most of the static TLS
// that glibc keeps in reserve, and the application's own libraries may then fail to load.
#define THREAD_LOCAL __thread
#define LOAD(p) __atomic_load_n(p, __ATOMIC_ACQUIRE)
#define STORE(p, v) __atomic_store_n(p, v, __ATOMIC_RELEASE)
#define ADD(p, n) __atomic_add_fetch(p, n, __ATOMIC_RELAXED)
#define CAS(p, old, new) __atomic_compare_exchange_n(p, old, new, false, __ATOMIC_SEQ_CST, __ATOMIC_ACQUIRE)

enum { CHANNEL_MAGIC = 0x4D505352, CHANNEL_VERSION = 3, PACKET_COUNT = 1 << 18, MAX_NAME = 65535 };

enum service {
    SERVICE_SYMBOL = 1,
    SERVICE_DISPATCH,
    SERVICE_MARKER,
    SERVICE_CONTROL,
    SERVICE_TEXT,
    SERVICE_RESOURCES,
};
enum marker_kind { MARK, THREAD_RANGE, PROCESS_RANGE, RANGE_END };
enum control_kind {
    PAUSE,         // The application asks for a pause. The id is 1 if KERNELS_DONE is to follow.
    RESUME,        // It asks for sampling. The recorder puts the id in the header's resumed once it samples.
    UNKNOWN_TABLE, // The runtime's API table is of a version that we do not know.
    QUEUE_PROBLEM, // The id is an enum queue_problem.
    KERNELS_DONE,  // The kernels that were launched before the pause have finished.
    OLDEST_KERNEL, // The text names the unfinished kernel that was launched first, and the id is its gpu_id.
};

// Why some of a queue's kernels are missing. control.go has the words for each.
enum queue_problem { UNSEEN_QUEUE, NO_ROOM, UNKNOWN_FLAGS, BYPASSED, WRAPPED, QUEUED_EARLY };

// The clock of a dispatch's begin and end. It is the kind of a SERVICE_DISPATCH packet.
enum dispatch_clock { HOST_NS, GPU_TICKS };

// What a dispatch occupies: registers for each lane or wave, LDS for each workgroup, scratch for each lane.
struct resources {
    u32 vgprs, agprs, sgprs, lds_bytes, scratch_bytes;
};

// Packets are named by index, and 0 means none. A text that does not fit in its message goes on in
// SERVICE_TEXT packets, which directly follow it.
struct packet {
    u32 next;
    u8 service, kind;
    u16 length; // The length of the whole text.
    union {
        struct message {
            u32 id, tid; // The id is a symbol's number, or the packet that will end a range.
            u64 ns;
            char text[40];
        } message;
        struct dispatch {
            u32 symbol, tid, gpu_id, queue, grid[3];
            u32 workgroup; // Each of x, y and z, less one, in 10 bits.
            u64 launch_ns, begin, end;
        } dispatch;
        struct usage { // What the symbol's dispatches occupy, from here on.
            u32 symbol;
            struct resources resources;
        } usage;
        char text[56];
    };
};

// An entry of the header's list of GPUs is the driver's gpu_id, with GPU_LOCKED if the recorder holds
// that GPU's profiler lock.
enum { MAX_GPUS = 64, GPU_LOCKED = 1 << 30 };

// The header takes the place of the first packets. Each part has a cache line of its own.
struct header {
    _Alignas(64) u64 free;   // The top of the free stack, below a count of changes that prevents the ABA problem.
    u32 fresh;               // The first packet that was never used. Pages from there on cost no memory yet.
    _Alignas(64) u32 ready;  // The top of the ready stack. The recorder takes the whole stack at once.
    _Alignas(64) u32 asleep; // The recorder is asleep, so the next sender must ring the doorbell.
    u32 closed;              // The recorder reads this buffer no more.
    u32 resumed;             // The id of the last RESUME that has taken effect.
    u32 reports_asked;       // The recorder adds one to this to have finished kernels sent at once.
    u32 reports_done;        // The library copies reports_asked here when it has sent them.
    u32 configured;          // The recorder has filled in no_kernels, timed_from_ns and gpus.
    u32 no_kernels;          // No kernel will ever be wanted, so queues are left as they are.
    u64 timed_from_ns;       // When sampling next begins: 0 while it lasts, and far ahead if that is unknown.
    _Alignas(64) u64 dropped; // The number of events that could not be sent.
    u64 launched; // The number of dispatches that were sent or are still to be, so that a crash cannot hide a loss.
    u32 runtimes, queues, counting_queues; // These are summed in Stats, in server.go.
    _Alignas(64) u32 gpus[MAX_GPUS];       // The GPUs that are recorded. A zero ends the list.
};

enum { FIRST_PACKET = 8 };
_Static_assert(sizeof(struct packet) == 64 && sizeof(struct header) == 64 * FIRST_PACKET, "shared layout");

// This process's end of the channel.
struct channel {
    union {
        struct header *header;
        struct packet *packets;
    };
    int socket;
    ino_t inode;                     // It tells our socket from a file that has since got its number.
    u32 started;                     // The number of ranges that roctxRangeStop has yet to end.
    u32 resumes;                     // The number of RESUME messages that were sent.
    u32 range_serials[PACKET_COUNT]; // Each started range's serial number, by the packet kept for its end.
};

// connection.c
struct channel *channel_get(void); // Connects on first use. Returns NULL if nobody is recording.
struct channel *channel_open(const char *address); // Replaces any other channel. Returns NULL if it fails.
void channel_close(void);
void channel_ring(struct channel *c);
void channel_await_settings(struct channel *c);
u32 recorded_gpu(const struct channel *c, u32 gpu_id); // Returns the GPU's entry in the header, or 0.
u32 thread_id(void);
u64 boot_ns(void);

// stacks.c. Those that return false, or 0, have found the buffer full.
u32 packet_take(struct channel *c);
void packet_return(struct channel *c, u32 index);
void packet_send(struct channel *c, u32 index);
bool body_send(struct channel *c, u8 service, u8 kind, const void *body, size_t size);
bool message_send(struct channel *c, u8 service, u8 kind, u32 id, const char *text);
void count_dropped(struct channel *c);
void control_send(enum control_kind kind, u32 value);

// libc.c
void *real_dlsym(void *handle, const char *name);
void *library_function(const char *library, const char *name); // Returns NULL unless that library is loaded.
void in_forked_child(void (*handler)(void));
void sleep_ns(long ns);

// roctx_lookup.c
enum roctx_function {
    ROCTX_MARK,
    ROCTX_PUSH,
    ROCTX_POP,
    ROCTX_START,
    ROCTX_STOP,
    ROCTX_PAUSE,
    ROCTX_RESUME,
    ROCTX_FUNCTIONS
};
void *roctx_original(enum roctx_function function); // Returns AMD's function, or NULL.
void *roctx_lookup(void *handle, const char *name); // This is dlsym for a name that begins with "roctx".

// roctx.c
extern void *const roctx_ours[ROCTX_FUNCTIONS];

// reporter.c
void sampling_pause(void);
void sampling_resume(void);
