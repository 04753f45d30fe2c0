// A program that writes its own AQL packets, in ways that HIP does not: hsa MODE CODE-OBJECT [COUNT].
#include "rocm10.h"

#include <glob.h>
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <poll.h>

enum { IN_ORDER = 1 << HSA_PACKET_HEADER_BARRIER };

static const char *path;
static long count;
static hsa_agent_t gpu;
static hsa_queue_t *queue;
static uint64_t kernel;
static const hsa_signal_t none;

static hsa_status_t find_gpu(hsa_agent_t agent, void *unused) {
    hsa_device_type_t type;
    OK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
    if (type == HSA_DEVICE_TYPE_GPU) gpu = agent;
    return (void)unused, HSA_STATUS_SUCCESS;
}

static void start(uint32_t slots) {
    size_t size;
    void *code = read_file(path, &size);
    hsa_code_object_reader_t reader;
    hsa_executable_t executable;
    hsa_executable_symbol_t symbol;
    OK(hsa_init() || hsa_iterate_agents(find_gpu, NULL));
    OK(hsa_code_object_reader_create_from_memory(code, size, &reader));
    OK(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL, &executable));
    OK(hsa_executable_load_agent_code_object(executable, gpu, reader, NULL, NULL));
    OK(hsa_executable_freeze(executable, NULL));
    OK(hsa_executable_get_symbol_by_name(executable, "_Z4stepv.kd", &gpu, &symbol));
    OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &kernel));
    if (slots) OK(hsa_queue_create(gpu, slots, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0, &queue));
}

// The pause lets the library's thread touch a queue that it wrongly takes to be still there.
static void stop(void) { OK(hsa_queue_destroy(queue) || usleep(15000) || hsa_shut_down()); }

static uint64_t add_index(void) { return hsa_queue_add_write_index_screlease(queue, 1); }
static void ring_by_runtime(uint64_t index) { hsa_signal_store_screlease(queue->doorbell_signal, index); }

// How submit gets a slot, and tells the GPU.
static uint64_t (*reserve)(void) = add_index;
static void (*ring)(uint64_t index) = ring_by_runtime;

static void fill(uint64_t index, const void *packet) {
    while (index - hsa_queue_load_read_index_scacquire(queue) >= queue->size) usleep(100);
    uint32_t *slot = (uint32_t *)queue->base_address + index % queue->size * 16, header;
    memcpy(slot + 1, (const char *)packet + 4, 60);
    memcpy(&header, packet, 4);
    __atomic_store_n(slot, header, __ATOMIC_RELEASE);
}

static void submit(const void *packet) {
    uint64_t index = reserve();
    fill(index, packet);
    ring(index);
}

static hsa_kernel_dispatch_packet_t kernel_packet(uint32_t grid, uint16_t flags, hsa_signal_t signal) {
    return (hsa_kernel_dispatch_packet_t){
        .header = HSA_PACKET_TYPE_KERNEL_DISPATCH | flags, .setup = 1,
        .kernel_object = kernel, .completion_signal = signal,
        .workgroup_size_x = 1024, .workgroup_size_y = 1, .workgroup_size_z = 1,
        .grid_size_x = grid, .grid_size_y = 1, .grid_size_z = 1};
}

static void dispatch(uint32_t grid, uint16_t flags, hsa_signal_t signal) {
    hsa_kernel_dispatch_packet_t packet = kernel_packet(grid, flags, signal);
    submit(&packet);
}

static void barrier(hsa_signal_t waits_for, hsa_signal_t signal) {
    submit(&(hsa_barrier_and_packet_t){.header = HSA_PACKET_TYPE_BARRIER_AND | IN_ORDER,
                                       .dep_signal = {waits_for}, .completion_signal = signal});
}

static hsa_signal_t new_signal(int value) {
    hsa_signal_t signal;
    OK(hsa_signal_create(value, 0, NULL, &signal));
    return signal;
}

static void await(hsa_signal_t signal) {
    while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED)) {}
}

static void finish(void) {
    hsa_signal_t signal = new_signal(1);
    barrier(none, signal);
    await(signal);
    OK(hsa_signal_destroy(signal));
}

// Each kernel runs inside a range of its own. Its signal is then at once set again or destroyed.
static void *reuse_signals(void *unused) {
    hsa_signal_t signal = new_signal(1);
    for (int i = 0; i < 50; i++) {
        roctxRangePushA("one kernel");
        dispatch(1, 0, signal);
        await(signal);
        roctxRangePop();
        if (i % 3 == 0) hsa_signal_silent_store_relaxed(signal, 1);
        if (i % 3 == 1) hsa_signal_add_relaxed(signal, 1);
        if (i % 3 == 2) OK(hsa_signal_destroy(signal)), signal = new_signal(1);
    }
    return unused;
}

static void reuse(void) {
    for (int i = 0; i < 2; i++) start(1024), on_threads(3, reuse_signals), stop();
}

// Three kernels count one signal down, first in order and then not.
static void shared(void) {
    start(64);
    for (int grid = 1; grid <= 2; grid++) {
        hsa_signal_t gate = new_signal(1), signal = new_signal(3);
        barrier(gate, none);
        for (int i = 0; i < 3; i++) dispatch(grid, grid == 1 ? IN_ORDER : 0, signal);
        hsa_signal_store_screlease(gate, 0);
        await(signal);
    }
    stop();
}

// Kernel i of a sequence whose order the mock driver checks.
static hsa_kernel_dispatch_packet_t numbered(uint32_t i) {
    hsa_kernel_dispatch_packet_t packet = kernel_packet(i, IN_ORDER, none);
    packet.grid_size_z = 77;
    return packet;
}

static void sequence(void) {
    for (int i = 1; i <= 1000; i++) {
        hsa_kernel_dispatch_packet_t packet = numbered(i);
        submit(&packet);
        if (i % 100 == 0) finish();
    }
}

static void *fill_the_rest(void *first) {
    for (int i = 1; i < 1000; i++) {
        hsa_kernel_dispatch_packet_t packet = numbered(i + 1);
        fill(*(uint64_t *)first + i, &packet);
        ring(*(uint64_t *)first + i);
    }
    return NULL;
}

// One thread reserves many rings' worth of slots. Another fills all but the first, which comes late.
static void ahead(void) {
    pthread_t thread;
    start(64);
    finish();
    roctxRangePushA("launches");
    uint64_t first = hsa_queue_add_write_index_relaxed(queue, 1000);
    roctxRangePop();
    OK(pthread_create(&thread, NULL, fill_the_rest, &first) || usleep(30000));
    hsa_kernel_dispatch_packet_t packet = numbered(1);
    fill(first, &packet);
    ring(first);
    OK(pthread_join(thread, NULL));
    finish();
    stop();
}

static uint64_t swap_index(void) {
    uint64_t index = hsa_queue_load_write_index_relaxed(queue);
    CHECK(hsa_queue_cas_write_index_relaxed(queue, index + 1, 0) == index);
    CHECK(hsa_queue_cas_write_index_scacq_screl(queue, index, index + 1) == index);
    return index;
}

static uint64_t store_index(void) {
    uint64_t index = hsa_queue_load_write_index_scacquire(queue);
    hsa_queue_store_write_index_relaxed(queue, index + 1);
    return index;
}

static uint64_t own_index(void) {
    return __atomic_fetch_add(&((amd_queue_t *)queue)->write_dispatch_id, 1, __ATOMIC_ACQ_REL);
}

static void own_doorbell(uint64_t index) {
    __atomic_store_n(((amd_signal_t *)queue->doorbell_signal.handle)->hardware_doorbell_ptr, index, __ATOMIC_RELEASE);
}

static uint64_t add_and_ring_early(void) {
    uint64_t index = add_index();
    ring_by_runtime(index);
    return index;
}

static void no_ring(uint64_t index) { (void)index; }

// Runs a sequence in the usual way, and then in the way that COUNT picks.
static void ways(void) {
    static const struct { uint64_t (*reserve)(void); void (*ring)(uint64_t); } all[] = {
        {swap_index, ring_by_runtime}, {store_index, ring_by_runtime},
        {own_index, ring_by_runtime}, {add_index, own_doorbell}, {add_and_ring_early, no_ring},
    };
    start(128);
    sequence();
    reserve = all[count].reserve;
    ring = all[count].ring;
    sequence();
    stop();
}

// Makes its queues as ROCm 10's HIP does, with COUNT as the first one's flags. The second cannot be made.
static void described(void) {
    struct descriptor d[3] = {
        {.version = 1, .ring_bytes = 4096, .flags = count},
        {.version = 1, .ring_bytes = 3 * 64, .queue = d},
        {.version = 1, .ring_bytes = 4096, .type = HSA_QUEUE_TYPE_COOPERATIVE},
    };
    start(0);
    CHECK(hsa_amd_queue_create(gpu.handle, d, 3) && !d[1].queue);
    for (int i = 0; i < 3; i += 2) {
        queue = d[i].queue;
        sequence();
        OK(hsa_queue_destroy(queue));
    }
    OK(hsa_shut_down());
}

// Asks for a compute queue and a copy queue with COUNT as their flags, and prints the flags that each was
// made with, and that each descriptor is left with.
static void placement(void) {
    start(0);
    for (int engine = 0; engine <= ENGINE_SDMA; engine++) {
        struct descriptor d = {.version = 1, .ring_bytes = 4096, .flags = count, .engine = engine};
        OK(hsa_amd_queue_create(gpu.handle, &d, 1) || hsa_queue_destroy(d.queue));
        printf("%d %d ", rocm10_last_flags(), d.flags);
    }
    OK(hsa_shut_down());
}

static uint64_t next_slot;

static uint64_t count_and_store(void) {
    hsa_queue_store_write_index_relaxed(queue, next_slot + 1);
    return next_slot++;
}

static uint64_t count_and_add(void) { return add_index(), next_slot++; }

static uint64_t load_and_add(void) {
    uint64_t index = hsa_queue_load_write_index_relaxed(queue);
    return add_index(), index;
}

// Relies on a new queue's indexes being 0, as hsa.h promises, and finds its slots in the way that COUNT picks.
static void from_zero(void) {
    uint64_t (*const all[])(void) = {add_index, count_and_add, load_and_add, count_and_store, store_index, swap_index};
    start(128);
    OK(usleep(20000)); // A packet of the library's would have run by now.
    CHECK(!hsa_queue_load_write_index_scacquire(queue) && !hsa_queue_load_read_index_scacquire(queue));
    CHECK(!((amd_queue_t *)queue)->write_dispatch_id);
    reserve = all[count];
    sequence();
    printf("%lu\n", hsa_queue_load_write_index_scacquire(queue));
    stop();
}

// Switches profiling on only after its queue is made, as HIP does, and prints the ticks that a kernel took.
static void own_times(void) {
    start(64);
    OK(usleep(20000) || hsa_amd_profiling_set_profiler_enabled(queue, 1));
    hsa_signal_t signal = new_signal(1);
    dispatch(1, 0, signal);
    await(signal);
    printf("%lu\n", ((amd_signal_t *)signal.handle)->end_ts - ((amd_signal_t *)signal.handle)->start_ts);
    OK(hsa_signal_destroy(signal));
    stop();
}

// Runs COUNT kernels at a time, none with a signal, until the test closes its input. Each has a grid of its own.
static void steady(void) {
    start(16384);
    puts("ready");
    fflush(stdout);
    for (uint32_t grid = 1; !poll(&(struct pollfd){.fd = 0, .events = POLLIN}, 1, 0);) {
        for (long i = 0; i < count; i++) dispatch(grid++, IN_ORDER, none);
        finish();
    }
    stop();
}

// Makes a queue with a descriptor of a version to come.
static void unseen(void) {
    struct descriptor d = {.version = 2, .ring_bytes = 4096};
    start(0);
    OK(hsa_amd_queue_create(gpu.handle, &d, 1));
    queue = d.queue;
    sequence();
    stop();
}

// The runtime hands out the same queue each time, until nobody has it.
static void cooperative(void) {
    start(0);
    for (int i = 0; i < 2; i++) {
        OK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_COOPERATIVE, NULL, NULL, 0, 0, &queue));
        OK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_COOPERATIVE, NULL, NULL, 0, 0, &queue) || hsa_queue_destroy(queue));
        sequence();
        OK(hsa_queue_destroy(queue));
    }
    OK(hsa_shut_down());
}

// The CPU time of all threads but those that play the GPU.
static uint64_t cpu_ns(void) {
    glob_t tasks;
    uint64_t total = 0;
    OK(glob("/proc/self/task/*", 0, NULL, &tasks));
    for (size_t i = 0; i < tasks.gl_pathc; i++) {
        char name[64];
        size_t size;
        snprintf(name, sizeof name, "%s/comm", tasks.gl_pathv[i]);
        if (strncmp(read_file(name, &size), "mockgpu", 7))
            total += now(~atoi(strrchr(tasks.gl_pathv[i], '/') + 1) * 8 + 6);
    }
    globfree(&tasks);
    return total;
}

// Prints the CPU time that count dispatches take, in bursts of 1000.
static void bursts(void) {
    start(16384);
    uint64_t before = cpu_ns();
    for (long i = 1; i <= count; i++) {
        dispatch(1, IN_ORDER, none);
        if (i % 1000 == 0) usleep(5000);
    }
    finish();
    usleep(30000); // for the last ones to be reported
    printf("%lu\n", cpu_ns() - before);
    stop();
}

int main(int argc, char **argv) {
    static const struct { const char *name; void (*run)(void); } modes[] = {
        {"reuse", reuse}, {"shared", shared}, {"ahead", ahead}, {"ways", ways}, {"cooperative", cooperative},
        {"described", described}, {"unseen", unseen}, {"bursts", bursts}, {"placement", placement},
        {"from-zero", from_zero}, {"own-times", own_times}, {"steady", steady},
    };
    CHECK(argc >= 3);
    path = argv[2];
    count = argc > 3 ? atol(argv[3]) : 0;
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
        if (!strcmp(argv[1], modes[i].name)) return modes[i].run(), 0;
    return 2;
}
