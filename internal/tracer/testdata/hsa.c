// A program that writes its own AQL packets, in ways that HIP does not: hsa MODE CODE-OBJECT [COUNT].
#include "program.h"

#include <glob.h>
#include <hsa/hsa.h>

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
    OK(hsa_executable_load_agent_code_object(executable, gpu, reader, NULL, NULL) || hsa_executable_freeze(executable, NULL));
    OK(hsa_executable_get_symbol_by_name(executable, "_Z4stepv.kd", &gpu, &symbol));
    OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &kernel));
    OK(hsa_queue_create(gpu, slots, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0, &queue));
}

static void stop(void) { OK(hsa_queue_destroy(queue) || hsa_shut_down()); }

static void submit(const void *packet) {
    uint64_t index = hsa_queue_add_write_index_screlease(queue, 1);
    while (index - hsa_queue_load_read_index_scacquire(queue) >= queue->size) usleep(100);
    uint32_t *slot = (uint32_t *)queue->base_address + index % queue->size * 16, header;
    memcpy(slot + 1, (const char *)packet + 4, 60);
    memcpy(&header, packet, 4);
    __atomic_store_n(slot, header, __ATOMIC_RELEASE);
    hsa_signal_store_screlease(queue->doorbell_signal, index);
}

static void dispatch(uint32_t grid, uint16_t flags, hsa_signal_t signal) {
    submit(&(hsa_kernel_dispatch_packet_t){
        .header = HSA_PACKET_TYPE_KERNEL_DISPATCH | flags, .setup = 1, .kernel_object = kernel, .completion_signal = signal,
        .workgroup_size_x = 1024, .workgroup_size_y = 1, .workgroup_size_z = 1, .grid_size_x = grid, .grid_size_y = 1, .grid_size_z = 1});
}

static void barrier(hsa_signal_t waits_for, hsa_signal_t signal) {
    submit(&(hsa_barrier_and_packet_t){.header = HSA_PACKET_TYPE_BARRIER_AND | IN_ORDER, .dep_signal = {waits_for}, .completion_signal = signal});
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

// More launches than the GPU's queue holds, so that the runtime submits the last ones later.
static void overflow(void) {
    start(64);
    hsa_signal_t gate = new_signal(1);
    barrier(gate, none);
    roctxRangePushA("launches");
    for (int i = 0; i < 100; i++) dispatch(1, IN_ORDER, none);
    roctxRangePop();
    hsa_signal_store_screlease(gate, 0);
    finish();
    stop();
}

static void cooperative(void) {
    start(64);
    OK(hsa_queue_destroy(queue) || hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_COOPERATIVE, NULL, NULL, 0, 0, &queue));
    dispatch(7, IN_ORDER, none);
    finish();
    stop();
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
        if (strncmp(read_file(name, &size), "mockgpu", 7)) total += now(~atoi(strrchr(tasks.gl_pathv[i], '/') + 1) * 8 + 6);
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
        {"reuse", reuse}, {"shared", shared}, {"overflow", overflow}, {"cooperative", cooperative}, {"bursts", bursts},
    };
    CHECK(argc >= 3);
    path = argv[2];
    count = argc > 3 ? atol(argv[3]) : 0;
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
        if (!strcmp(argv[1], modes[i].name)) return modes[i].run(), 0;
    return 2;
}
